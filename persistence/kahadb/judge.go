package kahadb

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
	bytes      int64 // of the adds, estimated
	subscribed bool
	inDoubt    bool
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
	for _, d := range c.destinations {
		for _, b := range d.subscriptions {
			of(b.born).subscribed = true
		}
		var u *use
		var file uint32
		for seq, count := range d.live(0, lastFile).Runs {
			if u == nil || fileOf(seq) != file {
				file, u = fileOf(seq), of(fileOf(seq))
			}
			u.adds += int64(count)
			u.bytes += int64(count) * d.meanSize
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

// bytesOf estimates the size of a file's live adds. In a compacted file it goes by their number
// alone, so that a poor guess at their size cannot have the file rewritten for each that dies.
func (u *use) bytesOf(file *summary) int64 {
	switch {
	case u == nil || file.adds == 0:
		return 0
	case u.adds >= file.adds || file.header.Purged != 0:
		return int64(float64(file.addBytes) * float64(u.adds) / float64(file.adds))
	}
	return min(u.bytes, file.addBytes)
}

// sealedFile is the cleaner's view of a file.
type sealedFile struct {
	summary
	described bool // else only its number and length are known
	// sparse is one more than the live adds that it had when it was last found worth compacting.
	sparse int64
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

func (c *cleaner) judge(file *sealedFile, u *use, thorough bool) verdict {
	if u != nil && u.inDoubt {
		return keepFile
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
			return deleteFile
		}
		for _, earlier := range governed {
			earlier.blocking = earlier.blocking || earlier.length <= c.options.MaxFileLength/8
		}
	}
	live := u.bytesOf(&file.summary)
	garbage := file.length - live - needed
	if file.header.Purged != 0 {
		garbage = file.addBytes - live + doubtful + spent
		if file.addBytes > 0 {
			garbage += int64(float64(file.removes[file.file]) * (1 - float64(live)/float64(file.addBytes)))
		}
	}
	worthwhile := file.length / 2
	if c.full.Load() {
		worthwhile = file.length / 8 // or acknowledgements would use up the reserve and free nothing
	}
	if !file.blocking && garbage < worthwhile {
		return keepFile
	}
	was := file.sparse
	if file.sparse = 1; u != nil {
		file.sparse += u.adds
	}
	if thorough || file.sparse == was {
		return compactFile
	}
	return keepFile
}
