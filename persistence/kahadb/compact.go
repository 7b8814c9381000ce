package kahadb

import (
	"errors"

	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/seqset"
	"baton/protocol/message"
)

// compaction rewrites one sealed file without its dead records. It works from a copy of what the
// catalog said of that file at one durable point, and so needs no lock.
type compaction struct {
	*cleaner
	number uint32
	purged uint32
	// kept has the destinations that existed in the file's time and still do.
	kept map[message.Destination]*keeping
	// governing is set if the file's drops, unsubscribes and rollbacks are needed for earlier files.
	governing bool
	// remaining caches which adds other compacted files still have.
	remaining map[remainderKey]*seqset.Set
}

type keeping struct {
	live       *seqset.Set
	subscribed map[string]bool // the keys whose subscriptions were made in the file
}

type remainderKey struct {
	file        uint32
	destination message.Destination
}

// plan runs on the writer's goroutine.
func (p *compaction) plan() {
	p.purged = p.writer.at.File - 1
	for name, d := range p.catalog.destinations {
		if d.born > p.number {
			continue
		}
		k := &keeping{live: d.live(p.number, p.number)}
		for key, b := range d.subscriptions {
			if b.born == p.number {
				if k.subscribed == nil {
					k.subscribed = map[string]bool{}
				}
				k.subscribed[key] = true
			}
		}
		p.kept[name] = k
	}
}

func (p *compaction) keeps(op *operation) (bool, error) {
	k := p.kept[op.Destination]
	switch {
	case op.governs != 0 && op.governs < p.number && p.governing:
		return true, nil
	case k == nil || !op.Transaction.IsZero():
		return false, nil
	case op.Kind == journal.Add || op.Kind == journal.Remove && fileOf(op.seq) == p.number:
		return k.live.Has(uint64(op.seq)), nil
	case op.Kind == journal.Remove:
		return p.stillStored(op)
	case op.Kind == journal.Subscription:
		// Earlier subscriptions under the same key stay too, with whatever ended them.
		return k.subscribed[op.Key], nil
	}
	return op.Kind == journal.RemoveDestination && len(k.subscribed) > 0, nil
}

// stillStored reports whether the add that a remove cancels may be in an earlier file.
func (p *compaction) stillStored(op *operation) (bool, error) {
	target := p.files[fileOf(op.seq)]
	if target == nil || target.header.Purged == 0 {
		return target != nil, nil
	}
	key := remainderKey{target.file, op.Destination}
	present, known := p.remaining[key]
	if !known {
		l, err := p.shelf.locator(target.file)
		if err != nil {
			return false, err
		}
		present = l.present(op.Destination)
		p.remaining[key] = present
	}
	return present != nil && present.Has(uint64(op.seq)), nil
}

// write copies what is to be kept, and returns how many records that was.
func (p *compaction) write(file disk.File, t *table) (records int, err error) {
	src, err := openSource(p.dir, p.number)
	if err != nil {
		return 0, err
	}
	defer src.Close()
	out, err := startDraft(file, t, nil)
	if err != nil {
		return 0, err
	}
	old := newTable(p.number, src.header) // gives the adds their Seqs
	err = src.scan(src.size, func(op *operation) error {
		if err := old.observe(op); err != nil {
			return err
		}
		if keep, err := p.keeps(op); !keep {
			return err
		}
		if op.audited = false; op.Kind == journal.Add {
			op.ordinal = uint32(op.seq)
		}
		records++
		out.emit(op)
		return out.pace()
	})
	if err != nil {
		return 0, err
	}
	return records, out.flush()
}

var errNothingKept = errors.New("nothing in the file is needed")

func (c *cleaner) compact(file *sealedFile) error {
	p := &compaction{
		cleaner: c, number: file.file, governing: len(c.governed(file)) > 0,
		kept: map[message.Destination]*keeping{}, remaining: map[remainderKey]*seqset.Set{},
	}
	if err := c.release(file.file, p.plan); err != nil {
		return err
	}
	name, t := journal.FileName(file.file), newTable(file.file, newHeader(p.purged, 0))
	draft, err := disk.DraftFile(c.dir, name, func(out disk.File) error {
		records, err := p.write(out, t)
		if err == nil && records == 0 {
			return errNothingKept
		}
		return err
	})
	if errors.Is(err, errNothingKept) {
		return c.delete(file)
	} else if err != nil {
		return err
	}
	if err := c.replace(file, t, func() error { return rename(c.dir, draft, name, c.interrupted) }); err != nil {
		return errors.Join(err, disk.Discard(c.dir, draft))
	}
	return nil
}
