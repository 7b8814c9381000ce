package persistence

import "baton/protocol/message"

// Batch is a set of changes that a store makes atomically, in the order of its fields.
// An empty batch writes nothing and is done once all earlier ones are: a barrier.
type Batch struct {
	// Drop deletes destinations with their messages and subscriptions.
	Drop []message.Destination
	// Create records queues, so that they outlive a restart while empty. An Add does so too.
	Create []message.Destination
	// Unsubscribe deletes subscriptions with their backlogs; only Topic and Key are read.
	Unsubscribe []Subscription
	// Subscribe starts subscriptions, which do not exist yet, with an empty backlog.
	Subscribe []Subscription
	Adds      []Add
	Removes   []Remove

	// Phase and XID make the batch a step of a two-phase transaction, with only Adds and Removes.
	Phase Phase
	XID   message.TransactionID

	// Lazy says that no client waits for this batch. The store writes it promptly but may call done
	// before it is durable, and need not sync for it alone. Only Create and Removes may be lazy.
	Lazy bool
}

// Phase is a step of a two-phase transaction.
type Phase uint8

// The phases. Commit and Rollback repeat the Adds and Removes of the Prepare, in the same order.
const (
	// Immediate is an ordinary batch.
	Immediate Phase = iota
	// Prepare keeps the changes durably without making them.
	Prepare
	// Commit makes them. Its adds get their Seq now, behind everything stored meanwhile. A topic
	// add is owed to the Subscriptions that the Commit names.
	Commit
	// Rollback forgets them.
	Rollback
)

// Add stores a message in Message.Destination, a single queue or topic.
type Add struct {
	Message *message.Message
	// Subscriptions lists those of a topic's subscriptions that are owed the message. The store
	// ignores keys that it does not know, and only reads the slice.
	Subscriptions []SubscriptionKey
	// Prioritized is set if the destination delivers by priority.
	Prioritized bool
	// Audited is set if the sender may send the message again after a failover. State.Audit must
	// then know it, under its AuditName; a store may record other messages as well.
	Audited bool

	// Seq is set by the store before it calls done.
	Seq Seq
}

// Remove takes a message from a queue, or from the backlog of one subscription.
// Removing what is not there does nothing.
type Remove struct {
	Destination  message.Destination
	Subscription SubscriptionKey // zero for a queue
	Seq          Seq
	ID           message.ID
}

// SubscriptionKey names a durable subscription.
type SubscriptionKey struct {
	ClientID string
	Name     string
}

// String returns ActiveMQ's form of the key, clientId:name.
func (k SubscriptionKey) String() string { return k.ClientID + ":" + k.Name }

// Subscription is a durable subscription on one topic. One made with a wildcard or a composite
// has a Subscription for each topic that it has met.
type Subscription struct {
	Topic      message.Destination
	Key        SubscriptionKey
	Subscribed message.Destination // as the client gave it
	Selector   string
	NoLocal    bool
}

// Empty reports whether the batch changes nothing.
func (b *Batch) Empty() bool {
	return b.Phase == Immediate &&
		len(b.Adds)+len(b.Removes)+len(b.Drop)+len(b.Create)+len(b.Subscribe)+len(b.Unsubscribe) == 0
}
