package kahadb

import (
	"errors"
	"io"
	"io/fs"
	"sync"

	"baton/persistence"
	"baton/persistence/kahadb/journal"
	"baton/protocol/message"
)

// fetch reads the adds with the given rising Seqs of one file, as many as wanted says of their
// entries. With an error it returns the verified records that came before the trouble.
func (s *shelf) fetch(d message.Destination, seqs []uint64, wanted func([]entry) int) ([]journal.Record, []entry, error) {
	file := fileOf(seqs[0])
	l, err := s.locator(file)
	if err != nil {
		return nil, nil, s.explain(file, nil, err)
	}
	records, entries, err := s.fetchFrom(l, d, seqs, wanted)
	if _, indexed := l.(*index); indexed && (errors.Is(err, errMismatch) || errors.Is(err, fs.ErrNotExist)) {
		// Either file may be at fault. If the journal file passes its own checksums, it was the index.
		if l, err = s.rescan(file); err == nil {
			s.log.Warn("an index file was wrong and has been rebuilt", "file", s.dir.Path(indexName(file)))
			records, entries, err = s.fetchFrom(l, d, seqs, wanted)
		}
	}
	return records, entries[:len(records)], s.explain(file, entries[len(records):], err)
}

func (s *shelf) explain(file uint32, unread []entry, err error) error {
	switch at := (journal.Position{File: file}); {
	case errors.Is(err, fs.ErrNotExist):
		return missing(s.dir, file)
	case errors.Is(err, errMismatch):
		if len(unread) > 0 {
			at.Offset = unread[0].offset
		}
		return damaged(s.dir, at, "a stored message fails its checksum or is gone")
	}
	return err
}

func (s *shelf) fetchFrom(l locator, d message.Destination, seqs []uint64, wanted func([]entry) int) ([]journal.Record, []entry, error) {
	entries, err := l.locate(d, seqs)
	if err != nil {
		return nil, nil, err
	}
	entries = entries[:wanted(entries)]
	file, err := s.dir.Open(journal.FileName(fileOf(seqs[0])))
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	records, err := readRecords(file, entries, seqs)
	return records, entries, err
}

// Records that lie close together are read in one call, since a call costs about as much as copying
// maxGap bytes.
const (
	maxGap  = 4 << 10
	maxSpan = 256 << 10
)

var spans = sync.Pool{New: func() any { return new([maxSpan]byte) }}

// readRecords gives each record memory of its own, so a message that lingers holds no other.
func readRecords(file io.ReaderAt, entries []entry, seqs []uint64) ([]journal.Record, error) {
	span := spans.Get().(*[maxSpan]byte)
	defer spans.Put(span)
	records := make([]journal.Record, 0, len(entries))
	var start, end int64 // of what span holds
	for i, e := range entries {
		record, offset := make(journal.Record, e.size), int64(e.offset)
		if offset < start || offset+int64(e.size) > end {
			into := []byte(record)
			if start, end = offset, spanEnd(entries[i:]); end > start {
				into = span[:end-start]
			}
			if err := readFull(file, into, offset); err != nil {
				return records, err
			}
		}
		if copy(record, span[offset-start:end-start]); recordSum(seqs[i], record) != e.sum {
			return records, errMismatch
		}
		records = append(records, record)
	}
	return records, nil
}

// spanEnd returns how far to read for the first entry and its neighbours, or its start if it is
// better read alone.
func spanEnd(entries []entry) int64 {
	start := int64(entries[0].offset)
	end, next := start, start+int64(entries[0].size)
	for _, e := range entries[1:] {
		offset := int64(e.offset)
		if offset < next || offset-next > maxGap || e.size > 4*maxGap || offset+int64(e.size)-start > maxSpan {
			break
		}
		next = offset + int64(e.size)
		end = next
	}
	return end
}

// record reads one record, which is the add with the given Seq or, for 0, part of a transaction.
func (s *shelf) record(at location, seq persistence.Seq) (journal.Record, error) {
	entries := []entry{at.entry}
	file, err := s.dir.Open(journal.FileName(at.file))
	if err != nil {
		return nil, s.explain(at.file, entries, err)
	}
	defer file.Close()
	records, err := readRecords(file, entries, []uint64{uint64(seq)})
	if err != nil {
		return nil, s.explain(at.file, entries, err)
	}
	return records[0], nil
}
