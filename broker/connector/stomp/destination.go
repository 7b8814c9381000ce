package stomp

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"baton/protocol/message"
	"baton/protocol/stomp"
)

// prefixes start the names of destinations as any connection sees them.
var prefixes = [...]string{
	message.Queue: "/queue/", message.Topic: "/topic/",
	message.TempQueue: "/remote-temp-queue/", message.TempTopic: "/remote-temp-topic/",
}

// errNoPrefix tells that a name is not a destination where a prefix is required.
var errNoPrefix = errors.New("the destination has no prefix")

// temporaries holds the names that a client has given to its own temporary destinations.
type temporaries struct {
	byName map[string]message.Destination // for the reader alone

	mutex sync.Mutex
	names map[message.Destination]string
}

// parseDestination reads a destination header. Unless strict, a name with no prefix is a queue.
// The client's temporary destinations are made on first mention.
func (s *session) parseDestination(text string, strict bool) (message.Destination, error) {
	// ActiveMQ drops options such as ?consumer.exclusive=true, which only the Java client acts on.
	text, _, _ = strings.Cut(text, "?")
	var kind message.DestinationKind
	var names []string
	for name := range strings.SplitSeq(strings.TrimRight(text, ", "), ",") {
		part, err := s.parsePart(strings.TrimSpace(name), strict)
		switch {
		case err != nil:
			return message.Destination{}, err
		case part.Name == "":
			return message.Destination{}, fmt.Errorf("the destination %.100q has an empty name", text)
		case kind == 0 || kind == part.Kind:
			kind, names = part.Kind, append(names, part.Name)
		default:
			names = append(names, part.String())
		}
	}
	// The broker keeps the name, which must not hold on to the rest of the header.
	return message.Destination{Kind: kind, Name: strings.Clone(strings.Join(names, ","))}, nil
}

func (s *session) parsePart(text string, strict bool) (message.Destination, error) {
	for kind := message.Queue; kind <= message.TempTopic; kind++ {
		if name, ok := strings.CutPrefix(text, prefixes[kind]); ok {
			return message.Destination{Kind: kind, Name: strings.TrimSpace(name)}, nil
		}
	}
	switch {
	case strings.HasPrefix(text, "/temp-queue/"):
		return s.ownTemporary(text, message.TempQueue)
	case strings.HasPrefix(text, "/temp-topic/"):
		return s.ownTemporary(text, message.TempTopic)
	case strict:
		return message.Destination{}, errNoPrefix
	}
	return message.NewQueue(text), nil
}

func (s *session) ownTemporary(name string, kind message.DestinationKind) (message.Destination, error) {
	t := &s.temporary
	if d, ok := t.byName[name]; ok {
		return d, nil
	}
	if len(name) > maxOwnName {
		return message.Destination{}, errOwnName
	}
	name = strings.Clone(name) // and not the whole header
	d := message.Destination{Kind: kind, Name: s.id + ":" + strconv.FormatInt(s.nextNumber(), 10)}
	if err := s.broker.AddDestination(d); err != nil {
		return d, err
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.byName == nil {
		t.byName, t.names = map[string]message.Destination{}, map[message.Destination]string{}
	}
	t.byName[name], t.names[d] = d, name
	return d, nil
}

// ownName returns the client's name for d, or "" if d is not one of its temporary destinations.
func (t *temporaries) ownName(d message.Destination) string {
	if !d.IsTemporary() {
		return ""
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.names[d]
}

// appendDestination appends a header that parseDestination would read as d.
func (e *encoder) appendDestination(dst []byte, header string, d message.Destination) []byte {
	dst = append(append(dst, header...), ':')
	if !d.IsComposite() {
		return append(e.appendPart(dst, d), '\n')
	}
	for i, part := range d.Parts() {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = e.appendPart(dst, part)
	}
	return append(dst, '\n')
}

func (e *encoder) appendPart(dst []byte, d message.Destination) []byte {
	if name := e.temporary.ownName(d); name != "" {
		return stomp.AppendValue(dst, e.version, name)
	}
	return stomp.AppendValue(append(dst, prefixes[d.Kind]...), e.version, d.Name)
}

// maxCachedDestinations bounds a destinationCache, which starts afresh when it is full.
const maxCachedDestinations = 256

// destinationCache spares a producer the parsing of names that it uses again and again.
type destinationCache map[string]message.Destination

func (s *session) cachedDestination(cache *destinationCache, text []byte, strict bool) (message.Destination, error) {
	if d, ok := (*cache)[string(text)]; ok {
		return d, nil
	}
	name := string(text)
	d, err := s.parseDestination(name, strict)
	if err != nil || len(name) > maxOwnName {
		return d, err
	}
	if *cache == nil || len(*cache) == maxCachedDestinations {
		*cache = destinationCache{}
	}
	(*cache)[name] = d
	return d, nil
}
