package openwire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"baton/internal/inbuf"
	"baton/protocol/message"
)

const sizePrefix = 4

// The length of a tight frame's flags is one byte if below shortFlags, or else a marker and one or two bytes.
const (
	shortFlags    = 64
	oneByteLength = 0xc0
	twoByteLength = 0x80
)

// beginFrame starts a frame at the end of dst. The caller writes the fields and calls endFrame.
func (c *coder) beginFrame(dst []byte, code byte) {
	c.data, c.flags, c.flag = append(dst, 0, 0, 0, 0, code), c.flags[:0], 0
}

// endFrame completes the frame that began at start, and returns all that has been written.
func (c *coder) endFrame(start int) []byte {
	data := c.data
	c.data = nil
	if c.tight {
		var room [32]byte
		flags := room[:0]
		switch size := len(c.flags); {
		case size < shortFlags:
			flags = append(flags, byte(size))
		case size <= math.MaxUint8:
			flags = append(flags, oneByteLength, byte(size))
		default:
			flags = binary.BigEndian.AppendUint16(append(flags, twoByteLength), uint16(size))
		}
		data = slices.Insert(data, start+sizePrefix+1, append(flags, c.flags...)...)
	}
	binary.BigEndian.PutUint32(data[start:], uint32(len(data)-start-sizePrefix))
	return data
}

// openFrame starts to read a frame that has lost its size prefix, and returns its type.
func (c *coder) openFrame(frame []byte) byte {
	c.data, c.offset, c.flag, c.depth, c.err = frame, 0, 0, 0, nil
	if c.cache != nil {
		c.cache.recalled = 0
	}
	code := c.take(1)[0]
	if c.tight && code != typeNull {
		size := int(c.take(1)[0])
		switch size {
		case oneByteLength:
			size = int(c.take(1)[0])
		case twoByteLength:
			size = c.short(0)
		}
		c.flags = c.span(size)
	}
	return code
}

// closeFrame lets go of the frame, and reports whether it was well formed.
func (c *coder) closeFrame(code byte) error {
	if left := len(c.data) - c.offset; left > 0 {
		c.fail(fmt.Errorf("%d bytes are left over", left))
	}
	c.data, c.flags = nil, nil
	if c.err != nil {
		return fmt.Errorf("%w of type %d: %w", ErrMalformed, code, c.err)
	}
	return nil
}

// ErrMalformed is wrapped by every error that is about the bytes, rather than about reading them.
var ErrMalformed = errors.New("malformed OpenWire frame")

func (c *coder) setFormat(format Format) {
	c.version, c.tight, c.stackTraces = format.Version, format.Tight, format.StackTraces
	c.cache = newCache(format.CacheSize)
}

// Encoder writes the frames for one direction of a connection. Every frame that it makes must be
// sent, and in order, because later ones refer to earlier ones. It is not safe for concurrent use.
type Encoder struct{ coder coder }

// NewEncoder returns an Encoder for an agreed format. The zero Format is the one for a greeting.
func NewEncoder(format Format) *Encoder {
	e := new(Encoder)
	e.coder.setFormat(format)
	return e
}

// Append appends the frame for a command, which it does not change or keep.
func (e *Encoder) Append(dst []byte, command Command) []byte {
	e.coder.beginFrame(dst, command.code())
	command.fields(&e.coder)
	return e.coder.endFrame(len(dst))
}

const (
	// maxGreeting is far above the few hundred bytes that a WireFormatInfo takes.
	maxGreeting = 8 << 10
	// largeFrame is the size from which a frame is read into memory of its own, which its body then shares.
	largeFrame = 16 << 10
	// connectionNames is the size of a connection's table of names, a power of two.
	connectionNames = 32
)

// Decoder reads the frames for one direction of a connection. It is not safe for concurrent use.
type Decoder struct {
	// MaxFrameSize is the largest frame that Read accepts; 0 is no limit. It starts as the format's.
	MaxFrameSize int64

	source *inbuf.Reader
	coder  coder
	// Borrow fills these again and again.
	message Message
	ack     MessageAck
}

// NewDecoder returns a Decoder for an agreed format.
func NewDecoder(source *inbuf.Reader, format Format) *Decoder {
	d := &Decoder{MaxFrameSize: format.MaxFrameSize, source: source}
	d.coder.reading, d.coder.names = true, make([]string, connectionNames)
	d.coder.setFormat(format)
	return d
}

// Greet exchanges greetings, as either end of a connection, and returns the format agreed on.
func Greet(source *inbuf.Reader, peer io.Writer, wanted Format) (Format, error) {
	if _, err := peer.Write(NewEncoder(Format{}).Append(nil, wanted.Info())); err != nil {
		return Format{}, err
	}
	command, err := NewDecoder(source, Format{MaxFrameSize: maxGreeting}).Read()
	if err != nil {
		return Format{}, err
	}
	info, ok := command.(*WireFormatInfo)
	if !ok {
		return Format{}, fmt.Errorf("%w: the first one is not a WireFormatInfo", ErrMalformed)
	}
	return wanted.Negotiate(info)
}

// Read returns the next command, which is the caller's to keep. After an error the connection is
// of no further use.
func (d *Decoder) Read() (Command, error) { return d.read(d.coder.readCommand) }

// Borrow is Read, but a Message or MessageAck is valid only until the next call. What it points to,
// such as its message.Message, is still the caller's to keep.
func (d *Decoder) Borrow() (Command, error) {
	d.message.Message = nil // an idle connection must not keep a large body alive
	return d.read(d.reuse)
}

func (d *Decoder) reuse(code byte) Command {
	switch {
	case isMessage(code):
		d.message = Message{Message: &message.Message{Kind: message.BodyKind(code)}}
		return d.coder.readFields(&d.message)
	case code == typeMessageAck:
		d.ack = MessageAck{}
		return d.coder.readFields(&d.ack)
	}
	return d.coder.readCommand(code)
}

func (d *Decoder) read(readCommand func(code byte) Command) (Command, error) {
	for {
		frame, err := d.readFrame()
		if err != nil {
			return nil, err
		}
		var command Command
		code := d.coder.openFrame(frame)
		if code != typeNull {
			command = readCommand(code)
		}
		if err := d.coder.closeFrame(code); err != nil {
			return nil, err
		}
		if command != nil {
			return command, nil
		}
	}
}

func (d *Decoder) readFrame() ([]byte, error) {
	prefix, err := d.source.Peek(sizePrefix)
	if err != nil {
		return nil, err
	}
	size := int(int32(binary.BigEndian.Uint32(prefix)))
	if limit := lower(d.MaxFrameSize, math.MaxInt32); size <= 0 || int64(size) > limit {
		return nil, fmt.Errorf("%w: its size is %d, and the limit is %d", ErrMalformed, size, limit)
	}
	d.source.Discard(sizePrefix)
	if d.coder.borrowed = size < largeFrame; !d.coder.borrowed {
		return d.source.Take(size)
	}
	frame, err := d.source.Peek(size)
	d.source.Discard(len(frame))
	return frame, err
}
