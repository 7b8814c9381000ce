package replicated

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
	"baton/persistence/replicated/link"
)

// This file is the master's kahadb.Mirror, and what its senders read from. Nothing is queued for a
// slave: each sender compares catalogs and reads the difference from the files, so a slave that is
// far behind costs the master no memory.

// Appended implements kahadb.Mirror. The slaves write and sync while the master syncs.
func (m *master) Appended(at journal.Position, batches []byte) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	e, _ := m.files.find(at.File)
	switch {
	case e.Length < at.Offset:
		m.Lose(fmt.Errorf("the journal was written at %s, but ends at %s", at, e.end()))
	case e.Length == at.Offset: // Otherwise a scan has seen these bytes already.
		_, _ = e.Write(batches)
		m.files.put(e)
	}
	m.roster.written += int64(len(batches))
	m.wakeSenders()
}

// Wait implements kahadb.Mirror.
func (m *master) Wait() error {
	return m.await(func(written int64) bool { return m.roster.confirmable(written, m.now()) })
}

// Reclaim implements kahadb.Mirror.
func (m *master) Reclaim(file uint32, change func() error) error {
	if m.serving.Load() {
		if err := m.await(m.roster.replicated); err != nil {
			return err
		}
	}
	m.reclaiming.Lock()
	defer m.reclaiming.Unlock()
	changeErr := change()
	e, _, err := scanFile(m.dir, entry{File: file}, true)

	m.mutex.Lock()
	defer m.mutex.Unlock()
	switch {
	case err == nil:
		m.files.put(e)
	case errors.Is(err, fs.ErrNotExist):
		m.files.drop(file)
	default:
		m.Lose(err)
	}
	m.reclaims++
	m.wakeSenders()
	return changeErr
}

// await blocks until the condition holds for all that is written now, or the term ends.
func (m *master) await(condition func(written int64) bool) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for written := m.roster.written; !condition(written); m.progressed.Wait() {
		if m.ended {
			return m.Check()
		}
	}
	return nil
}

func (m *master) wakeSenders() {
	for _, s := range m.senders {
		wake(s.wake)
	}
}

func wake(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// view is the master's journal at an instant, from some file on.
type view struct {
	files    catalog
	reclaims int
	progress link.Progress
}

func (m *master) view(from uint32) view {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	at, _ := m.files.search(from)
	return view{slices.Clone(m.files[at:]), m.reclaims, link.Progress{Bytes: m.roster.written, Stamp: m.now()}}
}

// pinned holds files open, so that they can still be read after clean-up has replaced them.
type pinned map[uint32]disk.File

func (p pinned) close() {
	for number, file := range p {
		file.Close()
		delete(p, number)
	}
}

// pin takes a view and opens its last file and those that a slave does not hold.
func (m *master) pin(into pinned, from uint32, held catalog) (view, error) {
	m.reclaiming.Lock()
	defer m.reclaiming.Unlock()
	into.close()
	now := m.view(from)
	for i, e := range now.files {
		if i == len(now.files)-1 || !held.has(e) {
			file, err := m.dir.Open(journal.FileName(e.File))
			if err != nil {
				return now, err
			}
			into[e.File] = file
		}
	}
	return now, nil
}
