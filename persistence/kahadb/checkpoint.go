package kahadb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
	"baton/protocol/message"
)

// The checkpoint is one section: a mark, then the catalog as of that mark.
const (
	checkpointName  = "baton.checkpoint"
	checkpointMagic = "BATONCP2"
)

// batchHeader holds the length and the checksum of a batch.
type batchHeader [journal.BatchHeaderSize]byte

// mark is a place between two batches, with enough to tell whether a file is still the one that
// led up to it.
type mark struct {
	journal.Position
	salt uint32
	last batchHeader // of the batch before the place
}

// leadsHere reports whether the file, whose header is given, has the batch that the mark follows.
func (m *mark) leadsHere(file io.ReaderAt, size int64, header journal.Header) (bool, error) {
	if m.Offset == 0 {
		return true, nil
	}
	start := int64(m.Offset) - journal.BatchHeaderSize - int64(binary.BigEndian.Uint32(m.last[len(journal.BatchMagic):]))
	if header.Salt != m.salt || size < int64(m.Offset) || start < 0 {
		return false, nil
	}
	var found batchHeader
	_, err := file.ReadAt(found[:], start)
	return found == m.last, err
}

func encodeCheckpoint(at mark, c *catalog, capacity int) []byte {
	data := beginSection(checkpointMagic, capacity)
	data = appendCounted(appendNumbers(data, at.File, at.Offset, at.salt), at.last[:])
	data = appendNumbers(data, len(c.destinations))
	for name, d := range c.destinations {
		data = appendNumbers(appendDestination(data, name), int64(d.born), int64(d.last), int64(len(d.subscriptions)))
		for key, b := range d.backlogs {
			data = appendCounted(appendNumbers(appendCounted(data, key), b.born), b.info)
			for level := range b.levels {
				data = appendSet(data, &b.levels[level])
			}
		}
	}
	data = appendNumbers(data, len(c.transactions))
	for id, tx := range c.transactions {
		data = appendCounted(data, journal.AppendCommand(nil, &journal.Command{Kind: journal.Prepare, Transaction: id}))
		data = appendNumbers(data, tx.born, tx.preparedIn, uint32(len(tx.records)))
		for _, r := range tx.records {
			data = appendNumbers(data, r.file, r.offset, r.size, r.sum)
		}
	}
	data, _ = c.audit.AppendBinary(appendNumbers(data, c.auditFrom)) // it cannot fail
	return finishSection(data)
}

// readCheckpoint fails with fs.ErrNotExist or errMismatch if there is none to use.
func readCheckpoint(dir disk.Dir) (mark, *catalog, error) {
	data, err := disk.ReadFile(dir, checkpointName)
	if err != nil {
		return mark{}, nil, err
	}
	r, c := openSection(data, checkpointMagic), newCatalog()
	at := mark{Position: journal.Position{File: r.uint32(), Offset: r.uint32()}, salt: r.uint32()}
	copy(at.last[:], r.counted())
	for range r.count() {
		name := message.Destination{Kind: message.DestinationKind(r.int64()), Name: string(r.counted())}
		if c.destinations[name] = r.destination(name); r.broken {
			break
		}
	}
	for range r.count() {
		var prepare journal.Command
		if new(journal.Decoder).Decode(r.counted(), &prepare) != nil {
			return mark{}, nil, errMismatch
		}
		tx := &transaction{born: r.uint32(), preparedIn: r.uint32()}
		for range r.count() {
			tx.records = append(tx.records, location{r.uint32(), entry{r.uint32(), r.uint32(), r.uint32()}})
		}
		c.transactions[prepare.Transaction] = tx
	}
	c.auditFrom = r.uint32()
	if err := c.audit.Restore(r.rest); err != nil || r.broken {
		return mark{}, nil, errors.Join(errMismatch, err)
	}
	return at, c, nil
}

func (r *fieldReader) destination(name message.Destination) *destination {
	d := &destination{born: r.uint32(), last: r.uint32()}
	subscriptions := r.count()
	if name.IsQueue() {
		_, d.queue = r.backlog()
		return d
	}
	d.subscriptions = map[string]*backlog{}
	for ; subscriptions > 0 && !r.broken; subscriptions-- {
		key, b := r.backlog()
		d.subscriptions[key] = b
	}
	return d
}

func (r *fieldReader) backlog() (string, *backlog) {
	key := string(r.counted())
	b := &backlog{born: r.uint32(), info: bytes.Clone(r.counted())}
	for level := range b.levels {
		b.levels[level] = r.set()
	}
	return key, b
}
