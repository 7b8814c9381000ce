package jdbc

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"baton/persistence"
	"baton/protocol/message"
)

// loader reads the state of a store as it is opened, within one transaction.
type loader struct {
	*reader
	ctx  context.Context
	conn *pgx.Conn

	subscriptions map[int64]*subscription // by number
	counts        map[*backlog]*persistence.Count
	prepared      map[message.TransactionID]*persistence.Batch
	rowsInDoubt   int64

	// These are for the writer.
	audit            *auditLog
	lastSub          int64
	preparedRows     map[message.TransactionID]*rowSet
	unrecordedQueues []string
	resolvedAcks     map[*backlog][]int64
	adoptedAcks      []*persistence.Batch
}

// subscription is a durable subscription as ActiveMQ's table has it.
type subscription struct {
	*backlog
	// unseen is set if Baton's tables do not know it: ActiveMQ has made it, or given it a new selector.
	unseen bool
	// marks holds LAST_ACKED_ID by priority, for the priorities that have a row.
	marks map[int64]int64
	flags []ackFlag
}

// ackFlag is the XID of the row for one priority.
type ackFlag struct {
	storedXID
	priority int
}

func newReader(t *tables, check func() error) *reader {
	r := &reader{tables: t, check: check, state: &persistence.State{}}
	r.destinations = map[message.Destination]map[persistence.SubscriptionKey]*backlog{}
	return r
}

func (l *loader) load() error {
	l.subscriptions, l.counts, l.resolvedAcks = map[int64]*subscription{}, map[*backlog]*persistence.Count{}, map[*backlog][]int64{}
	l.prepared, l.preparedRows = map[message.TransactionID]*persistence.Batch{}, map[message.TransactionID]*rowSet{}
	for _, step := range []func() error{
		l.loadCounters, l.loadAcks, l.loadAudit, l.reconcile, l.countMessages, l.countOwed, l.loadPrepared, l.loadPreparedAcks,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	l.describe()
	return nil
}

// each runs a query, and calls visit with each row scanned into columns.
func (l *loader) each(s statement, args, columns []any, visit func() error) error {
	rows, _ := l.conn.Query(l.ctx, l.sql.of(s), append([]any{pgx.QueryExecModeDescribeExec}, args...)...)
	_, err := pgx.ForEachRow(rows, columns, visit)
	return err
}

func (l *loader) exec(s statement, args ...any) error { return l.each(s, args, nil, nil) }

func (l *loader) loadCounters() error {
	var last int64
	err := l.conn.QueryRow(l.ctx, l.sql.of(selectLastID)).Scan(&last)
	l.committed.Store(last)
	return cmp.Or(err, l.conn.QueryRow(l.ctx, l.sql.of(selectLastSub)).Scan(&l.lastSub))
}

func (l *loader) loadAudit() (err error) {
	if l.audit, err = loadAudit(l.ctx, l.conn, l.sql); err == nil {
		l.state.Audit = l.audit.audit.Clone()
	}
	return err
}

// register enters a backlog, as empty.
func (l *loader) register(s persistence.Subscription, sub int64) *backlog {
	b := newBacklog(s, sub, l.committed.Load())
	l.add(b)
	l.counts[b] = new(persistence.Count)
	return b
}

// count adds to a backlog a number of messages, of which first is the lowest ID.
func (l *loader) count(b *backlog, level, count, first int64) {
	l.counts[b][level] += count
	b.floors[0].Store(min(b.floors[0].Load(), first-1))
}

// loadAcks reads the subscriptions and the recorded queues.
func (l *loader) loadAcks() error {
	var container, subscribed, xid string
	var s persistence.Subscription
	var priority, mark, sub int64
	columns := []any{&container, &s.Key.ClientID, &s.Key.Name, &subscribed, &s.Selector, &priority, &mark, &xid, &sub, &s.NoLocal}
	return l.each(selectAcks, nil, columns, func() error {
		s.Topic, s.Subscribed = message.ParseDestination(container, message.Queue), message.ParseDestination(subscribed, message.Topic)
		if s.Topic.Kind == message.Queue && l.destinations[s.Topic] == nil {
			l.register(persistence.Subscription{Topic: s.Topic}, 0)
		}
		if s.Topic.Kind != message.Topic || priority >= message.Priorities {
			return nil
		}
		known := l.subscription(s, sub)
		known.marks[priority] = mark
		known.hasPriorityRows = len(known.marks) > 1
		if xid == "" {
			return nil
		}
		flag, err := decodeXID(xid)
		known.flags = append(known.flags, ackFlag{flag, int(priority)})
		return err
	})
}

// subscription finds or registers the subscription of a row. Sub is 0 if Baton's table lacks it.
func (l *loader) subscription(s persistence.Subscription, sub int64) *subscription {
	if b := l.destinations[s.Topic][s.Key]; b != nil {
		return l.subscriptions[b.sub]
	}
	unseen := sub == 0
	if unseen {
		l.lastSub++
		sub = l.lastSub
	}
	l.subscriptions[sub] = &subscription{backlog: l.register(s, sub), unseen: unseen, marks: map[int64]int64{}}
	return l.subscriptions[sub]
}

func (l *loader) countMessages() error {
	var container string
	var level, count, first, size, inDoubt int64
	var sent bool
	return l.each(countMessages, nil, []any{&container, &level, &sent, &count, &first, &size, &inDoubt}, func() error {
		l.rowsInDoubt += inDoubt
		l.size.Add(size)
		d := message.ParseDestination(container, message.Queue)
		if d.Kind != message.Queue || !sent {
			return nil
		}
		b := l.destinations[d][persistence.SubscriptionKey{}]
		if b == nil {
			b = l.register(persistence.Subscription{Topic: d}, 0)
			l.unrecordedQueues = append(l.unrecordedQueues, container)
		}
		l.count(b, level, count, first)
		return nil
	})
}

func (l *loader) countOwed() error {
	if l.snapshot {
		for _, s := range l.subscriptions {
			slices.SortFunc(s.listed, func(a, b owed) int { return cmp.Compare(a.id, b.id) })
			for _, o := range s.listed {
				l.count(s.backlog, o.level, 1, o.id)
			}
		}
		return nil
	}
	var sub, level, count, first int64
	return l.each(countOwed, nil, []any{&sub, &level, &count, &first}, func() error {
		l.count(l.subscriptions[sub].backlog, level, count, first)
		return nil
	})
}

// describe lists the destinations in the state, in a steady order.
func (l *loader) describe() {
	byName := func(a, b message.Destination) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	}
	for _, d := range slices.SortedFunc(maps.Keys(l.destinations), byName) {
		state := persistence.DestinationState{Destination: d, Last: persistence.Seq(l.committed.Load())}
		for _, b := range slices.SortedFunc(maps.Values(l.destinations[d]), func(a, b *backlog) int { return cmp.Compare(a.sub, b.sub) }) {
			if b.sub == 0 {
				state.Count = *l.counts[b]
			} else {
				state.Subscriptions = append(state.Subscriptions, persistence.SubscriptionState{Subscription: b.Subscription, Count: *l.counts[b]})
			}
		}
		l.state.Destinations = append(l.state.Destinations, state)
	}
}
