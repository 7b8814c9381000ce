package kahadb

import (
	"errors"
	"fmt"
	"io"

	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
)

// errForeign says that a batch was not written by Baton's store, and has not been adopted.
var errForeign = errors.New("the journal holds batches that ActiveMQ wrote")

// source is a journal file that is open for reading.
type source struct {
	disk.File
	dir    disk.Dir
	number uint32
	size   int64
	header journal.Header
}

func openSource(dir disk.Dir, number uint32) (*source, error) {
	file, size, err := disk.OpenSized(dir, journal.FileName(number))
	if err != nil {
		return nil, err
	}
	header, err := journal.ReadHeader(file)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", dir.Path(journal.FileName(number)), err), file.Close())
	}
	return &source{file, dir, number, size, header}, nil
}

// describe returns a file's source, closed.
func describe(dir disk.Dir, number uint32) (*source, error) {
	s, err := openSource(dir, number)
	if err != nil {
		return nil, err
	}
	return s, s.Close()
}

// matches reports whether a summary was made from this version of the file.
func (s *source) matches(of *summary) bool { return s.header == of.header && s.size == of.length }

func (s *source) damaged(offset int64, what string) error {
	return damaged(s.dir, journal.Position{File: s.number, Offset: uint32(offset)}, what)
}

// explain names the file and the remedy in an error about a malformed record.
func (s *source) explain(err error) error {
	if malformed, ok := errors.AsType[*malformedError](err); ok {
		return damaged(s.dir, malformed.at, malformed.cause.Error())
	}
	return err
}

// eachBatch visits batches until there is no intact one, and leaves the reader there.
func eachBatch(reader *journal.Reader, visit func(journal.Batch) error) error {
	for {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) || errors.Is(err, journal.ErrBroken) {
			return nil
		}
		if err == nil {
			err = visit(batch)
		}
		if err != nil {
			return err
		}
	}
}

const unreadable = "data that had reached the disk fails its checksum or is gone"

// checkTail judges what follows the last intact batch, and fails if it is damage.
func (s *source) checkTail(offset int64, sealed bool) (journal.Tail, error) {
	tail, err := journal.CheckTail(s, s.size, journal.Position{File: s.number, Offset: uint32(offset)}, sealed)
	if err == nil && tail == journal.Damaged {
		err = s.damaged(offset, unreadable)
	}
	return tail, err
}

// scan visits the operations up to end, which is the end of a batch or, for a sealed file, its size.
func (s *source) scan(end int64, visit func(*operation) error) error {
	var p parser
	reader := journal.NewReader(s, end, 0)
	err := eachBatch(reader, func(batch journal.Batch) error {
		if _, stamped := batch.Stamp(); !stamped {
			return errForeign
		}
		return p.each(s.number, batch, visit)
	})
	if err == nil && reader.Offset() != end {
		_, err = s.checkTail(reader.Offset(), true)
	}
	return s.explain(err)
}

// table builds the file's table up to end, as in scan.
func (s *source) table(end int64) (*table, error) {
	t := newTable(s.number, s.header)
	t.length = s.size
	return t, s.scan(end, t.observe)
}
