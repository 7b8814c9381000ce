// Package memory is the store for persistent="false": it keeps messages until the process ends.
package memory

import (
	"sync"
	"sync/atomic"

	"baton/persistence"
	"baton/persistence/internal/intake"
	"baton/protocol/message"
)

// Store is a persistence.Store in memory.
type Store struct {
	size    atomic.Int64
	intake  *intake.Queue
	stopped chan struct{}

	mutex sync.Mutex
	last  persistence.Seq
	// destinations holds a queue's backlog under the zero key.
	destinations map[message.Destination]map[persistence.SubscriptionKey]*backlog
}

// NewStore returns an empty store.
func NewStore() *Store {
	s := &Store{
		intake:       intake.New(),
		stopped:      make(chan struct{}),
		destinations: map[message.Destination]map[persistence.SubscriptionKey]*backlog{},
	}
	go s.run()
	return s
}

// Recover implements persistence.Store. A store in memory always starts empty.
func (s *Store) Recover() (*persistence.State, error) {
	return &persistence.State{Audit: persistence.NewAudit()}, nil
}

// Apply implements persistence.Store.
func (s *Store) Apply(batch *persistence.Batch, done func(error)) { s.intake.Put(batch, done) }

func (s *Store) run() {
	defer close(s.stopped)
	for open := true; open; {
		<-s.intake.Ready()
		var requests []intake.Request
		requests, open = s.intake.Take()
		for _, request := range requests {
			s.apply(request.Batch)
			request.Done(nil)
		}
	}
	s.intake.Finish()
}

func (s *Store) apply(batch *persistence.Batch) {
	if batch.Phase == persistence.Prepare || batch.Phase == persistence.Rollback {
		return // the Commit repeats the changes, and nothing outlives the broker that knows them
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, d := range batch.Drop {
		for key := range s.destinations[d] {
			s.discard(d, key)
		}
	}
	for _, sub := range batch.Unsubscribe {
		s.discard(sub.Topic, sub.Key)
	}
	for _, sub := range batch.Subscribe {
		s.ensure(sub.Topic, sub.Key)
	}
	for i := range batch.Adds {
		s.add(&batch.Adds[i])
	}
	for _, remove := range batch.Removes {
		if b := s.destinations[remove.Destination][remove.Subscription]; b != nil {
			s.release(b.remove(remove.Seq))
		}
	}
}

func (s *Store) ensure(d message.Destination, key persistence.SubscriptionKey) {
	if s.destinations[d] == nil {
		s.destinations[d] = map[persistence.SubscriptionKey]*backlog{}
	}
	if s.destinations[d][key] == nil {
		s.destinations[d][key] = new(backlog)
	}
}

func (s *Store) discard(d message.Destination, key persistence.SubscriptionKey) {
	b := s.destinations[d][key]
	if b == nil {
		return
	}
	for _, l := range b {
		for _, i := range l.items {
			s.release(i.held)
		}
	}
	if delete(s.destinations[d], key); len(s.destinations[d]) == 0 {
		delete(s.destinations, d)
	}
}

func (s *Store) add(add *persistence.Add) {
	s.last++
	add.Seq = s.last
	d, keys := add.Message.Destination, add.Subscriptions
	if d.IsQueue() {
		keys = []persistence.SubscriptionKey{{}}
		s.ensure(d, keys[0])
	}
	h, backlogs := &held{message: add.Message}, s.destinations[d]
	for _, key := range keys {
		if b := backlogs[key]; b != nil {
			l := &b[add.Message.Level()]
			l.items = append(l.items, item{add.Seq, h})
			h.holders++
		}
	}
	if h.holders > 0 {
		s.size.Add(int64(add.Message.Size()))
	}
}

func (s *Store) release(h *held) {
	if h == nil {
		return
	}
	if h.holders--; h.holders == 0 {
		s.size.Add(-int64(h.message.Size()))
	}
}

// Read implements persistence.Store.
func (s *Store) Read(from persistence.Cursor, limit persistence.Limit) (persistence.Page, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if b := s.destinations[from.Destination][from.Subscription]; b != nil {
		return b.read(from, limit), nil
	}
	return persistence.Page{End: true}, nil
}

// Size implements persistence.Store.
func (s *Store) Size() int64 { return s.size.Load() }

// Close implements persistence.Store.
func (s *Store) Close() error {
	s.intake.Close()
	<-s.stopped
	return nil
}
