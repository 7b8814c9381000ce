package takeover

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
)

// batchSize is where the patch starts a new batch. Readers hold a whole one in memory.
const batchSize = 256 << 10

// patchWriter writes the patch into files with temporary names.
type patchWriter struct {
	options Options
	dir     disk.Dir
	drafts  []string
	file    disk.File // the last draft, while it is open
	length  int64
	batch   []byte
}

// write puts the patch behind the journal's files.
func (p *Plan) write() (err error) {
	w := &patchWriter{options: p.options, dir: p.options.dir(p.options.Directory), batch: journal.BeginBatch(nil)}
	defer func() { err = errors.Join(err, w.abandon()) }()
	if err := p.records(w.add); err != nil {
		return err
	}
	if err := w.endFile(); err != nil {
		return err
	}
	for i, draft := range slices.Backward(w.drafts) {
		if err := rename(p.options, w.dir, draft, journal.FileName(p.store.Journal.Next()+uint32(i))); err != nil {
			return err
		}
	}
	return nil
}

// add breaks batches and files only before a plain add. That keeps the removals in the first file,
// a message with its acknowledgements, and the transactions in the last.
func (w *patchWriter) add(c *journal.Command) (err error) {
	if c.Kind == journal.Add && c.Transaction.IsZero() {
		if w.length+int64(len(w.batch))+estimate(c) > w.options.MaxFileLength {
			err = w.endFile()
		} else if len(w.batch) >= batchSize {
			err = w.endBatch()
		}
	}
	w.batch = journal.AppendCommand(w.batch, c)
	return err
}

func (w *patchWriter) endBatch() (err error) {
	if w.file == nil {
		if err := w.options.Check(); err != nil {
			return err
		}
		name := fmt.Sprintf("takeover.%x%s", rand.Uint64(), disk.TemporarySuffix)
		if w.file, err = w.dir.Create(name); err != nil {
			return err
		}
		w.drafts = append(w.drafts, name)
	}
	journal.FinishBatch(w.batch)
	_, err = w.file.WriteAt(append(w.batch, journal.EndMark...), w.length)
	w.length += int64(len(w.batch))
	w.batch = journal.BeginBatch(w.batch[:0])
	return err
}

func (w *patchWriter) endFile() error {
	if err := w.endBatch(); err != nil {
		return err
	}
	file := w.file
	w.file, w.length = nil, 0
	return errors.Join(file.Sync(), file.Close())
}

// abandon deletes the drafts that have not been renamed.
func (w *patchWriter) abandon() (err error) {
	if w.file != nil {
		err = w.file.Close()
	}
	for _, draft := range w.drafts {
		err = errors.Join(err, disk.Discard(w.dir, draft))
	}
	return err
}
