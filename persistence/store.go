// Package persistence is the contract between the broker and its message store.
// The packages below it implement it, and storetest holds them to it.
package persistence

import (
	"context"
	"errors"

	"baton/lock"
	"baton/protocol/message"
)

// ErrClosed is the result of work that reaches a store after Close.
var ErrClosed = errors.New("the store is closed")

// Adapter joins a kind of store to its locker. One Adapter serves a process through all its terms.
type Adapter interface {
	// Acquire waits as a slave until this node is master, and returns the store opened for that
	// term. The caller closes the store, then releases the term. Acquire outlasts outages; an error
	// other than that of ctx is one that waiting cannot cure, and leaves the lock free.
	Acquire(ctx context.Context) (Store, lock.Term, error)
}

// Store keeps messages for one term. Its methods are safe for concurrent use.
type Store interface {
	// Recover returns what the store held when it was opened, without the bodies of its backlogs.
	// The broker calls it once, before anything else.
	Recover() (*State, error)

	// Apply makes all of the batch's changes or none, after those of every earlier call. It never
	// blocks on I/O and never calls done itself. The batch belongs to the store until done is
	// called, exactly once: with nil when the batch and all before it are durable and this node
	// was still master after that. Calls of done come one at a time in the order of Apply, with no
	// store lock held; they may call Apply and must not block. After one error every later batch
	// fails too, and whether a failed batch was kept is unknown.
	Apply(batch *Batch, done func(error))

	// Read returns the next messages of a backlog in order. It sees every batch whose done has been
	// called, and may see later ones. It may block on I/O. The messages belong to the caller.
	Read(from Cursor, limit Limit) (Page, error)

	// Size returns the bytes that count against the store limit, perhaps with the bit Full set.
	// It is cheap enough for every send.
	Size() int64

	// Close finishes or fails the batches under way, and returns after their last done.
	Close() error
}

// Full is set in the Size of a store whose disk has room for removes only.
const Full = 1 << 62

// Seq is a message's place in its destination. The store gives it out: it is above 0 and rises in
// the order of Apply, perhaps with gaps. It need not be the same after the store is opened again.
type Seq uint64

// AnyPriority makes a Cursor read all priorities, in the order of arrival.
const AnyPriority = -1

// Cursor is a place in the backlog of a queue or of a durable subscription.
type Cursor struct {
	Destination  message.Destination
	Subscription SubscriptionKey // zero for a queue
	Priority     int             // AnyPriority, or the only Stored.Priority to return
	After        Seq
}

// Limit bounds a Page. A page holds one message even if that is larger than Bytes.
type Limit struct {
	Messages int
	Bytes    int
}

// Page is a run of a backlog. It is empty only if End is set.
type Page struct {
	Messages []Stored
	// End is set if nothing follows the last message. It may be left unset on a full page.
	End bool
}

// Stored is a message as read back from a store.
type Stored struct {
	Seq Seq
	// Priority is the level under which the store counts and finds the message. For a message that
	// was added with Prioritized it is the message's own; otherwise the store may choose.
	Priority int
	Message  *message.Message
}

// State is what a store holds, short of the messages in its backlogs.
type State struct {
	// Destinations lists the queues, empty ones too, and the topics that have subscriptions.
	Destinations []DestinationState
	// Prepared holds the Prepare batches of XA transactions in doubt. Each Remove has its Seq, and
	// its message is still counted and read like any other.
	Prepared []*Batch
	// Audit knows the latest messages added by each producer, removed or not. The caller owns it.
	Audit *Audit
	// Limits is set by a store that cannot hold every name.
	Limits Limits
}

// Limits says which names a store cannot hold. The broker asks first and refuses the request, since
// a batch with such a name would end the term. The methods do no I/O.
type Limits interface {
	CheckDestination(message.Destination) error
	CheckSubscription(Subscription) error
	CheckProducer(message.ProducerID) error
	CheckTransaction(message.TransactionID) error
}

// MaxBatchBytes bounds the summed Size of the messages that one batch adds.
const MaxBatchBytes = 768 << 20

// DestinationState describes a stored queue or topic.
type DestinationState struct {
	Destination message.Destination
	// Last is at or above the Seq of each of its messages, and below that of any later one.
	Last          Seq
	Count         Count // of a queue
	Subscriptions []SubscriptionState
}

// SubscriptionState describes a stored durable subscription on one topic.
type SubscriptionState struct {
	Subscription
	Count Count
}

// Count is the number of messages in a backlog, by Stored.Priority.
type Count [message.Priorities]int64

// Total sums the priorities.
func (c *Count) Total() (total int64) {
	for _, n := range c {
		total += n
	}
	return total
}
