package kahadb

import (
	"errors"
	"hash/crc32"
	"sync"

	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/seqset"
	"baton/protocol/message"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// entry locates a record in its file. The sum lets a read verify one record without its whole
// batch, and covers the Seq too, so a wrong entry is caught as surely as a flipped bit.
type entry struct{ offset, size, sum uint32 }

func recordSum(seq uint64, record []byte) uint32 {
	return crc32.Update(uint32(seq), castagnoli, record)
}

func newEntry(op *operation) entry {
	var seq uint64
	if op.changes(journal.Add) {
		seq = uint64(op.seq)
	}
	return entry{op.at.Offset, uint32(len(op.record)), recordSum(seq, op.record)}
}

// summary is what clean-up needs to know of a file.
type summary struct {
	file     uint32
	header   journal.Header
	length   int64
	adds     int64
	addBytes int64
	// removes has the bytes of the file's removes, by the file that holds their adds.
	removes map[uint32]int64
	// governs is the first file with a record that a drop, unsubscribe or rollback here cancels, or 0.
	governs uint32
}

// table is where the adds of one file are. It is a function of that file alone.
type table struct {
	summary
	// mutex is held by the writer while it extends the table, and by those who read extents.
	mutex   sync.Mutex
	extents map[message.Destination]*extent
}

// extent is the adds of one destination in one file.
type extent struct {
	entries []entry
	last    uint32 // the ordinal of the last
	// present holds their Seqs in a compacted file. Elsewhere the ordinals are 1, 2, 3 and so on.
	present *seqset.Set
}

func newTable(file uint32, header journal.Header) *table {
	return &table{
		summary: summary{file: file, header: header, removes: map[uint32]int64{}},
		extents: map[message.Destination]*extent{},
	}
}

var errOrdinal = errors.New("an add is out of order")

// observe takes in the next operation of the file, and sets its seq if it is an add.
func (t *table) observe(op *operation) error {
	switch {
	case op.changes(journal.Add):
		return t.add(op)
	case op.changes(journal.Remove) && op.seq != 0:
		t.removes[fileOf(op.seq)] += int64(len(op.record))
	case op.governs != 0 && (t.governs == 0 || op.governs < t.governs):
		t.governs = op.governs
	}
	return nil
}

func (t *table) add(op *operation) error {
	e := t.extents[op.Destination]
	if e == nil {
		if e = new(extent); t.header.Purged != 0 {
			e.present = new(seqset.Set)
		}
		t.extents[op.Destination] = e
	}
	switch {
	case e.present == nil:
		e.last++
	case op.ordinal > e.last:
		e.last = op.ordinal
		e.present.Append(uint64(makeSeq(t.file, e.last)))
	default:
		return &malformedError{op.at, errOrdinal}
	}
	op.seq = makeSeq(t.file, e.last)
	e.entries = append(e.entries, newEntry(op))
	t.adds++
	t.addBytes += int64(len(op.record))
	return nil
}

// ranks returns the places of rising Seqs among the count entries of an extent, or false if one of
// them is not there.
func ranks(seqs []uint64, count int, present *seqset.Set) ([]uint64, bool) {
	places := make([]uint64, len(seqs))
	if present != nil {
		copy(places, seqs)
		return places, present.Ranks(places) && places[len(places)-1] < uint64(count)
	}
	for i, seq := range seqs {
		if places[i] = uint64(uint32(seq) - 1); places[i] >= uint64(count) {
			return nil, false
		}
	}
	return places, true
}

// locate implements locator.
func (t *table) locate(d message.Destination, seqs []uint64) ([]entry, error) {
	t.mutex.Lock()
	e := t.extents[d]
	var all []entry
	if e != nil {
		all = e.entries
	}
	t.mutex.Unlock()
	if e == nil {
		return nil, errMismatch
	}
	places, ok := ranks(seqs, len(all), e.present)
	if !ok {
		return nil, errMismatch
	}
	entries := make([]entry, len(seqs))
	for i, place := range places {
		entries[i] = all[place]
	}
	return entries, nil
}

// present implements locator.
func (t *table) present(d message.Destination) *seqset.Set {
	if e := t.extents[d]; e != nil {
		return e.present
	}
	return nil
}
