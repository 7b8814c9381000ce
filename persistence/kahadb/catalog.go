package kahadb

import (
	"bytes"
	"math"

	"baton/persistence"
	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/seqset"
	"baton/protocol/message"
)

// catalog is the state that results from the journal up to some place.
type catalog struct {
	destinations map[message.Destination]*destination
	transactions map[message.TransactionID]*transaction
	audit        *persistence.Audit
	// auditFrom is the first file that a rebuild of the audit needs, or 0 if it needs none.
	auditFrom uint32
}

// destination is a queue, or a topic that has subscriptions.
type destination struct {
	born          uint32 // no file before this one names it
	last          uint32 // the last file that names it
	queue         *backlog
	subscriptions map[string]*backlog
}

// backlog is what a queue or a subscription is owed.
type backlog struct {
	levels [message.Priorities]seqset.Set

	born uint32          // the file with the subscription's record
	info []byte          // its SubscriptionInfo
	owed persistence.Seq // the writer's scratch: the latest add that named it
}

// transaction is the records of changes that have not been made.
type transaction struct {
	born       uint32
	preparedIn uint32 // a file, or 0 if ActiveMQ never got that far
	records    []location
}

// location is where a record is and what it sums to.
type location struct {
	file uint32
	entry
}

func newCatalog() *catalog {
	return &catalog{
		destinations: map[message.Destination]*destination{},
		transactions: map[message.TransactionID]*transaction{},
		audit:        persistence.NewAudit(),
	}
}

func (c *catalog) find(name message.Destination) *destination { return c.destinations[name] }

// backlog returns that of a queue for an empty key, else that of a subscription, or nil.
func (c *catalog) backlog(name message.Destination, key string) *backlog {
	return c.find(name).backlog(key)
}

func (d *destination) backlog(key string) *backlog {
	switch {
	case d == nil:
		return nil
	case key == "":
		return d.queue
	}
	return d.subscriptions[key]
}

// backlogs yields them all with their keys.
func (d *destination) backlogs(yield func(string, *backlog) bool) {
	if d.queue != nil {
		yield("", d.queue)
		return
	}
	for key, b := range d.subscriptions {
		if !yield(key, b) {
			return
		}
	}
}

// holds reports whether any backlog has the message.
func (d *destination) holds(seq persistence.Seq) bool {
	if d != nil {
		for _, b := range d.backlogs {
			if b.levelOf(seq) != nil {
				return true
			}
		}
	}
	return false
}

// live returns a copy of the destination's live messages in the files from first to last.
func (d *destination) live(first, last uint32) *seqset.Set {
	var sets []*seqset.Set
	for _, b := range d.backlogs {
		for level := range b.levels {
			if b.levels[level].Len() > 0 {
				sets = append(sets, &b.levels[level])
			}
		}
	}
	return seqset.Union(sets, uint64(makeSeq(first, 0)), uint64(makeSeq(last+1, 0)))
}

// lastFile is above the number of any file.
const lastFile = math.MaxInt32

// levelOf returns the level that has the message, or nil.
func (b *backlog) levelOf(seq persistence.Seq) *seqset.Set {
	if b != nil {
		for level := range b.levels {
			if set := &b.levels[level]; set.Len() > 0 && set.Has(uint64(seq)) {
				return set
			}
		}
	}
	return nil
}

// apply makes the change that an operation stands for, by the rules of ActiveMQ's replay.
func (c *catalog) apply(op *operation) error {
	switch {
	case op.audit != nil:
		c.auditFrom = op.at.File
		if err := c.audit.UnmarshalBinary(op.audit); err != nil {
			return &malformedError{op.at, err}
		}
	case op.Kind == journal.Rollback:
		delete(c.transactions, op.Transaction)
	case !op.Transaction.IsZero():
		c.postpone(op)
	case op.Kind == journal.Add:
		c.add(op)
	case op.Kind == journal.Remove:
		if level := c.touch(op).backlog(op.Key).levelOf(op.seq); level != nil {
			level.Remove(uint64(op.seq))
		}
	case op.Kind == journal.RemoveDestination:
		delete(c.destinations, op.Destination)
	case op.Kind == journal.Subscription && op.Destination.IsTopic():
		c.subscribe(op)
	}
	return nil
}

// touch returns the destination that an operation names. Naming a queue creates it.
func (c *catalog) touch(op *operation) *destination {
	d := c.find(op.Destination)
	if d == nil && op.Destination.IsQueue() {
		d = &destination{born: op.at.File, queue: new(backlog)}
		c.destinations[op.Destination] = d
	}
	if d != nil {
		d.last = op.at.File
	}
	return d
}

func (c *catalog) add(op *operation) {
	if d := c.touch(op); d != nil {
		for _, b := range d.backlogs {
			b.levels[op.level()].Append(uint64(op.seq))
		}
	}
	if !op.audited {
		return
	}
	if c.auditFrom == 0 {
		c.auditFrom = op.at.File
	}
	if name := persistence.AuditName(op.Destination, int(op.hops)); op.id != nil {
		c.audit.Record(name, *op.id)
	} else if id, ok := message.ParseID(string(op.MessageID)); ok {
		c.audit.Record(name, id)
	}
}

func (c *catalog) subscribe(op *operation) {
	d := c.find(op.Destination)
	if d == nil {
		d = &destination{born: op.at.File, subscriptions: map[string]*backlog{}}
		c.destinations[op.Destination] = d
	}
	if op.Payload != nil {
		d.subscriptions[op.Key] = &backlog{born: op.at.File, info: bytes.Clone(op.Payload)}
	} else if delete(d.subscriptions, op.Key); len(d.subscriptions) == 0 {
		delete(c.destinations, op.Destination)
	}
}

// postpone notes a record of a transaction.
func (c *catalog) postpone(op *operation) {
	tx := c.transactions[op.Transaction]
	if tx == nil {
		tx = &transaction{born: op.at.File}
		c.transactions[op.Transaction] = tx
	}
	if op.Kind == journal.Prepare {
		tx.preparedIn = op.at.File
	} else {
		tx.records = append(tx.records, location{op.at.File, newEntry(op)})
	}
}
