package kahadb

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
)

const (
	// startDelay keeps the first round out of the way of the clients that a failover brings.
	startDelay = 500 * time.Millisecond
	// fullInterval is how often the cleaner looks for room on a full disk.
	fullInterval = time.Second
	// checkpointShare is how many bytes of journal must pay for each byte of an untimed checkpoint.
	checkpointShare = 8
)

// cleaner writes checkpoints and index files, and gives back the room of dead records.
type cleaner struct {
	*Store
	wake           chan struct{}
	stopping, done chan struct{}

	// working is held for a round, and guards the fields below.
	working      sync.Mutex
	files        map[uint32]*sealedFile
	checkpointed journal.Position
	// checkpointSize is that of the last one, and sealedSince the bytes sealed after it.
	checkpointSize, sealedSince int64

	// news is the lengths of files that have been sealed since the last round.
	news sync.Map
}

func newCleaner(s *Store, lengths map[uint32]int64, checkpointed journal.Position) *cleaner {
	c := &cleaner{Store: s, wake: make(chan struct{}, 1), stopping: make(chan struct{}), done: make(chan struct{}), files: map[uint32]*sealedFile{}, checkpointed: checkpointed}
	for file, length := range lengths {
		c.files[file] = &sealedFile{summary: summary{file: file, length: length}}
	}
	return c
}

// sealed is the writer's word that a file is complete.
func (c *cleaner) sealed(file uint32, length int64) {
	c.news.Store(file, length)
	c.nudge()
}

func (c *cleaner) nudge() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *cleaner) run() {
	defer close(c.done)
	if c.options.manual {
		return
	}
	checkpoints, cleanups, again := time.Tick(c.options.CheckpointInterval), time.Tick(c.options.CleanupInterval), time.After(startDelay)
	for {
		var err error
		select {
		case <-c.stopping:
			return
		case <-checkpoints:
			err = c.locked(c.checkpoint)
		case <-c.wake:
			err = c.round(c.full.Load())
		case <-cleanups:
			err = c.round(true)
		case <-again:
			err = c.round(true)
		}
		if err != nil && !errors.Is(err, errInterrupted) {
			if c.writer.do(c.term.Check) != nil {
				return // the term is over, and the broker has the error
			}
			c.log.Error("clean-up failed and will be tried again", "error", err)
		}
		if c.full.Load() {
			again = time.After(fullInterval)
		}
	}
}

func (c *cleaner) stop() {
	close(c.stopping)
	<-c.done
}

// interrupted is the cleaner's fence.
func (c *cleaner) interrupted() error {
	select {
	case <-c.stopping:
		return errInterrupted
	default:
		return c.term.Check()
	}
}

func (c *cleaner) locked(step func() error) error {
	c.working.Lock()
	defer c.working.Unlock()
	return step()
}

// round does what has become due. One that follows a full file is not thorough: it leaves the newest
// sealed file for slaves to read, and files alone that consumers are still draining.
func (c *cleaner) round(thorough bool) error {
	return c.locked(func() error {
		defer c.keepReserve()
		var uses map[uint32]*use
		var head uint32
		err := c.writer.do(func() (err error) {
			if uses = c.catalog.census(); thorough && c.options.CleanupInterval > 0 && c.wasteful(c.writer.table, uses) {
				err = c.writer.roll()
			}
			head = c.writer.at.File
			c.takeNews()
			return err
		})
		if err != nil {
			return err
		}
		if head > c.checkpointed.File && (thorough || c.sealedSince >= checkpointShare*c.checkpointSize) {
			err = c.checkpoint()
		}
		below := head
		if !thorough {
			below--
		}
		// Reclaiming goes on without a new checkpoint, since that may have failed for want of room.
		if c.options.CleanupInterval > 0 {
			err = errors.Join(err, c.reclaimAll(min(below, c.checkpointed.File), uses, thorough))
		}
		return errors.Join(err, c.shelf.save(below, c.interrupted))
	})
}

func (c *cleaner) takeNews() {
	for file, length := range c.news.Range {
		c.news.Delete(file)
		c.files[file.(uint32)] = &sealedFile{summary: summary{file: file.(uint32), length: length.(int64)}}
		c.sealedSince += length.(int64)
	}
}

// wasteful reports whether the file being written is worth ending early to get its room back.
func (c *cleaner) wasteful(head *table, uses map[uint32]*use) bool {
	dead := share(head.addBytes, head.adds-uses[head.file].liveAdds(), head.adds)
	for _, size := range head.removes {
		dead += size
	}
	return dead >= c.options.MaxFileLength/32 && dead >= head.addBytes/2
}

// checkpoint saves the catalog, unless nothing has changed.
func (c *cleaner) checkpoint() error {
	var at mark
	var data []byte
	err := c.writer.do(func() error {
		if at = c.writer.at; at.Position == c.checkpointed {
			return nil
		}
		data = encodeCheckpoint(at, c.catalog, int(c.checkpointSize+c.checkpointSize/8))
		return c.writer.settle()
	})
	if err != nil || data == nil {
		return err
	}
	if err := publish(c.dir, checkpointName, data, c.interrupted); err != nil {
		return err
	}
	if err := c.syncDirectory(); err != nil {
		return err
	}
	c.checkpointed, c.checkpointSize, c.sealedSince = at.Position, int64(len(data)), 0
	return nil
}

// syncDirectory ends the term if it fails: nobody can say any more which changes will last.
func (c *cleaner) syncDirectory() error {
	if err := c.dir.Sync(); err != nil {
		return c.writer.do(func() error { return err })
	}
	return nil
}

// reclaimAll goes from the oldest file on, since what a file must keep depends on those before it.
func (c *cleaner) reclaimAll(below uint32, uses map[uint32]*use, thorough bool) error {
	var failures error
	for _, number := range slices.Sorted(maps.Keys(c.files)) {
		if number >= below {
			break
		}
		if err := c.reclaim(c.files[number], uses[number], thorough); err != nil {
			if failures = errors.Join(failures, err); c.writer.do(c.term.Check) != nil || errors.Is(err, errInterrupted) {
				break
			}
		}
		if c.full.Load() {
			c.keepReserve() // which ends the costly compactions of a full disk as soon as it can
		}
	}
	return failures
}

func (c *cleaner) reclaim(file *sealedFile, u *use, thorough bool) error {
	if !file.described {
		if err := c.interrupted(); err != nil {
			return err
		}
		l, err := c.shelf.locator(file.file)
		if errors.Is(err, fs.ErrNotExist) && u == nil {
			return c.delete(file)
		} else if err != nil {
			return err
		}
		c.size.Add(l.about().length - file.length)
		file.summary, file.described = l.about(), true
		// Where many index files are lost, their tables must not pile up. The round's end reports a failure.
		_ = c.shelf.save(file.file, c.interrupted)
	}
	verdict, err := c.judge(file, u, thorough)
	switch verdict {
	case deleteFile:
		return c.delete(file)
	case compactFile:
		return c.compact(file)
	}
	return err
}

// release makes durable all that the cleaner has concluded about a file, and runs plan at that point.
func (c *cleaner) release(file uint32, plan func()) error {
	return c.writer.do(func() error {
		if err := c.writer.append(func() { c.writer.restate(file) }); err != nil {
			return err
		}
		plan()
		return c.writer.settle()
	})
}

func (c *cleaner) delete(file *sealedFile) error {
	if err := c.release(file.file, func() {}); err != nil {
		return err
	}
	return c.replace(file, nil, func() error {
		if err := c.interrupted(); err != nil {
			return err
		}
		return disk.Discard(c.dir, journal.FileName(file.file))
	})
}

// replace makes a change after which a file has the given table, or is gone for nil. The change is
// durable before the next, which may count on it.
func (c *cleaner) replace(file *sealedFile, t *table, change func() error) error {
	changed := false
	err := c.mirror.Reclaim(file.file, func() error {
		c.shelf.versions.Lock()
		defer c.shelf.versions.Unlock()
		if err := change(); err != nil {
			return err
		}
		c.shelf.set(file.file, t)
		changed = true
		return nil
	})
	if !changed {
		return err
	}
	c.size.Add(-file.length)
	if t == nil {
		delete(c.files, file.file)
	} else {
		*file = sealedFile{summary: t.summary, described: true}
		c.size.Add(t.length)
	}
	return errors.Join(err, disk.Discard(c.dir, indexName(file.file)), c.syncDirectory())
}
