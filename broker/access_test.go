package broker

import (
	"errors"
	"testing"

	"baton/protocol/message"
	"baton/protocol/openwire"
)

func TestAnIDThatStartsAnothersOwnsNothingOfIts(t *testing.T) {
	r := start(t)
	withID := func(id openwire.ConnectionID) *peer { return r.connect(func(c *Client) { c.Info.ConnectionID = id }) }
	owner, other := withID("ID:host-1:1"), withID("ID:host-1")
	replies := message.Destination{Kind: message.TempQueue, Name: "ID:host-1:1:1"}
	must(t, owner.AddDestination(replies))
	must(t, other.AddDestination(replies))
	if _, err := other.Subscribe(&openwire.ConsumerInfo{Destination: replies}, SubscribeOptions{}, nil); !errors.Is(err, ErrInvalidDestination) {
		t.Errorf("subscribing to another's temporary queue: %v", err)
	}
	if err := other.RemoveDestination(replies); !errors.Is(err, ErrSecurity) {
		t.Errorf("removing another's temporary queue: %v", err)
	}
}
