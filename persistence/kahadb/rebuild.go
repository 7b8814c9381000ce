package kahadb

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
)

// progressInterval is how often a long rebuild says how far it has come.
const progressInterval = 2 * time.Second

// rebuild is a replay of the whole journal, with its gaps and compacted files.
type rebuild struct {
	files   []uint32
	headers map[uint32]journal.Header // of the files as they were read
	// lost is a file that the checkpoint needed. Only a turn of ActiveMQ's excuses its absence.
	lost    uint32
	foreign bool
	adopter *adopter

	started, reported time.Time
}

func (r *rebuild) covers(file uint32) bool { return r != nil && file <= r.files[len(r.files)-1] }

// passed notes that a batch of Baton's has been replayed, of which the adopter knows nothing.
func (r *rebuild) passed(log hclog.Logger, file uint32) {
	if r != nil {
		r.adopter = nil
		r.report(log, file)
	}
}

func (r *rebuild) report(log hclog.Logger, file uint32) {
	if time.Since(r.reported) > progressInterval {
		r.reported = time.Now()
		done, _ := slices.BinarySearch(r.files, file)
		log.Info("rebuilding the index", "file", journal.FileName(file), "files_done", done, "files", len(r.files))
	}
}

func (f *Follower) startRebuild(lost uint32) error {
	files, err := journal.List(f.dir)
	if err != nil {
		return err
	}
	if f.options.IgnoreMissingFiles && lost != 0 {
		f.log.Warn("a journal file is missing or cut short; going on without its messages, as ignoreMissingJournalfiles says",
			"file", f.dir.Path(journal.FileName(lost)))
		lost = 0
	}
	if len(files) == 0 && lost != 0 {
		return missing(f.dir, lost)
	}
	now := time.Now()
	f.replay = replay{catalog: newCatalog(), shelf: newShelf(f.options), ahead: files, listed: now}
	if len(files) > 0 {
		f.rebuild = &rebuild{files: files, headers: map[uint32]journal.Header{}, lost: lost, started: now, reported: now}
		if f.fence != nil {
			f.log.Info("rebuilding the index from the journal", "directory", f.dir.Path(""), "files", len(files))
		}
	}
	return f.advance()
}

func (f *Follower) finishRebuild() error {
	r := f.rebuild
	if f.rebuild = nil; r == nil {
		return nil
	}
	if r.lost != 0 && !r.foreign {
		return missing(f.dir, r.lost)
	}
	// Beside a master's clean-up, the files read first may have lost adds whose removes were already
	// gone from those read later.
	for file, header := range r.headers {
		src, err := describe(f.dir, file)
		if errors.Is(err, fs.ErrNotExist) || err == nil && src.header != header && !r.foreign {
			return &staleError{file, false}
		} else if err != nil {
			return err
		}
	}
	if f.fence != nil {
		f.log.Info("rebuilt the index", "took", time.Since(r.started).Round(time.Millisecond))
	}
	return nil
}

// DiscardIndex removes all that was derived from the journal. Call it, and take a new Follower,
// before changing journal files in any way but a master's.
func DiscardIndex(options Options) error {
	dir := options.dir()
	names, err := dir.List()
	if err != nil {
		return err
	}
	for _, name := range names {
		if name == checkpointName || isIndexName(name) {
			if err := disk.Discard(dir, name); err != nil {
				return err
			}
		}
	}
	return dir.Sync()
}

// removeStrays removes index files that have no journal file and, if asked, all drafts.
func removeStrays(dir disk.Dir, drafts bool) error {
	names, err := dir.List()
	wanted := map[string]bool{}
	for _, name := range names {
		if file, ok := journal.ParseFileName(name); ok {
			wanted[indexName(file)] = true
		}
	}
	for _, name := range names {
		if isIndexName(name) && !wanted[name] || drafts && strings.HasSuffix(name, disk.TemporarySuffix) {
			err = errors.Join(err, disk.Discard(dir, name))
		}
	}
	return err
}
