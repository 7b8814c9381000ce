// Package replay works out what a KahaDB directory holds, by ActiveMQ's rules and without writing.
//
// There are two answers. Open gives the true one: ActiveMQ's index, if there is one, with the
// journal from its checkpoint on. Rebuild gives what a broker would find in the journal alone.
// They differ after some of ActiveMQ's clean-ups, which is what package takeover repairs.
//
// The index stays on disk. Memory holds only the messages that replayed records name.
package replay

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"baton/persistence/kahadb/journal"
	"baton/protocol/message"
)

// State is the content of a store.
type State struct {
	Journal *Journal

	index        *Index // nil if the journal alone was read
	destinations map[message.Destination]*Destination
	transactions map[message.TransactionID]*Transaction

	// asRebuilt copies the mistakes of a rebuild, and room is how many more messages may be held.
	asRebuilt bool
	room      int
	// forwarding is set within the acknowledgements that a compacted file starts with.
	forwarding bool
}

// Transaction is one that has neither committed nor rolled back.
type Transaction struct {
	ID         message.TransactionID
	Prepared   bool
	Operations []Operation
}

// Operation is an add or a remove.
type Operation struct {
	Location
	kind         journal.Kind
	destination  message.Destination
	subscription string
	key          key
}

func newState(j *Journal, room int) *State {
	return &State{
		Journal: j, room: room,
		destinations: map[message.Destination]*Destination{},
		transactions: map[message.TransactionID]*Transaction{},
	}
}

// load returns the true state. The index may be nil, and must stay open while the state is used.
// It scans only the files that it needs.
func load(j *Journal, index *Index) (*State, error) {
	s := newState(j, math.MaxInt)
	if index == nil || index.checkpoint == nil {
		// Until its first checkpoint, ActiveMQ's trees hold nothing that the journal does not.
		return s, j.Scan(0, s.apply)
	}
	s.index = index
	if err := index.loadDestinations(s); err != nil {
		return nil, err
	}
	if err := s.loadNamedMessages(); err != nil {
		return nil, err
	}
	return s, j.Scan(index.start.File, s.apply)
}

// Rebuild scans the whole journal and returns what a broker with no index would make of it. It
// holds at most limit messages, and gives up on the destinations that pass it.
func Rebuild(j *Journal, limit int) (*State, error) {
	s := newState(j, limit)
	s.asRebuilt = true
	return s, j.Scan(0, s.apply)
}

// Destinations returns the queues, and the topics that have subscriptions, by name.
func (s *State) Destinations() []*Destination {
	all := slices.DeleteFunc(slices.Collect(maps.Values(s.destinations)), func(d *Destination) bool {
		return d.Name.IsTopic() && len(d.subscriptions) == 0
	})
	slices.SortFunc(all, func(a, b *Destination) int { return cmp.Compare(a.Name.String(), b.Name.String()) })
	return all
}

// Find returns a destination, or nil.
func (s *State) Find(name message.Destination) *Destination { return s.destinations[name] }

// Transactions returns the open and the prepared transactions, oldest first.
func (s *State) Transactions() []*Transaction {
	return slices.SortedFunc(maps.Values(s.transactions), func(a, b *Transaction) int {
		return a.Operations[0].Compare(b.Operations[0].Position)
	})
}

// Prepared returns the transactions in doubt, oldest first.
func (s *State) Prepared() []*Transaction {
	return slices.DeleteFunc(s.Transactions(), func(t *Transaction) bool { return !t.Prepared })
}

// loadNamedMessages brings into memory the indexed messages that the records to be replayed name.
func (s *State) loadNamedMessages() error {
	named := map[message.Destination]map[key]bool{}
	err := s.Journal.Scan(s.index.start.File, func(_ *File, at Location, c *journal.Command) {
		if c.MessageID == nil || s.indexed(at) && c.Transaction.IsZero() {
			return
		}
		if named[c.Destination] == nil {
			named[c.Destination] = map[key]bool{}
		}
		named[c.Destination][keyOf(c.MessageID)] = true
	})
	for name, keys := range named {
		if d := s.destinations[name]; d != nil && err == nil {
			err = d.load(keys)
		}
	}
	return err
}

// indexed reports whether the index is sure to show the effect of a record. It may show those of
// later ones too, since ActiveMQ writes pages between checkpoints.
func (s *State) indexed(at Location) bool {
	return s.index != nil && at.Compare(*s.index.checkpoint) <= 0
}

func (s *State) apply(file *File, at Location, c *journal.Command) {
	acknowledges := c.Kind == journal.Remove || c.Kind == journal.Commit
	s.forwarding = c.Kind == journal.Rewritten || s.forwarding && file.Compacted && acknowledges
	switch {
	case s.index != nil && at.Compare(s.index.start) < 0:
	case file.Skipped && (s.asRebuilt || s.forwarding):
		// A rebuild also skips what ActiveMQ appended to this file after a restart, and so loses it.
	case s.index != nil && s.forwarding:
		// These records have taken effect before. Doing so again could hit a message sent since.
		if c.Kind == journal.Commit {
			delete(s.transactions, c.Transaction)
		}
	case !c.Transaction.IsZero():
		s.applyTransactional(at, c)
	case !s.indexed(at):
		s.applyPlain(at, c)
	}
}

func operationOf(at Location, c *journal.Command) Operation {
	return Operation{at, c.Kind, c.Destination, c.Key, keyOf(c.MessageID)}
}

func (s *State) applyPlain(at Location, c *journal.Command) {
	switch c.Kind {
	case journal.Add, journal.Update, journal.Remove:
		s.destination(c.Destination).perform(operationOf(at, c), at.Position)
	case journal.RemoveDestination:
		s.drop(c.Destination)
	case journal.Subscription:
		d := s.destination(c.Destination)
		if c.Payload != nil {
			d.subscribe(c, at.Position)
		} else if d.unsubscribe(c.Key, at.Position); len(d.subscriptions) == 0 {
			s.drop(c.Destination)
		}
	}
}

func (s *State) applyTransactional(at Location, c *journal.Command) {
	transaction := s.transactions[c.Transaction]
	switch {
	case c.Kind == journal.Update:
		if !s.indexed(at) { // ActiveMQ applies it at once, whatever its transaction
			s.applyPlain(at, c)
		}
	case c.Kind == journal.Add || c.Kind == journal.Remove:
		if transaction == nil {
			transaction = &Transaction{ID: c.Transaction}
			s.transactions[c.Transaction] = transaction
		}
		transaction.Operations = append(transaction.Operations, operationOf(at, c))
		if c.Kind == journal.Add && !s.indexed(at) {
			s.destination(c.Destination)
		}
	case transaction == nil:
	case c.Kind == journal.Prepare:
		transaction.Prepared = true
	default:
		delete(s.transactions, c.Transaction)
		if c.Kind == journal.Commit && !s.indexed(at) {
			s.commit(transaction, at.Position)
		}
	}
}

func (s *State) commit(transaction *Transaction, at journal.Position) {
	for _, operation := range transaction.Operations {
		if operation.kind == journal.Remove || s.destinations[operation.destination] != nil {
			s.destination(operation.destination).perform(operation, at)
		}
	}
}

// destination finds or creates one.
func (s *State) destination(name message.Destination) *Destination {
	d := s.destinations[name]
	if d == nil {
		d = &Destination{Name: name, state: s, held: map[key]held{}, next: firstReplayed}
		s.destinations[name] = d
	}
	return d
}

func (s *State) drop(name message.Destination) {
	if d := s.destinations[name]; d != nil {
		s.room += len(d.held)
		delete(s.destinations, name)
	}
}
