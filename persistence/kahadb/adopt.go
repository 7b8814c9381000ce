package kahadb

import (
	"errors"
	"hash/maphash"
	"io"

	"baton/persistence"
	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
	"baton/protocol/message"
)

// ActiveMQ's batches name messages by id and spread transactions over files. A master rewrites each
// file that has any, once and in place, so that it tells the same history in Baton's form: see
// operation.go. Either broker can open the directory at any point of that. Teaching replay, the
// index and compaction both forms would put that cost into every one of them for good.

// errAdopted ends the reading of a file that has been replaced.
var errAdopted = errors.New("the file has been adopted")

// adoptRest rewrites the current file from the given batch on, and replays the result.
func (f *Follower) adoptRest(src *source, first journal.Batch, sealed bool) error {
	if f.fence == nil || f.rebuild == nil {
		return errForeign
	}
	if f.interrupted() != nil {
		return errInterrupted
	}
	if src.header.Purged != 0 {
		return src.damaged(first.Offset, "another broker has appended to a compacted file, so the files after it are lost")
	}
	a, err := f.adopter(src)
	if err != nil {
		return err
	}
	name := journal.FileName(src.number)
	draft, err := disk.DraftFile(f.dir, name, func(file disk.File) error {
		if err := a.start(file, src, f.table, f.at.Offset); err != nil {
			return err
		}
		if err := a.adoptBatch(first); err != nil {
			return err
		}
		if err := eachBatch(&f.reader, a.adoptBatch); err != nil {
			return err
		}
		return errors.Join(f.checkEnd(src, f.reader.Offset(), sealed), a.finish())
	})
	if err == nil {
		err = rename(f.dir, draft, name, f.fence)
	}
	if err == nil {
		err = f.dir.Sync() // the next file's hints count on this one
	}
	if err != nil {
		return err
	}
	f.at.Offset, f.at.salt, f.at.last, f.synced = a.offset, f.table.header.Salt, a.last, a.offset
	f.rebuild.report(f.log, src.number)
	return errAdopted
}

// adopter returns the one that has seen all files so far, or else a new one.
func (f *Follower) adopter(src *source) (*adopter, error) {
	if !f.rebuild.foreign {
		// ActiveMQ's batches are the only sign that it may have deleted files.
		if err := errors.Join(disk.Discard(f.dir, checkpointName), f.dir.Sync()); err != nil {
			return nil, err
		}
		f.rebuild.foreign = true
	}
	if err := f.needTable(src); err != nil || f.rebuild.adopter != nil {
		return f.rebuild.adopter, err
	}
	f.rebuild.adopter = &adopter{
		shelf:   f.shelf,
		draft:   &draft{encoder: encoder{catalog: f.catalog}},
		seeds:   [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		ids:     map[message.Destination]map[digest]added{},
		pending: map[message.TransactionID][]journal.Record{},
	}
	return f.rebuild.adopter, f.rebuild.adopter.learnIDs()
}

// adopter turns ActiveMQ's commands into Baton's operations.
type adopter struct {
	*draft
	shelf   *shelf
	written io.ReaderAt // the draft
	decoder journal.Decoder
	seeds   [2]maphash.Seed
	// ids has every live message, and perhaps some that an unsubscribe has ended.
	ids map[message.Destination]map[digest]added
	// pending holds the records of open transactions, which mostly commit within the same file.
	pending map[message.TransactionID][]journal.Record
}

// digest stands for a message id.
type digest [2]uint64

type added struct {
	seq persistence.Seq
	entry
}

func (a *adopter) digest(id []byte) digest {
	return digest{maphash.Bytes(a.seeds[0], id), maphash.Bytes(a.seeds[1], id)}
}

func (a *adopter) remember(d message.Destination, id []byte, add added) {
	if a.ids[d] == nil {
		a.ids[d] = map[digest]added{}
	}
	a.ids[d][a.digest(id)] = add
}

// resolve returns the Seq of the live message with a command's id, or 0.
func (a *adopter) resolve(c *journal.Command) persistence.Seq {
	if seq := a.ids[c.Destination][a.digest(c.MessageID)].seq; seq != 0 && a.catalog.find(c.Destination).holds(seq) {
		return seq
	}
	return 0
}

// learnIDs reads the ids of the messages that Baton's own files have left live.
func (a *adopter) learnIDs() error {
	for name, d := range a.catalog.destinations {
		var all backlog
		all.levels[0] = *d.live(0, lastFile)
		for from := (persistence.Cursor{}); ; {
			seqs := all.after(from, maxPage).seqs
			if len(seqs) == 0 {
				break
			}
			records, entries, err := a.shelf.fetch(name, inFirstFile(seqs), func(entries []entry) int { return fitting(entries, 4<<20, true) })
			if err != nil {
				return err
			}
			for i, record := range records {
				var c journal.Command
				if err := a.decoder.Decode(record, &c); err != nil {
					return err
				}
				from.After = persistence.Seq(seqs[i])
				a.remember(name, c.MessageID, added{from.After, entries[i]})
			}
		}
	}
	return nil
}

// start begins a file's draft with the first kept bytes of the original, which are Baton's own.
func (a *adopter) start(file disk.File, src *source, t *table, kept uint32) (err error) {
	a.written = file
	if kept == 0 {
		t.header = newHeader(0, 0)
		a.draft, err = startDraft(file, t, a.catalog)
		return err
	}
	a.draft = &draft{encoder: encoder{table: t, catalog: a.catalog}, file: file}
	a.begin(kept, kept)
	_, err = io.Copy(io.NewOffsetWriter(file, 0), io.NewSectionReader(src, 0, int64(kept)))
	return err
}

// finish carries the open transactions over to the next file.
func (a *adopter) finish() error {
	for id := range a.pending {
		if err := a.postpone(id); err != nil {
			return err
		}
	}
	return a.flush()
}
