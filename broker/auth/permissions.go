package auth

import (
	"slices"

	"baton/protocol/message"
)

// Operation is something that a client does with a destination.
type Operation uint8

// Read is subscribing and browsing, Write is sending, and Admin is creating and removing.
const (
	Read Operation = iota
	Write
	Admin
)

// Grant lists the groups that may do each Operation. The group * stands for everyone who has logged in.
type Grant [Admin + 1][]string

// Entry is a grant for the destinations that a pattern covers.
type Entry struct {
	Destination message.Destination
	Grant       Grant
}

// Permissions say which groups may use which destinations. Entries add up, and what none of them
// grants is denied.
type Permissions struct {
	Entries []Entry
	// Default applies to every destination that is not temporary.
	Default Grant
	// Temporary applies to every temporary destination. If nil, they are open to all.
	Temporary *Grant
}

// Allows reports whether p may do op with d, or with every part of d if it is a composite.
//
// For a pattern, the answer only says that the request may be made. The caller must ask again for
// each destination that the pattern reaches.
func (s *Security) Allows(p *Principal, op Operation, d message.Destination) bool {
	if op == Read && (d.IsPattern() || d.IsComposite()) {
		// As in ActiveMQ, someone who may read a.b may subscribe to a.*.
		return s.allows(p, op, d, message.Destination.Meets)
	}
	return s.allows(p, op, d, message.Destination.Matches)
}

// AllowsEvery reports whether p may do op with every destination that a pattern could ever reach.
func (s *Security) AllowsEvery(p *Principal, op Operation, pattern message.Destination) bool {
	return s.allows(p, op, pattern, message.Destination.Covers)
}

func (s *Security) allows(p *Principal, op Operation, d message.Destination, applies func(entry, d message.Destination) bool) bool {
	if s == nil || s.Permissions == nil {
		return true
	}
	ps, parts := s.Permissions, d.Parts()
	denied := func(part message.Destination) bool {
		if part.IsTemporary() {
			return ps.Temporary != nil && !p.inAny(ps.Temporary[op])
		}
		return !p.inAny(ps.Default[op]) &&
			!slices.ContainsFunc(ps.Entries, func(e Entry) bool { return p.inAny(e.Grant[op]) && applies(e.Destination, part) })
	}
	return p != nil && len(parts) > 0 && !slices.ContainsFunc(parts, denied)
}

func (p *Principal) inAny(groups []string) bool {
	for _, group := range groups {
		if group == "*" || slices.Contains(p.Groups, group) {
			return true
		}
	}
	return false
}
