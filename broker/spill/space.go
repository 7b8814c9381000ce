// Package spill keeps the non-persistent messages that do not fit in memory.
//
// All backlogs share one file, which has no name and so vanishes with the process. It is divided
// into slots that are reused as messages leave. Nothing is ever synced.
package spill

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
)

const slotSize = 64 << 10

// Space is the file that the logs share. Its methods are safe for concurrent use.
type Space struct {
	directory string
	// memory counts the bytes of blocks that are not written yet, along with its owner's own use.
	memory *atomic.Int64
	used   atomic.Int64

	// encodeMu lets one large message at a time have an encoded copy.
	encodeMu sync.Mutex

	// fileMu is held to create, shorten or close the file, and to take slots; never to free them.
	fileMu sync.Mutex
	file   *os.File

	slotsMu sync.Mutex
	slots   int64
	free    []int64
}

// NewSpace returns a Space that makes its file in directory when first needed.
// It adds to memory whatever waits to be written.
func NewSpace(directory string, memory *atomic.Int64) *Space {
	return &Space{directory: directory, memory: memory}
}

// Used returns the bytes of disk that hold messages.
func (s *Space) Used() int64 { return s.used.Load() }

func (s *Space) open() (err error) {
	if s.directory != "" {
		if err := os.MkdirAll(s.directory, 0o750); err != nil {
			return err
		}
	}
	if s.file, err = os.CreateTemp(s.directory, "baton-spill-"); err != nil {
		return err
	}
	return os.Remove(s.file.Name())
}

// extent is where a block lies.
type extent struct {
	file  *os.File
	slots []int64
}

func (s *Space) allocate(size int) (extent, error) {
	s.fileMu.Lock()
	defer s.fileMu.Unlock()
	if s.file == nil {
		if err := s.open(); err != nil {
			return extent{}, err
		}
	}
	s.slotsMu.Lock()
	defer s.slotsMu.Unlock()
	slots := make([]int64, (size+slotSize-1)/slotSize)
	for i := range slots {
		if last := len(s.free) - 1; last >= 0 {
			slots[i], s.free = s.free[last], s.free[:last]
		} else {
			slots[i] = s.slots
			s.slots++
		}
	}
	s.used.Add(int64(len(slots)) * slotSize)
	return extent{s.file, slots}, nil
}

func (s *Space) release(e extent) {
	s.slotsMu.Lock()
	defer s.slotsMu.Unlock()
	s.free = append(s.free, e.slots...)
	s.used.Add(-int64(len(e.slots)) * slotSize)
}

func (s *Space) write(data []byte) (extent, error) {
	e, err := s.allocate(len(data))
	if err == nil {
		if err = e.transfer(e.file.WriteAt, data); err != nil {
			s.release(e)
		}
	}
	if err != nil {
		return extent{}, fmt.Errorf("cannot spill messages to %s: %w", s.directory, err)
	}
	return e, nil
}

// transfer reads or writes data, slot by slot.
func (e extent) transfer(at func([]byte, int64) (int, error), data []byte) error {
	for i, slot := range e.slots {
		if _, err := at(data[i*slotSize:min(len(data), (i+1)*slotSize)], slot*slotSize); err != nil {
			return err
		}
	}
	return nil
}

// Trim gives the file's disk space back if it holds nothing.
func (s *Space) Trim() error {
	s.fileMu.Lock()
	defer s.fileMu.Unlock()
	s.slotsMu.Lock()
	idle := s.slots > 0 && s.used.Load() == 0
	if idle {
		s.slots, s.free = 0, nil
	}
	s.slotsMu.Unlock()
	if !idle {
		return nil
	}
	return s.file.Truncate(0)
}

// Close discards the file. No log may be in use.
func (s *Space) Close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}
