package kahadb

import (
	"errors"
	"io"
	"io/fs"
	"sync"

	"github.com/hashicorp/go-hclog"

	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/seqset"
	"baton/protocol/message"
)

// locator is the table of a file, in memory or in its index file.
type locator interface {
	// locate returns the entries of rising Seqs of the file, or errMismatch.
	locate(d message.Destination, seqs []uint64) ([]entry, error)
	// present returns the adds that a compacted file still has, or nil if there are none.
	present(d message.Destination) *seqset.Set
	about() summary
}

func (s *summary) about() summary { return *s }

// shelf finds the table of any file. Where an index file is missing or wrong, it scans the journal
// file instead and keeps the result in memory until it is saved.
type shelf struct {
	dir      disk.Dir
	log      hclog.Logger
	capacity int64

	// versions is held for reading from choosing messages until they are read, and for writing to
	// delete or replace a file.
	versions sync.RWMutex
	scanning sync.Mutex

	mutex   sync.Mutex
	tables  map[uint32]*table
	indexes map[uint32]*index
	cached  int64 // bytes in indexes
}

const pageSize = 4 << 10

func newShelf(o Options) *shelf {
	return &shelf{dir: o.dir(), log: o.logger(), capacity: int64(o.IndexCacheSize) * pageSize, tables: map[uint32]*table{}, indexes: map[uint32]*index{}}
}

// set replaces all that is known of a file by its table, or by nothing.
func (s *shelf) set(file uint32, t *table) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.uncache(file)
	if delete(s.tables, file); t != nil {
		s.tables[file] = t
	}
}

func (s *shelf) uncache(file uint32) {
	if x := s.indexes[file]; x != nil {
		s.cached -= x.size
		delete(s.indexes, file)
	}
}

// cache evicts at random: reads sweep over the files again and again, the worst case for LRU.
func (s *shelf) cache(x *index) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.uncache(x.file)
	for file := range s.indexes {
		if s.cached+x.size <= s.capacity {
			break
		}
		s.uncache(file)
	}
	s.indexes[x.file] = x
	s.cached += x.size
}

// unsaved returns the tables in memory of the files below the given one.
func (s *shelf) unsaved(below uint32) []*table {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var tables []*table
	for file, t := range s.tables {
		if file < below {
			tables = append(tables, t)
		}
	}
	return tables
}

// save moves the tables of the sealed files below the given one into index files.
func (s *shelf) save(below uint32, fence func() error) error {
	for _, t := range s.unsaved(below) {
		if err := publish(s.dir, indexName(t.file), t.encode(), fence); err != nil {
			return err
		}
		s.set(t.file, nil)
	}
	return nil
}

// publish replaces a file whole, unless the fence fails. A new master removes all drafts before it
// reads, so a deposed one that has passed the fence cannot rename any more.
func publish(dir disk.Dir, name string, data []byte, fence func() error) error {
	draft, err := disk.Draft(dir, name, func(out io.Writer) error {
		_, err := out.Write(data)
		return err
	})
	if err != nil {
		return err
	}
	return rename(dir, draft, name, fence)
}

func rename(dir disk.Dir, draft, name string, fence func() error) error {
	err := fence()
	if err == nil {
		err = dir.Rename(draft, name)
	}
	if err != nil {
		return errors.Join(err, disk.Discard(dir, draft))
	}
	return nil
}

func (s *shelf) known(file uint32) locator {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if t := s.tables[file]; t != nil {
		return t
	}
	if x := s.indexes[file]; x != nil {
		return x
	}
	return nil
}

func (s *shelf) locator(file uint32) (locator, error) {
	if l := s.known(file); l != nil {
		return l, nil
	}
	src, err := describe(s.dir, file)
	if err != nil {
		return nil, err
	}
	switch x, err := readIndex(s.dir, file); {
	case err == nil && src.matches(&x.summary):
		s.cache(x)
		return x, nil
	case err == nil || errors.Is(err, fs.ErrNotExist):
	default:
		s.log.Warn("an index file is unreadable and will be rebuilt", "file", s.dir.Path(indexName(file)), "error", err)
	}
	return s.rescan(file)
}

func (s *shelf) rescan(file uint32) (locator, error) {
	s.scanning.Lock()
	defer s.scanning.Unlock()
	if t, ok := s.known(file).(*table); ok {
		return t, nil
	}
	src, err := openSource(s.dir, file)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	t, err := src.table(src.size)
	if err != nil {
		return nil, err
	}
	s.set(file, t)
	return t, nil
}

// weigh returns the size of the adds that the holdings have in a file.
func (s *shelf) weigh(file uint32, holdings []*holding) (bytes int64, err error) {
	l, err := s.locator(file)
	if err != nil {
		return 0, err
	}
	locate := l.locate
	if x, indexed := l.(*index); indexed {
		opened, err := s.dir.Open(indexName(file))
		if errors.Is(err, fs.ErrNotExist) {
			return 0, errMismatch
		} else if err != nil {
			return 0, err
		}
		defer opened.Close()
		locate = func(d message.Destination, seqs []uint64) ([]entry, error) { return x.locateIn(opened, d, seqs) }
	}
	var seqs []uint64
	for _, h := range holdings {
		seqs = seqs[:0]
		cursor := h.live.From(uint64(makeSeq(file, 0)))
		for seq, ok := cursor.Peek(); ok && fileOf(seq) == file; seq, ok = cursor.Peek() {
			seqs = append(seqs, seq)
			cursor.Skip()
		}
		entries, err := locate(h.name, seqs)
		if err != nil {
			return 0, err
		}
		for _, e := range entries {
			bytes += int64(e.size)
		}
	}
	return bytes, nil
}
