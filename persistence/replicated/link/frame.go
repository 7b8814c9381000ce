// Package link is the connection between a replicated master and one slave: a handshake in which
// each proves that it knows the group's secret, then frames.
//
//	frame = byte kind | uint32 length | payload
//	chunk = uint32 file | uint32 offset | journal bytes     the payload of Stage and Append
//	mark  = uint64 bytes | int64 stamp                      the payload of Mark and Ack
//
// Integers are big-endian. The other payloads are JSON.
package link

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"baton/persistence/kahadb/journal"
)

// Kind says what a frame is.
type Kind byte

// The kinds, in the order in which they first occur.
const (
	// Welcome, from the master, says which group and epoch it leads.
	Welcome Kind = iota + 1
	// Hello, from the slave, says who it is and what it holds.
	Hello
	// Stage carries bytes that the slave puts aside.
	Stage
	// Install makes the slave change its files to those that it lists, in one step.
	Install
	// Append carries bytes for the end of the journal.
	Append
	// Mark follows all that the master had written at some instant.
	Mark
	// Ack returns a mark once all before it is on the slave's disk.
	Ack
)

const (
	headerSize      = 5
	chunkHeaderSize = 8
	markSize        = 16
	maxChunk        = 256 << 10
	// maxDocument leaves room to list over 300,000 journal files.
	maxDocument = 16 << 20
)

// ErrProtocol is wrapped by the error for a frame that is malformed or out of place.
var ErrProtocol = errors.New("replication protocol error")

// Progress is an instant in a master's term.
type Progress struct {
	Bytes int64         // written to the journal in this term
	Stamp time.Duration // on the master's clock, which only the master reads
}

// Frame is a received frame. Its fields are set as its kind requires.
type Frame struct {
	Kind     Kind
	At       journal.Position
	Progress Progress
	// Data holds journal bytes or JSON, until the next Read.
	Data []byte
}

// Decode parses the JSON of a frame that must be of the kind.
func (f Frame) Decode(kind Kind, document any) error {
	if f.Kind != kind {
		return fmt.Errorf("%w: frame of kind %d in place of %d", ErrProtocol, f.Kind, kind)
	}
	if err := json.Unmarshal(f.Data, document); err != nil {
		return fmt.Errorf("%w: %w", ErrProtocol, err)
	}
	return nil
}

// Conn is an authenticated link. One goroutine may read while another sends.
type Conn struct {
	conn    net.Conn
	in      *bufio.Reader
	payload []byte
	out     []byte
}

func newConn(conn net.Conn) *Conn { return &Conn{conn: conn, in: bufio.NewReaderSize(conn, 64<<10)} }

// Read returns the next frame, waiting for as long as patience, or for ever if that is 0.
func (c *Conn) Read(patience time.Duration) (Frame, error) {
	var deadline time.Time
	if patience > 0 {
		deadline = time.Now().Add(patience)
	}
	if err := c.conn.SetReadDeadline(deadline); err != nil {
		return Frame{}, err
	}
	return c.parse()
}

// Expect reads a frame of the kind and parses its JSON.
func (c *Conn) Expect(kind Kind, document any, patience time.Duration) error {
	frame, err := c.Read(patience)
	if err != nil {
		return err
	}
	return frame.Decode(kind, document)
}

// Buffered reports whether more has arrived already.
func (c *Conn) Buffered() bool { return c.in.Buffered() > 0 }

func (c *Conn) parse() (Frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(c.in, header[:]); err != nil {
		return Frame{}, err
	}
	frame, length := Frame{Kind: Kind(header[0])}, binary.BigEndian.Uint32(header[1:])
	if !frame.Kind.allows(length) {
		return Frame{}, fmt.Errorf("%w: frame of kind %d and %d bytes", ErrProtocol, frame.Kind, length)
	}
	// The spare room is for the end mark that a journal.Appender adds.
	c.payload = slices.Grow(c.payload[:0], int(length)+len(journal.EndMark))[:length]
	if _, err := io.ReadFull(c.in, c.payload); err != nil {
		return Frame{}, err
	}
	switch payload := c.payload; frame.Kind {
	case Stage, Append:
		frame.At = journal.Position{File: binary.BigEndian.Uint32(payload), Offset: binary.BigEndian.Uint32(payload[4:])}
		frame.Data = payload[chunkHeaderSize:]
		if frame.At.File > journal.MaxFileLength || int64(frame.At.Offset)+int64(len(frame.Data)) > journal.MaxFileLength {
			return Frame{}, fmt.Errorf("%w: bytes at %s", ErrProtocol, frame.At)
		}
	case Mark, Ack:
		frame.Progress = Progress{int64(binary.BigEndian.Uint64(payload)), time.Duration(binary.BigEndian.Uint64(payload[8:]))}
	default:
		frame.Data = payload
	}
	return frame, nil
}

func (k Kind) allows(length uint32) bool {
	switch k {
	case Welcome, Hello, Install:
		return length <= maxDocument
	case Stage, Append:
		return length >= chunkHeaderSize && length <= chunkHeaderSize+maxChunk
	case Mark, Ack:
		return length == markSize
	}
	return false
}

// SendDocument sends a frame of JSON, and all that was queued before it.
func (c *Conn) SendDocument(kind Kind, document any) error {
	payload, err := json.Marshal(document)
	if err != nil {
		return err
	}
	c.begin(kind, len(payload))
	c.out = append(c.out, payload...)
	return c.flush()
}

// SendProgress sends a Mark or an Ack, and all that was queued before it.
func (c *Conn) SendProgress(kind Kind, progress Progress) error {
	c.begin(kind, markSize)
	c.out = binary.BigEndian.AppendUint64(c.out, uint64(progress.Bytes))
	c.out = binary.BigEndian.AppendUint64(c.out, uint64(progress.Stamp))
	return c.flush()
}

// QueueBytes queues the file's bytes from a position up to end, as one or more Stage or Append
// frames. It sends only when much is queued, so that a batch and its mark take one write.
func (c *Conn) QueueBytes(kind Kind, file io.ReaderAt, from journal.Position, end uint32) error {
	for {
		size := int(min(end-from.Offset, maxChunk))
		c.begin(kind, chunkHeaderSize+size)
		c.out = binary.BigEndian.AppendUint32(c.out, from.File)
		c.out = binary.BigEndian.AppendUint32(c.out, from.Offset)
		start := len(c.out)
		c.out = slices.Grow(c.out, size)[:start+size]
		if read, err := file.ReadAt(c.out[start:], int64(from.Offset)); read < size {
			return fmt.Errorf("reading %s: %w", from, err)
		}
		if len(c.out) >= maxChunk {
			if err := c.flush(); err != nil {
				return err
			}
		}
		if from.Offset += uint32(size); from.Offset == end {
			return nil
		}
	}
}

func (c *Conn) begin(kind Kind, length int) {
	c.out = binary.BigEndian.AppendUint32(append(c.out, byte(kind)), uint32(length))
}

// writeTimeout gives up on a peer that takes nothing. The master stops waiting for it much sooner.
const writeTimeout = time.Minute

func (c *Conn) flush() error {
	if err := c.conn.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return err
	}
	_, err := c.conn.Write(c.out)
	c.out = c.out[:0]
	return err
}
