// Package lock is the contract for electing one master among the nodes of a group.
// The packages below it implement it, and locktest holds them to it.
package lock

import (
	"context"
	"errors"
)

// ErrLost is wrapped by the error of a term that has ended.
var ErrLost = errors.New("the master lock is lost")

// ErrLocked is wrapped by the error of Acquire when the lock is taken and failIfLocked is set.
var ErrLocked = errors.New("another broker holds the master lock, and failIfLocked is set")

// ErrRefused is wrapped by an error of a Coordinator that trying again cannot cure.
var ErrRefused = errors.New("the lock cannot be used")

// ErrConflict is the result of a Swap that came second.
var ErrConflict = errors.New("the group's record has changed")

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
	// Waited reports whether Acquire found the lock taken before it won: the term is a failover.
	Waited() bool
	// Check returns an error that wraps ErrLost if the lock is known or feared to be lost.
	// A store calls it after every sync, so it makes no network round trip.
	Check() error
	// Done is closed once the term has ended, by loss or by Release.
	Done() <-chan struct{}
	// Lose ends the term with a cause for Check to report. Only Release frees the lock.
	Lose(cause error)
	// Release ends the term and lets a slave win at once. Calling it again does nothing.
	Release() error
}

// Elector is a Locker whose lock lives in a service, which takes a while to notice a dead holder.
// Its methods are safe for concurrent use, also while Acquire waits.
type Elector interface {
	Locker
	// Evict frees the lock if the Baton term with this epoch still holds it, and else does nothing.
	// That term's holder may be alive and find out late, so the caller must have a fence against it.
	Evict(ctx context.Context, epoch uint64) error
}

// Coordinator is an Elector that also keeps one small record for the group. The record outlives
// terms and holders, and any node may read or swap it. Calls end with ctx, and do not retry.
type Coordinator interface {
	Elector
	// Load returns the record and its version, or nil and 0 if there has never been one.
	// It sees every Swap that returned before it was called.
	Load(ctx context.Context) (record []byte, version int64, err error)
	// Swap durably replaces the record if it still has that version, and gives it a higher one.
	// Otherwise it returns ErrConflict. After any other error the outcome is unknown.
	Swap(ctx context.Context, version int64, record []byte) error
}
