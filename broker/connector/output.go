package connector

import (
	"net"
	"sync"
)

const (
	// writeSize is the amount of output at which a write starts even though more is waiting.
	writeSize = 256 << 10
	// sharedSize is the size from which a body is written from where it lies instead of being copied.
	sharedSize = 8 << 10
)

// Buffer collects frames for one write. Connections borrow one only while they write.
type Buffer struct {
	// Bytes is where an Encoder appends.
	Bytes []byte

	mayShare   bool
	shared     []sharedBody
	sharedSize int
	pieces     net.Buffers
}

// sharedBody belongs in the output after the first offset of Bytes.
type sharedBody struct {
	offset int
	body   []byte
}

var buffers = sync.Pool{New: func() any { return new(Buffer) }}

// AppendBody adds data that will not change, such as a message's body. A large one is not copied,
// and so does not show in Bytes.
func (b *Buffer) AppendBody(body []byte) {
	if len(body) < sharedSize || !b.mayShare {
		b.Bytes = append(b.Bytes, body...)
		return
	}
	b.shared = append(b.shared, sharedBody{len(b.Bytes), body})
	b.sharedSize += len(body)
}

func (b *Buffer) len() int { return len(b.Bytes) + b.sharedSize }

// writeTo writes what the buffer holds and empties it.
func (b *Buffer) writeTo(stream net.Conn) (err error) {
	switch {
	case len(b.shared) > 0:
		err = b.writePieces(stream)
	case len(b.Bytes) > 0:
		_, err = stream.Write(b.Bytes)
	}
	if b.Bytes = b.Bytes[:0]; cap(b.Bytes) > 4*writeSize {
		b.Bytes = nil
	}
	return err
}

func (b *Buffer) writePieces(stream net.Conn) error {
	pieces, start := b.pieces, 0
	for _, shared := range b.shared {
		pieces = append(pieces, b.Bytes[start:shared.offset], shared.body)
		start = shared.offset
	}
	pieces = append(pieces, b.Bytes[start:])
	b.pieces = pieces
	_, err := b.pieces.WriteTo(stream)
	clear(pieces)
	clear(b.shared)
	b.pieces, b.shared, b.sharedSize = pieces[:0], b.shared[:0], 0
	return err
}
