package openwire

import (
	"iter"
	"maps"

	"baton/protocol/message"
	wire "baton/protocol/openwire"
)

// memberID is the id of a producer or of a consumer, which have the same parts.
type memberID = message.ProducerID

// members holds a connection's producers or its consumers. The zero value is empty.
type members[T any] struct {
	byID map[memberID]T
	// bySession lets a session close without a search through all the others.
	bySession map[wire.SessionID]map[memberID]struct{}
}

func sessionOf(id memberID) wire.SessionID {
	return wire.SessionID{Connection: id.Connection, Value: id.Session}
}

func (m *members[T]) add(id memberID, member T) {
	if m.byID == nil {
		m.byID, m.bySession = map[memberID]T{}, map[wire.SessionID]map[memberID]struct{}{}
	}
	if m.bySession[sessionOf(id)] == nil {
		m.bySession[sessionOf(id)] = map[memberID]struct{}{}
	}
	m.byID[id], m.bySession[sessionOf(id)][id] = member, struct{}{}
}

func (m *members[T]) remove(id memberID) (member T, found bool) {
	member, found = m.byID[id]
	delete(m.byID, id)
	siblings := m.bySession[sessionOf(id)]
	if delete(siblings, id); len(siblings) == 0 {
		delete(m.bySession, sessionOf(id))
	}
	return member, found
}

// of visits the ids in a session, which may be removed meanwhile.
func (m *members[T]) of(session wire.SessionID) iter.Seq[memberID] {
	return maps.Keys(m.bySession[session])
}
