package jdbc

import (
	"math"

	"baton/protocol/message"
	"baton/protocol/selector"
)

// Nothing tells Baton that ActiveMQ has had a turn, so it never relies on knowing. At each start it
// keeps of its own record only what ActiveMQ's tables bear out, and works out the rest as ActiveMQ
// would: a message is owed if it lies above the subscription's mark and matches its selector.
// Without a turn of ActiveMQ's, this finds nothing to do and reads no message.

// topic is a topic that has subscriptions.
type topic struct {
	destination   message.Destination
	subscriptions []*subscription
	selectors     []*selector.Selector // of each subscription
	// hasUnseen is set if Baton has not seen one of the subscriptions.
	hasUnseen, hasSelector bool
}

// reconcile settles the backlogs of the subscriptions: in Baton's table or, for a snapshot, in memory.
func (l *loader) reconcile() error {
	if l.lastSub == 0 {
		return nil // Neither broker's tables have a subscription.
	}
	topics := l.topics()
	all, withUnseen, withSelector := []string{}, []string{}, []string{}
	for container, t := range topics {
		all = append(all, container)
		if t.hasUnseen {
			withUnseen = append(withUnseen, container)
		}
		if t.hasSelector {
			withSelector = append(withSelector, container)
		}
	}
	keep := l.keepInTable
	if l.snapshot {
		keep = l.keepInMemory
	}
	// The cursor sees Baton's record as it was, so what is dropped from it does not count as unseen.
	// Statistics may be stale, and a nested loop chosen from them takes quadratic time.
	for _, step := range []func() error{
		func() error { return l.exec("SET LOCAL enable_nestloop = off") },
		func() error { return l.exec(declareUnseen, all, withUnseen, withSelector) },
		func() error { return keep(all) },
		func() error { return l.oweUnseen(topics) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	if l.snapshot {
		return nil
	}
	return l.exec(deleteSettledMessages, all)
}

func (l *loader) topics() map[string]*topic {
	topics := map[string]*topic{}
	for _, s := range l.subscriptions {
		if topics[s.container] == nil {
			topics[s.container] = &topic{destination: s.Topic}
		}
		// A selector that Baton cannot parse is nil, which matches all: better too much than a loss.
		parsed, _ := selector.Parse(s.Selector)
		t := topics[s.container]
		t.subscriptions, t.selectors = append(t.subscriptions, s), append(t.selectors, parsed)
		t.hasUnseen, t.hasSelector = t.hasUnseen || s.unseen, t.hasSelector || parsed != nil
	}
	return topics
}

// acknowledged returns the ID up to which ActiveMQ has certainly delivered the messages of a
// priority. It delivers none of a priority that has no row.
func (s *subscription) acknowledged(level int64) int64 {
	if mark, ok := s.marks[level]; ok {
		return mark
	}
	return -1
}

// mark returns the ID above which ActiveMQ takes the messages of a priority to be owed.
func (s *subscription) mark(level int64) int64 {
	lowest, ok := s.marks[level]
	if !ok {
		lowest = math.MaxInt64
		for _, mark := range s.marks {
			lowest = min(lowest, mark)
		}
	}
	return lowest
}

// keepInTable deletes what is no longer true of Baton's tables, and enters the new subscriptions.
func (l *loader) keepInTable(topics []string) error {
	tx := &transaction{sql: l.sql}
	var marks owedSet
	for _, s := range l.subscriptions {
		if s.unseen {
			tx.queue(insertSubscription, s.key(s.sub, s.Selector, false)...)
		}
		for level := range int64(message.Priorities) {
			marks.add(s.sub, owed{s.acknowledged(level), level})
		}
	}
	tx.queue(deleteOtherSubscriptions, marks.subs)
	tx.queue(deleteOwedBelowMarks, marks.subs, marks.levels, marks.ids)
	tx.queue(deleteOwedWithoutMessage, topics)
	return l.conn.SendBatch(l.ctx, &tx.Batch).Close()
}

// keepInMemory lists what is still true of Baton's tables.
func (l *loader) keepInMemory(topics []string) error {
	var sub int64
	var o owed
	return l.each(selectOwed, []any{topics}, []any{&sub, &o.id, &o.level}, func() error {
		if s := l.subscriptions[sub]; s != nil && o.id > s.acknowledged(o.level) {
			s.listed = append(s.listed, o)
		}
		return nil
	})
}

// oweUnseen decides for each pair of message and subscription of which Baton has not seen both.
func (l *loader) oweUnseen(topics map[string]*topic) error {
	for fetched, total := 1, 0; fetched > 0; {
		var found owedSet
		var o owed
		var container string
		var seen bool
		var data []byte
		fetched = 0
		err := l.each(fetchUnseen, nil, []any{&o.id, &container, &o.level, &seen, &data}, func() error {
			fetched++
			return l.oweRow(topics[container], o, seen, data, &found)
		})
		if err == nil && found.ids != nil {
			err = l.exec(insertOwed, found.subs, found.ids, found.levels)
		}
		if err != nil {
			return err
		}
		if total += fetched; fetched > 0 && total%progressRows < fetched {
			l.options.Logger.Info("sorting out the topic messages that ActiveMQ has stored", "done", total)
		}
	}
	return nil
}

// progressRows is how many messages lie between two lines of progress in the log.
const progressRows = 200_000

func (l *loader) oweRow(t *topic, o owed, seen bool, data []byte, found *owedSet) (err error) {
	var m *message.Message
	for i, s := range t.subscriptions {
		if seen && !s.unseen || o.id <= s.mark(o.level) {
			continue
		}
		if m == nil && t.selectors[i] != nil {
			if m, err = l.parse(o.id, t.destination, data); err != nil {
				return err
			}
		}
		switch {
		case !t.selectors[i].Matches(m, 0):
		case l.snapshot:
			s.listed = append(s.listed, o)
		default:
			found.add(s.sub, o)
		}
	}
	return nil
}
