package broker

import (
	"maps"

	"baton/protocol/message"
)

// maxGroups is how many recently active message groups a queue is sure to remember.
// It remembers at most twice as many; one that it has forgotten goes to any consumer.
const maxGroups = 100_000

// group is a message group that has a consumer.
type group struct {
	attachment *attachment
	// passedOver is set once another consumer has left a message of the group waiting.
	passedOver bool
}

// groupTable maps JMSXGroupID to owner. When recent is full it becomes older.
type groupTable struct{ recent, older map[string]*group }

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
		delete(t.recent, m.GroupID)
		delete(t.older, m.GroupID)
		return owner != nil && owner.passedOver
	}
	if owner == nil {
		owner = &group{attachment: a}
		a.groups++
	} else if t.recent[m.GroupID] != nil {
		return false
	}
	if t.recent == nil || len(t.recent) >= maxGroups {
		t.recent, t.older = map[string]*group{}, t.recent
	}
	delete(t.older, m.GroupID)
	t.recent[m.GroupID] = owner
	return false
}

// release frees the groups of a consumer that leaves.
func (t *groupTable) release(a *attachment) {
	for _, generation := range []map[string]*group{t.recent, t.older} {
		maps.DeleteFunc(generation, func(_ string, g *group) bool { return g.attachment == a })
	}
}
