package spill

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/big"
	"slices"
	"sync"

	"baton/persistence"
	"baton/protocol/message"
	"baton/protocol/openwire"
)

// Position is a message's place in a backlog that mixes stored and unstored messages. A stored
// message is at its Seq with Offset 0; the unstored ones that arrive after it count up from 1.
type Position struct {
	Seq    persistence.Seq
	Offset uint64
}

// Before reports whether p comes before other.
func (p Position) Before(other Position) bool {
	return p.Seq < other.Seq || p.Seq == other.Seq && p.Offset < other.Offset
}

// Compare orders positions for sorting and searching.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Seq, other.Seq), cmp.Compare(p.Offset, other.Offset))
}

// Next returns the position right after p.
func (p Position) Next() Position { return Position{p.Seq, p.Offset + 1} }

// A block is a run of records: Seq, Offset and length as three uint64, then the stored form of a
// message. It stays in memory until it is written.
type block struct {
	last    Position
	records int
	live    int
	removed big.Int // a bit per record
	size    int
	data    []byte
	// large stands in for data in the block of a large message, which is encoded only to be written:
	// it may be spilling from many backlogs at once.
	large  *message.Message
	sealed bool

	extent   extent
	checksum uint32
}

const (
	recordHeader = 24
	writeTurn    = 1 << 20
)

// Item is a message read from a Log.
type Item struct {
	Position Position
	Message  *message.Message

	block  *block
	record int
}

// Log holds the spilled messages of one backlog in order. Its methods are safe for concurrent use,
// but only one goroutine at a time may call Write. Only Write and Read wait for the disk.
type Log struct {
	space *Space

	mu        sync.Mutex
	blocks    []*block
	dead      int // blocks that have no live record
	unwritten []*block
}

// NewLog returns an empty log.
func (s *Space) NewLog() *Log { return &Log{space: s} }

// Append adds a message behind all others, and reports whether a block is ready for Write.
func (l *Log) Append(p Position, m *message.Message) (ready bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var b *block
	if n := len(l.unwritten); n > 0 && !l.unwritten[n-1].sealed {
		b = l.unwritten[n-1]
		if ready = b.size+m.Size() > slotSize; ready {
			b.sealed = true
		}
	}
	if size := m.Size(); size > slotSize {
		b = &block{last: p, records: 1, live: 1, size: size, large: m, sealed: true}
		l.blocks, l.unwritten = append(l.blocks, b), append(l.unwritten, b)
		l.space.memory.Add(int64(size))
		return true
	}
	if b == nil || b.sealed {
		b = &block{}
		if ready {
			b.data = make([]byte, 0, slotSize)
		}
		l.blocks, l.unwritten = append(l.blocks, b), append(l.unwritten, b)
	}
	b.data = appendRecord(b.data, p, m)
	l.space.memory.Add(int64(len(b.data) - b.size))
	b.last, b.size = p, len(b.data)
	b.records++
	b.live++
	b.sealed = b.size >= slotSize
	return ready || b.sealed
}

func appendRecord(data []byte, p Position, m *message.Message) []byte {
	start := len(data)
	data = binary.BigEndian.AppendUint64(data, uint64(p.Seq))
	data = binary.BigEndian.AppendUint64(data, p.Offset)
	data = openwire.AppendMessage(binary.BigEndian.AppendUint64(data, 0), m)
	binary.BigEndian.PutUint64(data[start+16:], uint64(len(data)-start-recordHeader))
	return data
}

// Write moves the full blocks from memory to disk, and with all set the last one too.
// After an error they stay in memory. It stops after writeTurn bytes and reports that there may be
// more, as a fast producer could otherwise keep it from ever returning.
func (l *Log) Write(all bool) (more bool, err error) {
	for written := 0; written < writeTurn; {
		b, view := l.nextToWrite(all)
		if b == nil {
			return false, nil
		}
		if err := l.space.writeBlock(&view); err != nil {
			return false, err
		}
		written += view.size
		l.mu.Lock()
		l.dropData(b)
		b.extent, b.checksum, b.size = view.extent, view.checksum, view.size
		if b.live == 0 {
			l.free(b)
		}
		l.mu.Unlock()
	}
	return true, nil
}

// writeBlock puts a copy of a block on disk, and notes in it where.
func (s *Space) writeBlock(b *block) (err error) {
	data := b.data
	if b.large != nil {
		s.encodeMu.Lock()
		defer s.encodeMu.Unlock()
		data = appendRecord(nil, b.last, b.large)
	}
	b.size, b.checksum = len(data), crc32.ChecksumIEEE(data)
	b.extent, err = s.write(data)
	return err
}

// nextToWrite returns a block, and a copy of it to use unlocked.
func (l *Log) nextToWrite(all bool) (*block, block) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.unwritten) > 0 && !l.unwritten[0].inMemory() {
		l.unwritten = l.unwritten[1:]
	}
	if len(l.unwritten) == 0 || !all && !l.unwritten[0].sealed {
		return nil, block{}
	}
	b := l.unwritten[0]
	b.sealed = true
	return b, *b
}

func (b *block) inMemory() bool { return b.data != nil || b.large != nil }

func (l *Log) dropData(b *block) {
	if b.inMemory() {
		l.space.memory.Add(-int64(b.size))
	}
	b.data, b.large = nil, nil
}

func (l *Log) free(b *block) {
	l.dropData(b)
	l.space.release(b.extent)
	b.live, b.sealed, b.extent = 0, true, extent{}
}

// Read returns messages from a position on, up to the limit, and reports whether none follow them.
func (l *Log) Read(from Position, limit persistence.Limit) (items []Item, end bool, err error) {
	for bytes := 0; len(items) < limit.Messages && bytes < limit.Bytes; {
		b, view := l.blockAt(from)
		if b == nil {
			return items, true, nil
		}
		if view.large != nil {
			items, bytes, from = append(items, Item{view.last, view.large, b, 0}), bytes+view.size, view.last.Next()
			continue
		}
		data, err := l.load(b, &view)
		if err != nil {
			return nil, false, err
		}
		for record := 0; len(data) > 0 && len(items) < limit.Messages; record++ {
			p := Position{persistence.Seq(binary.BigEndian.Uint64(data)), binary.BigEndian.Uint64(data[8:])}
			stored := data[recordHeader:][:binary.BigEndian.Uint64(data[16:])]
			data = data[recordHeader+len(stored):]
			if p.Before(from) || view.removed.Bit(record) == 1 {
				continue
			}
			m, err := openwire.ParseMessage(stored)
			if err != nil {
				return nil, false, fmt.Errorf("a spilled message is unreadable: %w", err)
			}
			items = append(items, Item{p, m, b, record})
			bytes += len(stored)
		}
		from = view.last.Next()
	}
	return items, false, nil
}

// blockAt returns the first live block that reaches a position, and a copy of it to read unlocked.
func (l *Log) blockAt(p Position) (*block, block) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i, _ := slices.BinarySearchFunc(l.blocks, p, func(b *block, p Position) int { return b.last.Compare(p) })
	for _, b := range l.blocks[i:] {
		if b.live > 0 {
			view := *b
			view.removed = *new(big.Int).Set(&b.removed)
			return b, view
		}
	}
	return nil, block{}
}

// load returns a block's records, or none if all were removed meanwhile and its slots reused.
func (l *Log) load(b, view *block) ([]byte, error) {
	if view.data != nil {
		return view.data, nil
	}
	data := make([]byte, view.size)
	err := view.extent.transfer(view.extent.file.ReadAt, data)
	l.mu.Lock()
	gone := b.live == 0
	l.mu.Unlock()
	switch {
	case gone:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("cannot read spilled messages in %s: %w", l.space.directory, err)
	case crc32.ChecksumIEEE(data) != view.checksum:
		return nil, fmt.Errorf("spilled messages in %s are damaged", l.space.directory)
	}
	return data, nil
}

// Remove takes out an item that Read returned. It is called at most once for a message.
func (l *Log) Remove(item Item) {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := item.block
	b.removed.SetBit(&b.removed, item.record, 1)
	if b.live--; b.live != 0 {
		return
	}
	l.free(b)
	if l.dead++; l.dead > len(l.blocks)/2 {
		l.blocks = slices.DeleteFunc(l.blocks, func(b *block) bool { return b.live == 0 })
		l.dead = 0
	}
}

// Clear removes all messages. No item read before may be passed to Remove.
func (l *Log) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, b := range l.blocks {
		l.free(b)
	}
	l.blocks, l.unwritten, l.dead = nil, nil, 0
}
