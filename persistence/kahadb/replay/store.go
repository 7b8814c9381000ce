package replay

import (
	"bytes"
	"cmp"
	"fmt"

	"baton/persistence/kahadb/journal"
	"baton/protocol/openwire"
)

// Store is a directory's true state with the open files behind it.
type Store struct {
	*State
	// Index is nil unless ActiveMQ wrote last.
	Index *Index
}

// Open reads a KahaDB directory. With no indexDirectory, it reads the journal alone. If prepare is
// set, it sees the journal before any of it is scanned.
func Open(directory, indexDirectory string, prepare func(*Journal)) (_ *Store, err error) {
	// A live master writes the journal before the index, so they are opened the other way round.
	store := &Store{}
	if indexDirectory != "" {
		if store.Index, err = OpenIndex(indexDirectory); err != nil {
			return nil, err
		}
	}
	j, err := OpenJournal(directory)
	if err != nil {
		store.Index.Close()
		return nil, err
	}
	if prepare != nil {
		prepare(j)
	}
	if store.State, err = load(j, store.Index); err != nil {
		store.Index.Close()
		j.Close()
		return nil, err
	}
	return store, nil
}

// Close closes the files.
func (s *Store) Close() {
	s.Index.Close()
	s.Journal.Close()
}

// OpenWireVersion returns the version of the stored messages, or 0: only an index records it.
func (s *Store) OpenWireVersion() int {
	if s.Index == nil {
		return 0
	}
	return s.Index.OpenWireVersion
}

// Parse decodes a copy of what a record holds. With a version of 0 it tries the current one, and then
// the oldest: messages and subscriptions have had only those two layouts.
func Parse[T any](parse func(data []byte, version int) (T, error), data []byte, version int) (T, error) {
	data = bytes.Clone(data)
	value, err := parse(data, cmp.Or(version, openwire.StoreVersion))
	if err != nil && version == 0 {
		if older, err := parse(data, openwire.MinVersion); err == nil {
			return older, nil
		}
	}
	return value, err
}

// Problems lists what is wrong with the files that have been scanned.
func (s *Store) Problems() []error {
	var problems []error
	for _, damage := range s.Journal.Damage() {
		problems = append(problems, damage)
	}
	if s.index != nil && s.Journal.beyondEnd(Location{Position: *s.index.checkpoint}) {
		problems = append(problems, fmt.Errorf("the index was written at %s, but %w", s.index.checkpoint, ErrUnreadable))
	}
	return problems
}

// SkippedFiles names the compacted files that a rebuild passes over. It reads one batch of each file.
func SkippedFiles(directory string) (names []string, err error) {
	j, err := OpenJournal(directory)
	if err != nil {
		return nil, err
	}
	defer j.Close()
	for _, file := range j.Files {
		// The first error in a file is for whoever reads all of it.
		if batch, err := journal.NewReader(file.handle, file.Size, 0).Next(); err == nil {
			j.scanBatch(file, batch, func(*File, Location, *journal.Command) {})
		}
		if file.Skipped {
			names = append(names, journal.FileName(file.Number))
		}
	}
	return names, nil
}
