// Package inbuf buffers the input of a connection for a frame parser.
//
// It differs from bufio in two ways. The buffer follows the traffic, so that thousands of idle
// connections hold little memory while a busy one reads in large pieces. And memory is taken only
// as bytes arrive, whatever length a peer has announced.
package inbuf

import (
	"io"
	"sync"
)

const (
	idleSize = 2 << 10
	busySize = 64 << 10
	// trustedSize is the most that Take allocates before any of it has arrived.
	trustedSize = 256 << 10
)

var busyBuffers = sync.Pool{New: func() any { return new([busySize]byte) }}

// Reader is a window on a stream. It is not safe for concurrent use.
type Reader struct {
	// Claim, if set, is told how much memory a large frame will hold, before that is taken. It gets 0
	// at the first read after such a frame. It may block, and its error ends the stream.
	Claim   func(size int) error
	claimed int

	source     io.Reader
	buffer     []byte
	start, end int
	// busy tells that the last read filled the buffer, so more is probably waiting.
	busy bool
	idle [idleSize]byte
}

// New returns a Reader of source.
func New(source io.Reader) *Reader {
	r := &Reader{source: source}
	r.buffer = r.idle[:]
	return r
}

// Bytes returns what has been read and not yet discarded. The caller may change it in place.
// It is valid until the next Fill or Peek.
func (r *Reader) Bytes() []byte { return r.buffer[r.start:r.end] }

// Discard drops the first n of Bytes. They stay valid until the next Fill or Peek.
func (r *Reader) Discard(n int) { r.start += n }

// Fill adds to Bytes with one read of the source. The buffer grows without bound, so the caller
// checks its limits first.
func (r *Reader) Fill() error {
	if err := r.makeRoom(); err != nil {
		return err
	}
	// Little of the next frame is read, so that a large buffer is given up with its own.
	room := r.buffer[r.end:min(len(r.buffer), r.end+busySize)]
	n, err := io.ReadAtLeast(r.source, room, 1)
	r.end += n
	r.busy = n == len(room)
	return err
}

// claim accounts for memory of the given size, unless that is no more than any connection may have.
func (r *Reader) claim(size int) error {
	if size <= busySize {
		size = 0
	}
	if r.Claim == nil || size == r.claimed {
		return nil
	}
	r.claimed = size
	return r.Claim(size)
}

// makeRoom leaves free space at the end of a buffer whose size suits the traffic.
func (r *Reader) makeRoom() error {
	held := r.end - r.start
	switch {
	case held < idleSize/2 && !r.busy:
		r.moveTo(r.idle[:])
	case held < busySize && len(r.buffer) == busySize:
		r.moveTo(r.buffer)
	case held < busySize:
		r.moveTo(busyBuffers.Get().(*[busySize]byte)[:])
	case r.end == len(r.buffer):
		if err := r.claim(2 * held); err != nil {
			return err
		}
		r.moveTo(make([]byte, 2*held))
	}
	return r.claim(len(r.buffer))
}

func (r *Reader) moveTo(buffer []byte) {
	old := r.buffer
	if len(buffer) == len(old) && r.start == 0 {
		return
	}
	r.start, r.end, r.buffer = 0, copy(buffer, old[r.start:r.end]), buffer
	if len(old) == busySize && len(buffer) != busySize {
		busyBuffers.Put((*[busySize]byte)(old))
	}
}

// Peek waits for n bytes and returns them without discarding them.
func (r *Reader) Peek(n int) ([]byte, error) {
	for r.end-r.start < n {
		if err := r.Fill(); err != nil {
			return nil, err
		}
	}
	return r.Bytes()[:n], nil
}

// Take consumes n bytes and returns them in memory that the caller owns. What is not yet buffered
// is read straight into that memory, and earlier results of Bytes stay valid. This suits large
// frames; for small ones Peek needs fewer reads.
func (r *Reader) Take(n int) ([]byte, error) {
	held := min(n, r.end-r.start)
	data, err := r.allocate(min(n, held+trustedSize))
	if err != nil {
		return nil, err
	}
	r.start += copy(data, r.Bytes())
	if held < n {
		// A small read next leaves most of a following large frame to be read in place too.
		r.busy = false
	}
	for held < n {
		if held == len(data) {
			grown, err := r.allocate(min(n, 4*held))
			if err != nil {
				return nil, err
			}
			copy(grown, data)
			data = grown
		}
		if _, err := io.ReadFull(r.source, data[held:]); err != nil {
			return nil, err
		}
		held = len(data)
	}
	return data, nil
}

func (r *Reader) allocate(size int) ([]byte, error) {
	if size > busySize {
		if err := r.claim(size + len(r.buffer)); err != nil {
			return nil, err
		}
	}
	return make([]byte, size), nil
}
