package memory

import (
	"cmp"
	"slices"

	"baton/persistence"
	"baton/protocol/message"
)

// held is a stored message, which the subscriptions of a topic share.
type held struct {
	message *message.Message
	holders int
}

type item struct {
	seq  persistence.Seq
	held *held // nil once removed
}

// level holds the messages of one priority in order. Removed ones leave holes for a while.
type level struct {
	items []item
	holes int
}

func (l *level) search(seq persistence.Seq) (int, bool) {
	return slices.BinarySearchFunc(l.items, seq, func(i item, seq persistence.Seq) int { return cmp.Compare(i.seq, seq) })
}

// backlog is what a queue or a subscription is owed.
type backlog [message.Priorities]level

// remove returns what it took out, or nil.
func (b *backlog) remove(seq persistence.Seq) *held {
	for p := range b {
		l := &b[p]
		at, found := l.search(seq)
		if !found || l.items[at].held == nil {
			continue
		}
		removed := l.items[at].held
		l.items[at].held = nil
		for l.holes++; len(l.items) > 0 && l.items[0].held == nil; l.holes-- {
			l.items = l.items[1:]
		}
		if l.holes > len(l.items)/2 {
			l.items, l.holes = slices.DeleteFunc(l.items, func(i item) bool { return i.held == nil }), 0
		}
		return removed
	}
	return nil
}

// read merges the levels that the cursor asks for.
func (b *backlog) read(from persistence.Cursor, limit persistence.Limit) persistence.Page {
	var rest [message.Priorities][]item
	for p := range b {
		if from.Priority == persistence.AnyPriority || from.Priority == p {
			at, _ := b[p].search(from.After + 1)
			rest[p] = b[p].items[at:]
		}
	}
	var page persistence.Page
	for bytes := 0; ; {
		first := -1
		for p := range rest {
			if len(rest[p]) > 0 && (first < 0 || rest[p][0].seq < rest[first][0].seq) {
				first = p
			}
		}
		if page.End = first < 0; page.End {
			return page
		}
		next := rest[first][0]
		if rest[first] = rest[first][1:]; next.held == nil {
			continue
		}
		bytes += next.held.message.Size()
		if len(page.Messages) > 0 && (len(page.Messages) >= limit.Messages || bytes > limit.Bytes) {
			return page
		}
		page.Messages = append(page.Messages, persistence.Stored{Seq: next.seq, Priority: first, Message: next.held.message.Clone()})
	}
}
