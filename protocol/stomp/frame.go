// Package stomp reads and writes STOMP 1.0, 1.1 and 1.2 frames as ActiveMQ does, for either end of
// a connection, without allocating.
//
//	COMMAND \n  name:value \n ...  \n  body \0
//
// ActiveMQ departs from the specification, and so does this package: values are unescaped in every
// version and frame, an undefined escape is kept as it is, and names are never unescaped.
package stomp

import "bytes"

// Version is a version of the protocol. The zero value, 1.0, holds until another is agreed.
type Version uint8

// The versions, in rising order.
const (
	V10 Version = iota
	V11
	V12
)

func (v Version) String() string { return [...]string{"1.0", "1.1", "1.2"}[v] }

// The commands of the protocol.
const (
	Connect     = "CONNECT"
	Stomp       = "STOMP"
	Send        = "SEND"
	Subscribe   = "SUBSCRIBE"
	Unsubscribe = "UNSUBSCRIBE"
	Ack         = "ACK"
	Nack        = "NACK"
	Begin       = "BEGIN"
	Commit      = "COMMIT"
	Abort       = "ABORT"
	Disconnect  = "DISCONNECT"
	Connected   = "CONNECTED"
	Message     = "MESSAGE"
	Receipt     = "RECEIPT"
	Error       = "ERROR"
)

// commands lists the frequent ones first.
var commands = [...]string{Send, Message, Ack, Receipt, Nack, Begin, Commit, Abort,
	Subscribe, Unsubscribe, Connect, Stomp, Connected, Disconnect, Error}

// Frame is a view of a Reader's buffer. It and all slices from it are valid until the next frame is read.
type Frame struct {
	// Command is one of the constants above.
	Command string
	Body    []byte
	// Sized tells that a content-length header gave the length of the body.
	Sized bool
	// Owned tells that Body is in memory of its own, which the caller may keep.
	Owned bool

	version Version
	head    []byte
	headers []header
}

// header holds offsets into the frame, which survive a move of the buffer.
type header struct {
	name, nameEnd, value, valueEnd int32
	decoded                        bool
}

// Len returns the number of header lines, repeated names included.
func (f *Frame) Len() int { return len(f.headers) }

// Name returns the name in header line i.
func (f *Frame) Name(i int) []byte {
	h := &f.headers[i]
	return f.head[h.name:h.nameEnd]
}

// Value returns the unescaped value in header line i; it is never nil.
func (f *Frame) Value(i int) []byte {
	h := &f.headers[i]
	if !h.decoded {
		f.decode(h)
	}
	return f.head[h.value:h.valueEnd]
}

// Get returns the value of the first header with that name, or nil if there is none.
func (f *Frame) Get(name string) []byte {
	for i := range f.headers {
		if string(f.Name(i)) == name {
			return f.Value(i)
		}
	}
	return nil
}

// decode unescapes a value in place. It runs on first use, as a client reads few of a message's headers.
func (f *Frame) decode(h *header) {
	value := unescape(f.head[h.value:h.valueEnd], f.version)
	if f.version == V10 {
		for len(value) > 0 && value[0] <= ' ' {
			value = value[1:]
			h.value++
		}
		value = trimRight(value)
	}
	h.valueEnd, h.decoded = h.value+int32(len(value)), true
}

// trimRight drops trailing spaces and control characters, as Java's String.trim does.
func trimRight(text []byte) []byte {
	for len(text) > 0 && text[len(text)-1] <= ' ' {
		text = text[:len(text)-1]
	}
	return text
}

func unescape(value []byte, version Version) []byte {
	kept := bytes.IndexByte(value, '\\')
	if kept < 0 {
		return value
	}
	for i := kept; i < len(value); i++ {
		c := value[i]
		if c == '\\' && i+1 < len(value) {
			switch next := value[i+1]; {
			case next == 'c':
				c, i = ':', i+1
			case next == 'n':
				c, i = '\n', i+1
			case next == 'r' && version == V12:
				c, i = '\r', i+1
			case next == '\\':
				i++
			}
		}
		value[kept] = c
		kept++
	}
	return value[:kept]
}
