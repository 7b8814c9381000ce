package broker

import (
	"baton/protocol/message"
)

// maxGroups is how many recently active message groups a queue is sure to remember.
// It remembers at most twice as many; one that it has forgotten goes to any consumer.
const maxGroups = 100_000

// maxGroupBytes lowers that number for long ids.
const maxGroupBytes = 16 << 20

// group is a message group that has a consumer.
type group struct {
	attachment *attachment
	// passedOver is set once another consumer has left a message of the group waiting.
	passedOver bool
}

// groupTable maps JMSXGroupID to owner. When recent is full it becomes older.
type groupTable struct {
	recent, older map[string]*group
	// recentBytes is the length of the ids in recent.
	recentBytes int
}

func (t *groupTable) find(id string) *group {
	if g := t.recent[id]; g != nil {
		return g
	}
	return t.older[id]
}

// note records that a consumer took a message of a group, which had the given owner or none. It
// reports whether that closed a group whose later messages other consumers may have passed over.
func (t *groupTable) note(m *message.Message, a *attachment, owner *group) (reopened bool) {
	if m.GroupSequence < 0 {
		t.forget(m.GroupID)
		return owner != nil && owner.passedOver
	}
	if owner == nil {
		owner = &group{attachment: a}
		a.groups++
	} else if t.recent[m.GroupID] != nil {
		return false
	}
	if t.recent == nil || len(t.recent) >= maxGroups || t.recentBytes >= maxGroupBytes {
		t.recent, t.older, t.recentBytes = map[string]*group{}, t.recent, 0
	}
	delete(t.older, m.GroupID)
	t.recent[m.GroupID] = owner
	t.recentBytes += len(m.GroupID)
	return false
}

// release frees the groups of a consumer that leaves.
func (t *groupTable) release(a *attachment) {
	for _, generation := range []map[string]*group{t.recent, t.older} {
		for id, g := range generation {
			if g.attachment == a {
				t.forget(id)
			}
		}
	}
}

func (t *groupTable) forget(id string) {
	if t.recent[id] != nil {
		t.recentBytes -= len(id)
	}
	delete(t.recent, id)
	delete(t.older, id)
}
