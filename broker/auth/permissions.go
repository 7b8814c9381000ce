package auth

import (
	"slices"
	"strings"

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
	if s == nil || s.Permissions == nil {
		return true
	}
	if p == nil {
		return false
	}
	if !d.IsComposite() {
		return s.Permissions.allows(p, op, d)
	}
	parts := d.Parts()
	denied := func(part message.Destination) bool { return !s.Permissions.allows(p, op, part) }
	return len(parts) > 0 && !slices.ContainsFunc(parts, denied)
}

func (ps *Permissions) allows(p *Principal, op Operation, d message.Destination) bool {
	if d.IsTemporary() {
		return ps.Temporary == nil || p.inAny(ps.Temporary[op])
	}
	if p.inAny(ps.Default[op]) {
		return true
	}
	searches := op == Read && d.IsPattern()
	for i := range ps.Entries {
		entry := &ps.Entries[i]
		if !p.inAny(entry.Grant[op]) {
			continue
		}
		if entry.Destination.Matches(d) || searches && entry.Destination.Matches(narrow(d, entry.Destination)) {
			return true
		}
	}
	return false
}

// narrow fills each * of a request with the entry's segment at that place. That is how ActiveMQ lets
// someone who may read a.b subscribe to a.*, though not to a.>.
func narrow(request, entry message.Destination) message.Destination {
	segments, offered := strings.Split(request.Name, "."), strings.Split(entry.Name, ".")
	for i := range min(len(segments), len(offered)) {
		if segments[i] == "*" {
			segments[i] = offered[i]
		}
	}
	return message.Destination{Kind: request.Kind, Name: strings.Join(segments, ".")}
}

func (p *Principal) inAny(groups []string) bool {
	for _, group := range groups {
		if group == "*" || slices.Contains(p.Groups, group) {
			return true
		}
	}
	return false
}
