package kahadb

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"baton/lock"
	"baton/persistence"
	"baton/persistence/internal/intake"
	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
)

// Mirror keeps copies of the journal elsewhere. Nothing is confirmed, read, put in a checkpoint or
// cleaned up on the strength of bytes for which Wait has not returned.
type Mirror interface {
	// Appended reports whole batches once they are in the file and before they are synced. They are
	// valid only during the call. Offset 0 starts a file, and the one before it is then complete.
	Appended(at journal.Position, batches []byte)
	// Wait blocks until the copies have all that was appended. An error fails the store.
	Wait() error
	// Reclaim must call change, which deletes a sealed file or replaces it by a compacted one.
	// It may delay that, but a copy has to make these changes in the same order.
	Reclaim(file uint32, change func() error) error
}

type noMirror struct{}

func (noMirror) Appended(journal.Position, []byte)           {}
func (noMirror) Wait() error                                 { return nil }
func (noMirror) Reclaim(_ uint32, change func() error) error { return change() }

// Store is a persistence.Store in a directory of journal files.
type Store struct {
	options Options
	dir     disk.Dir
	log     hclog.Logger
	term    lock.Term
	mirror  Mirror
	shelf   *shelf
	intake  *intake.Queue
	writer  *writer
	cleaner *cleaner

	state atomic.Pointer[persistence.State] // until Recover
	size  atomic.Int64
	// full is set while the disk has no room for the reserve.
	full  atomic.Bool
	close func() error

	// mutex is held by the writer to change these, and by all others to read them.
	mutex     sync.Mutex
	catalog   *catalog
	confirmed journal.Position
}

func startStore(f *Follower, lengths map[uint32]int64, term lock.Term, mirror Mirror) (*Store, error) {
	if mirror == nil {
		mirror = noMirror{}
	}
	s := &Store{options: f.options, dir: f.dir, log: f.log, term: term, mirror: mirror, shelf: f.shelf, intake: intake.New(), catalog: f.catalog}
	state, err := s.catalog.state(s.shelf, f.at.File+1)
	if err != nil {
		return nil, err
	}
	s.state.Store(state)
	for _, length := range lengths {
		s.size.Add(length)
	}
	s.cleaner = newCleaner(s, lengths, f.checkpointed)
	if s.writer, err = newWriter(s, f.at.Position); err != nil {
		return nil, err
	}
	s.cleaner.keepReserve()
	s.close = sync.OnceValue(s.shutDown)
	go s.writer.watch()
	go s.writer.run()
	go s.cleaner.run()
	return s, nil
}

// Recover implements persistence.Store.
func (s *Store) Recover() (*persistence.State, error) {
	if state := s.state.Swap(nil); state != nil {
		return state, nil
	}
	return nil, errors.New("the store has been recovered already")
}

// Apply implements persistence.Store.
func (s *Store) Apply(batch *persistence.Batch, done func(error)) { s.intake.Put(batch, done) }

// Size implements persistence.Store. It counts the journal files.
func (s *Store) Size() int64 {
	if s.full.Load() {
		return s.size.Load() | persistence.Full
	}
	return s.size.Load()
}

// Close implements persistence.Store. Unless the term has failed, it leaves nothing to replay.
func (s *Store) Close() error { return s.close() }

func (s *Store) shutDown() error {
	s.cleaner.stop()
	s.intake.Close()
	<-s.writer.stopped
	if s.writer.failure != nil || s.term.Check() != nil {
		s.writer.abandon()
		return nil
	}
	if err := s.writer.finish(); err != nil {
		return err
	}
	at := s.writer.at
	err := errors.Join(s.shelf.save(at.File+1, s.term.Check), publish(s.dir, checkpointName, encodeCheckpoint(at, s.catalog, 0), s.term.Check))
	if err != nil {
		s.log.Warn("cannot write the index; the next start will replay more of the journal", "error", err)
	}
	return nil
}
