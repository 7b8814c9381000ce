package broker

import (
	"errors"
	"fmt"
)

// The kinds of refusal. Connectors tell them apart with errors.Is.
var (
	ErrSecurity           = errors.New("not allowed")
	ErrInvalidClientID    = errors.New("invalid client id")
	ErrInvalidSelector    = errors.New("invalid selector")
	ErrInvalidDestination = errors.New("invalid destination")
	ErrNoSpace            = errors.New("no space")
	ErrUnknownTransaction = errors.New("unknown transaction")
	ErrRolledBack         = errors.New("the transaction was rolled back")
	ErrUnknownMessage     = errors.New("unknown message")
	ErrLimit              = errors.New("limit exceeded")
)

// ErrStore is wrapped by a failure of the store, which ends the term. ErrClosed is the answer after
// that. A connector passes neither on: it closes the socket, so that the client asks the next master.
var (
	ErrStore  = errors.New("the store has failed")
	ErrClosed = errors.New("the broker is stopping")
)

// refusal is an error of one of the kinds above, whose text stands alone.
type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Sprintf(format, args...)}
}

// Bounds on what clients can make the broker keep. Each is far above ordinary use.
const (
	// MaxNameLength bounds a destination's name, a client id and a subscription's name, in bytes.
	MaxNameLength = 4096
	// MaxDestinations and MaxDurables bound the destinations and durable subscriptions of a broker.
	MaxDestinations = 500_000
	MaxDurables     = 500_000
	// MaxPerConnection bounds each of a connection's consumers, producers and open transactions.
	MaxPerConnection = 100_000
)
