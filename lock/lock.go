// Package lock is the contract for electing one master among the nodes of a group.
// The packages below it implement it, and locktest holds them to it.
package lock

import (
	"context"
	"errors"
)

// ErrLost is wrapped by the error of a term that has ended.
var ErrLost = errors.New("the master lock is lost")

// Locker elects a master. One Locker serves a process through all its terms.
type Locker interface {
	// Acquire blocks until this process holds the lock or ctx ends. It outlasts outages of whatever
	// keeps the lock, logging what it waits for; any other error is one that waiting cannot cure.
	// The term does not end with ctx.
	Acquire(ctx context.Context) (Term, error)
}

// Term is one unbroken time of holding the lock. Its methods are safe for concurrent use.
type Term interface {
	// Epoch is higher than that of every earlier Baton term on the same lock.
	Epoch() uint64
	// Check returns an error that wraps ErrLost if the lock is known or feared to be lost.
	// A store calls it after every sync, so it makes no network round trip.
	Check() error
	// Done is closed once the term has ended, by loss or by Release.
	Done() <-chan struct{}
	// Release ends the term and lets a slave win at once. Calling it again does nothing.
	Release() error
}
