package admin

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"

	"baton/broker"
	"baton/broker/admin/api"
	"baton/persistence"
	"baton/protocol/message"
)

// action is a change to the master whose answer is a count.
type action[R any] = func(*broker.Broker, *http.Request, R) (api.Result, error)

func one(err error) (api.Result, error) { return api.Result{Count: 1}, err }

func selectionOf(s api.Selection) (broker.Selection, error) {
	selection := broker.Selection{Queue: api.ParseDestination(s.Destination), Selector: s.Selector}
	if flag(len(s.IDs) > 0)+flag(strings.TrimSpace(s.Selector) != "")+flag(s.All) != 1 {
		return selection, invalid(`say which messages with exactly one of "ids", "selector" and "all": true`)
	}
	if s.Limit < 0 {
		return selection, invalid("limit must not be negative")
	}
	if len(s.IDs) > 0 {
		selection = selectIDs(selection.Queue, s.IDs)
	}
	if s.Limit > 0 && (selection.Limit == 0 || s.Limit < selection.Limit) {
		selection.Limit = s.Limit
	}
	return selection, nil
}

// onSelection runs an operation that may fail half way, and then says how far it came.
func onSelection(s api.Selection, operation func(broker.Selection) (int, error)) (api.Result, error) {
	selection, err := selectionOf(s)
	if err != nil {
		return api.Result{}, err
	}
	count, err := operation(selection)
	if err != nil && count > 0 {
		refusal := refusalOf(fmt.Errorf("stopped after %d messages: %w", count, err))
		refusal.Count, err = count, refusal
	}
	return api.Result{Count: count}, err
}

func take(operation func(*broker.Broker, broker.Selection) (int, error)) action[api.Selection] {
	return func(b *broker.Broker, _ *http.Request, s api.Selection) (api.Result, error) {
		if s.To != "" {
			return api.Result{}, invalid(`only a move or a copy takes "to"`)
		}
		return onSelection(s, func(selection broker.Selection) (int, error) { return operation(b, selection) })
	}
}

func transfer(operation func(*broker.Broker, broker.Selection, message.Destination) (int, error)) action[api.Selection] {
	return func(b *broker.Broker, _ *http.Request, s api.Selection) (api.Result, error) {
		if s.To == "" {
			return api.Result{}, invalid(`name the target in "to"`)
		}
		return onSelection(s, func(selection broker.Selection) (int, error) {
			return operation(b, selection, api.ParseDestination(s.To))
		})
	}
}

func target(operation func(*broker.Broker, message.Destination) error) action[api.Target] {
	return func(b *broker.Broker, _ *http.Request, t api.Target) (api.Result, error) {
		return one(operation(b, api.ParseDestination(t.Destination)))
	}
}

func pause(paused bool) action[api.Target] {
	return target(func(b *broker.Broker, name message.Destination) error { return b.SetPaused(name, paused) })
}

func deleteSubscription(b *broker.Broker, _ *http.Request, key api.SubscriptionKey) (api.Result, error) {
	return one(b.DeleteDurable(persistence.SubscriptionKey{ClientID: key.ClientID, Name: key.Name}))
}

func deleteJob(b *broker.Broker, _ *http.Request, job api.Item) (api.Result, error) {
	return one(b.DeleteJob(job.ID))
}

func closeConnection(b *broker.Broker, _ *http.Request, connection api.Item) (api.Result, error) {
	return one(b.CloseConnection(connection.ID))
}

func send(b *broker.Broker, r *http.Request, s api.Send) (api.Result, error) {
	m, err := compose(s)
	if err != nil {
		return api.Result{}, err
	}
	if err := b.Publish(m, operatorOf(r).name); err != nil {
		return api.Result{}, err
	}
	return api.Result{Count: 1, ID: m.ID.String()}, nil
}

// maxHeader bounds each name and header, well within the two-byte lengths of their stored form.
const maxHeader = 16 << 10

func compose(s api.Send) (m *message.Message, err error) {
	m = &message.Message{
		Destination: api.ParseDestination(s.Destination), Kind: message.Text, Priority: message.DefaultPriority,
		Persistent: s.Persistent == nil || *s.Persistent, CorrelationID: s.CorrelationID, Type: s.Type, GroupID: s.Group,
	}
	if max(len(s.CorrelationID), len(s.Type), len(s.Group), len(s.ReplyTo)) > maxHeader {
		return nil, invalid("a header may have at most %d bytes", maxHeader)
	}
	if !s.Base64 {
		m.Body = message.TextBody([]byte(s.Body))
	} else if m.Kind = message.Bytes; s.Body != "" {
		if m.Body, err = base64.StdEncoding.DecodeString(s.Body); err != nil {
			return nil, invalid("the body is not base64: %v", err)
		}
	}
	if s.Priority != nil {
		if m.Priority = uint8(*s.Priority); *s.Priority < 0 || *s.Priority >= message.Priorities {
			return nil, invalid("priority must be from 0 to 9")
		}
	}
	if min(s.TTLMillis, s.DelayMillis) < 0 || max(s.TTLMillis, s.DelayMillis) > lastInstant {
		return nil, invalid("ttlMillis and delayMillis must be from 0 to %d", lastInstant)
	}
	if s.TTLMillis > 0 {
		m.Expiration = time.Now().UnixMilli() + s.TTLMillis
	}
	if s.ReplyTo != "" {
		m.ReplyTo = api.ParseDestination(s.ReplyTo)
	}
	for name, value := range s.Properties {
		switch value.(type) {
		case string, bool, int64, float64:
		default:
			return nil, invalid("the property %q must be a string, a number or a boolean", name)
		}
		if name == "" || len(name) > maxHeader {
			return nil, invalid("the name of a property must have from 1 to %d bytes", maxHeader)
		}
	}
	if len(s.Properties) > 0 {
		m.Properties = message.NewProperties(s.Properties)
	}
	if s.DelayMillis > 0 {
		m.Properties = m.Properties.With("AMQ_SCHEDULED_DELAY", s.DelayMillis)
	}
	return m, nil
}
