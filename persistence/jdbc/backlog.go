package jdbc

import (
	"sync"
	"sync/atomic"

	"baton/persistence"
	"baton/protocol/message"
)

// backlog is what is remembered of a queue, or of a subscription on one topic.
type backlog struct {
	// Subscription has only its Topic, the queue, for a queue.
	persistence.Subscription
	container string
	// sub is a subscription's number in Baton's tables, and 0 for a queue.
	sub int64
	// floors holds for any priority, and then for each, an ID at or below which nothing is left.
	// A read starts there, and so passes the dead rows at the head of an index only once.
	floors [1 + message.Priorities]atomic.Int64

	// Only the writer uses these.
	hasPriorityRows bool
	inDoubt         map[message.TransactionID][]int64 // prepared acknowledgements

	// listed is the whole backlog of a subscription in a store that is open for reading only.
	listed []owed
}

// owed is a message in the backlog of a subscription.
type owed struct{ id, level int64 }

func newBacklog(s persistence.Subscription, sub, floor int64) *backlog {
	b := &backlog{Subscription: s, container: s.Topic.String(), sub: sub, inDoubt: map[message.TransactionID][]int64{}}
	b.floors[0].Store(floor)
	return b
}

// key returns the columns that name a subscription, and then more.
func (b *backlog) key(more ...any) []any {
	return append([]any{b.container, b.Key.ClientID, b.Key.Name}, more...)
}

func (b *backlog) floor(priority int) int64 {
	return max(b.floors[0].Load(), b.floors[1+priority].Load())
}

// catalog holds the backlogs, a queue's under the zero key. Only the writer changes it, so the
// writer reads it without the mutex.
type catalog struct {
	mutex        sync.RWMutex
	destinations map[message.Destination]map[persistence.SubscriptionKey]*backlog
}

func (c *catalog) find(d message.Destination, key persistence.SubscriptionKey) *backlog {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	return c.destinations[d][key]
}

func (c *catalog) add(b *backlog) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.destinations[b.Topic] == nil {
		c.destinations[b.Topic] = map[persistence.SubscriptionKey]*backlog{}
	}
	c.destinations[b.Topic][b.Key] = b
}

func (c *catalog) remove(b *backlog) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if delete(c.destinations[b.Topic], b.Key); len(c.destinations[b.Topic]) == 0 {
		delete(c.destinations, b.Topic)
	}
}
