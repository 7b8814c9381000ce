package kahadb

import (
	"errors"

	"baton/persistence/kahadb/seqset"
	"baton/protocol/message"
)

// What a file must keep, so that a replay by either broker gives the same state:
//
//   - live adds, subscriptions that exist, and all of a file with a transaction in doubt;
//   - a remove, as long as its add is in a file;
//   - a drop, unsubscribe or rollback, until every file from the first that it governs up to its own
//     has been deleted, or compacted since.
//
// Nothing is ever copied forward but the marks of queues and the audit, which have no order.

// use is what the catalog needs of one file. It is nil if that is nothing.
type use struct {
	adds       int64
	holdings   []*holding // those that have the adds
	subscribed bool
	inDoubt    bool
}

// holding is a copy of a destination's live messages.
type holding struct {
	name message.Destination
	live *seqset.Set
}

func (u *use) liveAdds() int64 {
	if u == nil {
		return 0
	}
	return u.adds
}

// census returns the use of each file.
func (c *catalog) census() map[uint32]*use {
	uses := map[uint32]*use{}
	of := func(file uint32) *use {
		if uses[file] == nil {
			uses[file] = new(use)
		}
		return uses[file]
	}
	for name, d := range c.destinations {
		for _, b := range d.subscriptions {
			of(b.born).subscribed = true
		}
		var u *use
		var file uint32
		h := &holding{name, d.live(0, lastFile)}
		for seq, count := range h.live.Runs {
			if u == nil || fileOf(seq) != file {
				file, u = fileOf(seq), of(fileOf(seq))
				u.holdings = append(u.holdings, h)
			}
			u.adds += int64(count)
		}
	}
	for _, tx := range c.transactions {
		for _, at := range tx.records {
			of(at.file).inDoubt = true
		}
		if tx.preparedIn != 0 {
			of(tx.preparedIn).inDoubt = true
		}
	}
	return uses
}

// sealedFile is the cleaner's view of a file.
type sealedFile struct {
	summary
	described bool // else only its number and length are known
	looked    bool
	dead      int64 // adds, at the last look
	// weighedDead is how many adds were dead when it was last weighed, and deadBytes their size.
	weighedDead, deadBytes int64
	// blocking is set if a later file could go once this one has been compacted.
	blocking bool
}

type verdict int

const (
	keepFile verdict = iota
	deleteFile
	compactFile
)

// governed returns the files that may still hold what file's drops, unsubscribes and rollbacks cancel.
func (c *cleaner) governed(file *sealedFile) []*sealedFile {
	var files []*sealedFile
	if file.governs != 0 {
		for number, earlier := range c.files {
			if file.governs <= number && number < file.file && earlier.header.Purged < file.file {
				files = append(files, earlier)
			}
		}
	}
	return files
}

func (c *cleaner) judge(file *sealedFile, u *use, thorough bool) (verdict, error) {
	if u != nil && u.inDoubt {
		return keepFile, nil
	}
	// The removes of a file that has been compacted since are probably needed no more.
	var needed, doubtful, spent int64
	for number, size := range file.removes {
		switch target := c.files[number]; {
		case target == file:
		case target == nil:
			spent += size
		case target.header.Purged > file.header.Purged:
			doubtful += size
		default:
			needed += size
		}
	}
	if u == nil && needed+doubtful == 0 {
		governed := c.governed(file)
		if len(governed) == 0 {
			return deleteFile, nil
		}
		for _, earlier := range governed {
			earlier.blocking = earlier.blocking || earlier.length <= c.options.MaxFileLength/8
		}
	}
	dead := file.adds - u.liveAdds()
	settled := file.looked && file.dead == dead
	if file.dead, file.looked = dead, true; !thorough && !settled {
		return keepFile, nil
	}
	if err := c.weigh(file, u); errors.Is(err, errMismatch) {
		return compactFile, nil // which makes a new index file, or shows what is damaged
	} else if err != nil {
		return keepFile, err
	}
	garbage := file.length - file.addBytes + file.deadBytes - needed
	if file.header.Purged != 0 {
		garbage = file.deadBytes + doubtful + spent + share(file.removes[file.file], dead, file.adds)
	}
	worthwhile := file.length / 2
	if c.full.Load() {
		worthwhile = file.length / 64 // or acknowledgements would use up the reserve and free nothing
	}
	if file.blocking || garbage >= worthwhile {
		return compactFile, nil
	}
	return keepFile, nil
}

// share returns the part of bytes that some of all things stand for.
func share(bytes, some, all int64) int64 { return bytes * some / max(all, 1) }

// weigh brings deadBytes up to date. A guess by the number of messages would let a small one pin a
// large neighbour for good.
func (c *cleaner) weigh(file *sealedFile, u *use) error {
	if file.weighedDead == file.dead {
		return nil
	}
	var live int64
	if u.liveAdds() > 0 {
		var err error
		if live, err = c.shelf.weigh(file.file, u.holdings); err != nil {
			return err
		}
	}
	file.weighedDead, file.deadBytes = file.dead, file.addBytes-live
	return nil
}
