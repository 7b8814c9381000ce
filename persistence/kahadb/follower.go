package kahadb

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
)

// relistInterval is how often a slave looks for more than the file after the one it reads.
const relistInterval = time.Second

// Follower replays a journal that someone else writes, so that it has next to nothing left to do
// when it becomes master. It keeps no file open between calls, and so pins none. It is not safe
// for concurrent use.
//
// It only ever moves from a file to the next number, in the version that the master first wrote.
// If clean-up gets there before it, it starts again from the checkpoint, which is further on.
type Follower struct {
	options Options
	dir     disk.Dir
	log     hclog.Logger
	// interrupted is asked between batches. If it fails, the next call goes on from there.
	interrupted func() error
	// fence is set once this node is master.
	fence  func() error
	warned bool // as a slave, that it could not take over
	reader journal.Reader
	parser parser
	replay
}

// replay is how far a Follower has come. With no catalog it has not begun.
type replay struct {
	catalog *catalog
	shelf   *shelf
	at      mark
	synced  uint32 // how much of the file is known to be durable
	table   *table // of the file, unless nothing has been read since the checkpoint
	// checkpointed is where the checkpoint on disk was, when last seen.
	checkpointed journal.Position

	ahead   []uint32 // files that follow
	listed  time.Time
	rebuild *rebuild
}

// staleError says that the journal does not continue what has been replayed.
type staleError struct {
	file uint32
	lost bool // the file is missing or cut short, rather than replaced
}

func (e *staleError) Error() string {
	return fmt.Sprintf("%s does not continue the journal as it was read", journal.FileName(e.file))
}

var errInterrupted = errors.New("interrupted")

// NewFollower returns a Follower that has read nothing yet.
func NewFollower(options Options) *Follower {
	return &Follower{options: options, dir: options.dir(), log: options.logger(), interrupted: func() error { return nil }}
}

// writes reports whether index files and checkpoints are this node's to write.
func (f *Follower) writes() bool { return f.fence != nil || f.options.Replica }

// CatchUp replays what has been written since the last call. After an error it starts afresh.
func (f *Follower) CatchUp() error {
	if err := f.catchUp(); err != nil || !f.options.Replica || f.at.File == f.checkpointed.File {
		return err
	}
	f.checkpointed = f.at.Position
	return errors.Join(
		f.shelf.save(f.at.File, noFence),
		publish(f.dir, checkpointName, encodeCheckpoint(f.at, f.catalog, 0), noFence),
		removeStrays(f.dir, false))
}

func noFence() error { return nil }

// catchUp tries what it has replayed so far, then the checkpoint, then the whole journal.
func (f *Follower) catchUp() error {
	if f.catalog != nil {
		if err := f.advance(); err == nil || errors.Is(err, errInterrupted) {
			return err
		}
	}
	at, restored, err := readCheckpoint(f.dir)
	if errors.Is(err, errMismatch) {
		f.log.Warn("the checkpoint is damaged", "file", f.dir.Path(checkpointName))
	}
	if errors.Is(err, errMismatch) || errors.Is(err, fs.ErrNotExist) {
		return f.startRebuild(0)
	} else if err != nil {
		return err
	}
	f.replay = replay{catalog: restored, shelf: newShelf(f.options), at: at, synced: at.Offset, checkpointed: at.Position}
	err = f.advance()
	switch stale, isStale := errors.AsType[*staleError](err); {
	case !f.writes():
		return err // the master is at work, or will put things right
	case isStale && stale.lost && !f.options.Replica:
		return f.startRebuild(stale.file)
	case isStale || errors.Is(err, errForeign):
		return f.startRebuild(0)
	}
	return err
}

// advance replays to the end of the last file.
func (f *Follower) advance() (err error) {
	defer func() {
		if err != nil && !errors.Is(err, errInterrupted) {
			f.replay = replay{}
		}
	}()
	for {
		// Only a file that had a successor before it was read is known to be complete.
		next, err := f.successor()
		if err == nil && f.at.File != 0 {
			err = f.readFile(next)
		}
		if err != nil {
			return err
		}
		if next == nil {
			return f.finishRebuild()
		}
		f.retire()
		f.at, f.synced, f.table, f.ahead = mark{Position: journal.Position{File: next.number}, salt: next.header.Salt}, 0, nil, f.ahead[1:]
	}
}

// retire lets go of the tables of all files but the one just read, which the master may not have
// saved yet.
func (f *Follower) retire() {
	if f.writes() {
		fence := f.fence
		if fence == nil {
			fence = noFence
		}
		if err := f.shelf.save(f.at.File, fence); err != nil {
			f.log.Warn("cannot write an index file", "error", err)
		}
	}
	for _, t := range f.shelf.unsaved(f.at.File) {
		f.shelf.set(t.file, nil)
	}
}

// successor describes the file to read after the current one, or returns nil if there is none yet.
func (f *Follower) successor() (*source, error) {
	if len(f.ahead) == 0 && (f.fence != nil || time.Since(f.listed) > relistInterval) {
		files, err := journal.List(f.dir)
		if err != nil {
			return nil, err
		}
		f.ahead, f.listed = slices.DeleteFunc(files, func(file uint32) bool { return file <= f.at.File }), time.Now()
	}
	number := f.at.File + 1
	if len(f.ahead) > 0 {
		number = f.ahead[0]
	}
	next, err := describe(f.dir, number)
	switch {
	case errors.Is(err, fs.ErrNotExist) && len(f.ahead) == 0:
		return nil, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, &staleError{number, true}
	case err != nil:
		return nil, err
	case next.size < journal.HeaderSize && f.fence == nil && len(f.ahead) <= 1:
		f.ahead = nil
		return nil, nil // its header is on the way
	case f.rebuild.covers(number):
		f.rebuild.headers[number] = next.header
	case number != f.at.File+1:
		return nil, &staleError{f.at.File + 1, true}
	case next.header.Purged != 0:
		return nil, &staleError{number, false}
	case len(f.ahead) == 0:
		f.ahead = append(f.ahead, number)
	}
	return next, nil
}

// openCurrent opens the file that is being replayed, if it is still the same.
func (f *Follower) openCurrent() (*source, error) {
	src, err := openSource(f.dir, f.at.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &staleError{f.at.File, true}
	} else if err != nil {
		return nil, err
	}
	same, err := f.at.leadsHere(src, src.size, src.header)
	if err == nil && !same {
		err = &staleError{f.at.File, src.header.Salt == f.at.salt || src.header.Salt == 0}
	}
	if err != nil {
		return nil, errors.Join(err, src.Close())
	}
	return src, nil
}

// readFile replays the rest of the current file, which is complete if there is a next one.
func (f *Follower) readFile(next *source) error {
	src, err := f.openCurrent()
	if err != nil {
		return err
	}
	defer src.Close()
	end, exact := src.size, next != nil && next.number == src.number+1 && next.header.PreviousEnd != 0 && src.header.Purged == 0
	if exact {
		end = min(end, int64(next.header.PreviousEnd))
	}
	f.reader.Reset(src, end, int64(f.at.Offset))
	err = eachBatch(&f.reader, func(batch journal.Batch) error {
		if stamp, stamped := batch.Stamp(); stamped {
			return f.readBatch(src, batch, stamp)
		}
		return f.adoptRest(src, batch, next != nil)
	})
	switch {
	case errors.Is(err, errAdopted):
		return nil
	case err != nil || next == nil:
		return src.explain(err)
	case !exact:
		_, err = src.checkTail(int64(f.at.Offset), true)
	case f.at.Offset > next.header.PreviousEnd:
		err = &staleError{src.number, false}
	case f.at.Offset < next.header.PreviousEnd:
		err = src.damaged(int64(f.at.Offset), unreadable)
	case f.fence != nil && src.size > end+int64(len(journal.EndMark)):
		return f.seal() // cuts off what a deposed master wrote
	}
	if f.table != nil {
		f.table.length = src.size
	}
	return err
}

// needTable makes sure of the current file's table, whose ordinals the next add continues.
func (f *Follower) needTable(src *source) (err error) {
	if f.table == nil {
		f.table, err = src.table(int64(f.at.Offset))
		f.shelf.set(src.number, f.table)
	}
	return err
}

func (f *Follower) readBatch(src *source, batch journal.Batch, stamp journal.Stamp) error {
	if f.interrupted() != nil {
		return errInterrupted
	}
	if err := f.needTable(src); err != nil {
		return err
	}
	err := f.parser.each(src.number, batch, func(op *operation) error { return observe(f.table, f.catalog, op) })
	f.at.Offset, f.at.salt, f.at.last, f.synced = uint32(batch.End()), src.header.Salt, batchHeader(batch.Data), stamp.Synced
	f.rebuild.passed(f.log, f.at.File)
	return err
}
