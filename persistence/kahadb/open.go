package kahadb

import (
	"errors"
	"io"
	"io/fs"
	"slices"

	"baton/lock"
	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/takeover"
)

// Open opens the store for a term that the caller holds. The mirror may be nil.
func Open(options Options, term lock.Term, mirror Mirror) (*Store, error) {
	return NewFollower(options).Open(term, mirror)
}

// Open replays the rest of the journal and returns the store for a term that the caller holds.
// The mirror may be nil. Afterwards the Follower is as good as new.
func (f *Follower) Open(term lock.Term, mirror Mirror) (*Store, error) {
	store, err := f.open(term, mirror)
	if isFull(err) && f.dir.Remove(reserveName) == nil {
		return f.open(term, mirror)
	}
	return store, err
}

func (f *Follower) open(term lock.Term, mirror Mirror) (*Store, error) {
	f.fence = term.Check
	defer func() { f.fence, f.replay, f.reader, f.parser = nil, replay{}, journal.Reader{}, parser{} }()
	if err := errors.Join(f.options.Validate(), term.Check()); err != nil {
		return nil, err
	}
	if err := f.takeOver(); err != nil {
		return nil, err
	}
	if err := removeStrays(f.dir, true); err != nil {
		return nil, err
	}
	if err := f.catchUp(); err != nil {
		return nil, err
	}
	files, err := f.checkFiles()
	if err != nil {
		return nil, err
	}
	if err := f.endLastFile(); err != nil {
		return nil, err
	}
	lengths, err := f.measure(files)
	if err != nil {
		return nil, err
	}
	return startStore(f, lengths, term, mirror)
}

// Takeover returns the options with which the directory is taken over from ActiveMQ.
func (o Options) Takeover() takeover.Options {
	return takeover.Options{Directory: o.Directory, IndexDirectory: o.IndexDirectory, MaxFileLength: o.MaxFileLength, Logger: o.logger(), Disk: o.Disk}
}

func (o Options) activeMQWroteLast() bool { return o.Directory != "" && takeover.Pending(o.Takeover()) }

// takeOver makes the journal alone tell the state, if ActiveMQ was master last.
func (f *Follower) takeOver() error {
	if f.options.Directory == "" {
		return nil
	}
	if err := disk.OS(f.options.Directory).Make(); err != nil {
		return err
	}
	options := f.options.Takeover()
	options.Check = f.fence
	if err := takeover.Check(options); err != nil {
		return &refusal{err}
	}
	if f.options.activeMQWroteLast() {
		f.replay = replay{}
		if err := DiscardIndex(f.options); err != nil {
			return err
		}
	}
	if err := takeover.Run(options); err != nil {
		return &refusal{err}
	}
	return nil
}

// refusal is an error that trying again cannot cure.
type refusal struct{ error }

func (r *refusal) Unwrap() error { return r.error }

// checkFiles lists the journal, and makes sure that no file with a live message has been lost.
func (f *Follower) checkFiles() ([]uint32, error) {
	files, err := journal.List(f.dir)
	if err != nil {
		return nil, err
	}
	for file := range f.catalog.census() {
		if _, found := slices.BinarySearch(files, file); found {
			continue
		}
		if !f.options.IgnoreMissingFiles {
			return nil, missing(f.dir, file)
		}
		return files, f.startRebuild(file)
	}
	return files, nil
}

// endLastFile cuts off a torn tail and makes the rest durable, since a higher file is to follow.
func (f *Follower) endLastFile() error {
	if f.at.File == 0 {
		return nil
	}
	src, err := f.openCurrent()
	if err != nil {
		return err
	}
	defer src.Close()
	if err := errors.Join(f.checkEnd(src, int64(f.at.Offset), false), f.fence()); err != nil {
		return err
	}
	if err := f.rewriteUnsynced(src); err != nil {
		return err
	}
	return f.seal()
}

// checkEnd fails if the intact batches of a file end because of damage.
func (f *Follower) checkEnd(src *source, offset int64, sealed bool) error {
	tail, err := src.checkTail(offset, sealed)
	if tail == journal.Torn {
		f.log.Warn("cutting off a write that a crash left unfinished", "file", f.dir.Path(journal.FileName(src.number)), "offset", offset)
	}
	return err
}

// rewriteUnsynced writes the last batches again. If the previous master's sync failed, the system
// may show them from its cache and yet consider them written, so that syncing alone would do nothing.
func (f *Follower) rewriteUnsynced(src *source) error {
	file, err := f.dir.Edit(journal.FileName(src.number))
	if err != nil {
		return err
	}
	start := int64(min(f.synced, f.at.Offset))
	_, err = io.Copy(io.NewOffsetWriter(file, start), io.NewSectionReader(src, start, int64(f.at.Offset)-start))
	return errors.Join(err, file.Close())
}

// seal ends the current file where the replay stands.
func (f *Follower) seal() error {
	appender, err := journal.Resume(f.dir, f.at.File, int64(f.at.Offset))
	if err != nil {
		return err
	}
	if f.table != nil {
		f.table.length = int64(f.at.Offset) + int64(len(journal.EndMark))
	}
	return appender.Close()
}

// measure returns the lengths of the files, and drops the tables of those that have changed since
// they were followed.
func (f *Follower) measure(files []uint32) (map[uint32]int64, error) {
	lengths, followed := map[uint32]int64{}, f.shelf
	f.shelf = newShelf(f.options)
	for _, file := range files {
		src, err := describe(f.dir, file)
		if errors.Is(err, fs.ErrNotExist) {
			continue // it was dead, and the previous master has just got round to it
		} else if err != nil {
			return nil, err
		}
		if t := followed.tables[file]; t != nil && src.matches(&t.summary) {
			f.shelf.set(file, t)
		}
		lengths[file] = src.size
	}
	return lengths, nil
}
