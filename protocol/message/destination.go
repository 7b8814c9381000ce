package message

import "strings"

// DestinationKind tells queues from topics, and lasting destinations from temporary ones.
type DestinationKind uint8

// The kinds of destination. The zero value stands for no destination.
const (
	Queue DestinationKind = iota + 1
	Topic
	TempQueue
	TempTopic
)

var schemes = [...]string{Queue: "queue://", Topic: "topic://", TempQueue: "temp-queue://", TempTopic: "temp-topic://"}

// Destination names a queue or a topic. The name may be a pattern (see Matches) or a
// comma-separated composite (see Parts). The zero value is no destination.
type Destination struct {
	Kind DestinationKind
	Name string
}

// NewQueue returns the queue with that name.
func NewQueue(name string) Destination { return Destination{Queue, name} }

// NewTopic returns the topic with that name.
func NewTopic(name string) Destination { return Destination{Topic, name} }

// ParseDestination reads the form that String writes. A name with no scheme gets the given kind.
func ParseDestination(text string, kind DestinationKind) Destination {
	for k := Queue; k <= TempTopic; k++ {
		if name, ok := strings.CutPrefix(text, schemes[k]); ok {
			return Destination{k, name}
		}
	}
	return Destination{kind, text}
}

// String returns ActiveMQ's qualified name, such as queue://orders.
func (d Destination) String() string { return schemes[d.Kind] + d.Name }

// IsZero reports whether d stands for no destination.
func (d Destination) IsZero() bool { return d.Kind == 0 }

// IsQueue reports whether d is a queue, temporary or not.
func (d Destination) IsQueue() bool { return d.Kind == Queue || d.Kind == TempQueue }

// IsTopic reports whether d is a topic, temporary or not.
func (d Destination) IsTopic() bool { return d.Kind == Topic || d.Kind == TempTopic }

// IsTemporary reports whether d ends with the connection that made it.
func (d Destination) IsTemporary() bool { return d.Kind >= TempQueue }

// AdvisoryPrefix starts the name of every advisory topic.
const AdvisoryPrefix = "ActiveMQ.Advisory."

// IsAdvisory reports whether d is one of the topics on which the broker reports its own events.
func (d Destination) IsAdvisory() bool {
	return d.Kind == Topic && strings.HasPrefix(d.Name, AdvisoryPrefix)
}

// IsComposite reports whether d lists several destinations.
func (d Destination) IsComposite() bool { return strings.Contains(d.Name, ",") }

// Parts returns the distinct destinations that a composite lists, or d alone.
// A part may name its own kind, as in "orders,topic://audit".
func (d Destination) Parts() []Destination {
	if !d.IsComposite() {
		return []Destination{d}
	}
	var parts []Destination
	seen := map[Destination]bool{}
	for name := range strings.SplitSeq(d.Name, ",") {
		if part := ParseDestination(strings.TrimSpace(name), d.Kind); part.Name != "" && !seen[part] {
			seen[part] = true
			parts = append(parts, part)
		}
	}
	return parts
}

// IsPattern reports whether a dot-separated segment of the name is the wildcard * or >.
func (d Destination) IsPattern() bool {
	if !strings.ContainsAny(d.Name, "*>") {
		return false
	}
	for segment := range strings.SplitSeq(d.Name, ".") {
		if segment == "*" || segment == ">" {
			return true
		}
	}
	return false
}

// Matches reports whether the pattern d covers other. As in ActiveMQ, * stands for one segment
// and > for all that remain, even none: "a.>" covers "a".
func (d Destination) Matches(other Destination) bool {
	if d.Kind != other.Kind {
		return false
	}
	pattern, name, nameLeft := d.Name, other.Name, true
	for {
		want, patternRest, patternLeft := strings.Cut(pattern, ".")
		if want == ">" {
			return true
		}
		if !nameLeft {
			return false
		}
		var got string
		got, name, nameLeft = strings.Cut(name, ".")
		if want != "*" && want != got {
			return false
		}
		if !patternLeft {
			return !nameLeft
		}
		pattern = patternRest
	}
}
