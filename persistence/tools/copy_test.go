package tools

import (
	"errors"
	"strings"
	"testing"

	"baton/persistence"
	"baton/protocol/message"
)

// narrowStore is empty and holds no selector. It panics if it is written to.
type narrowStore struct {
	persistence.Store
	persistence.Limits
}

func (s narrowStore) Recover() (*persistence.State, error) { return &persistence.State{Limits: s}, nil }

func (narrowStore) CheckDestination(message.Destination) error { return nil }

func (narrowStore) CheckSubscription(s persistence.Subscription) error {
	if s.Selector != "" {
		return errors.New("the selector is too long")
	}
	return nil
}

func TestCopyNamesWhatTheTargetCannotHoldBeforeItWrites(t *testing.T) {
	key := persistence.SubscriptionKey{ClientID: "app", Name: "picky"}
	source := Contents{Destinations: []*Destination{{
		Name:          message.NewTopic("prices"),
		Subscriptions: []Subscription{{Subscription: persistence.Subscription{Key: key, Selector: "a = 1"}}},
	}}}
	_, err := source.CopyTo(t.Context(), narrowStore{}, false, nil)
	if err == nil || !strings.Contains(err.Error(), `"app:picky" of "topic://prices": the selector is too long`) {
		t.Fatalf("CopyTo = %v", err)
	}
}
