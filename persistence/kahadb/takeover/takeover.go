// Package takeover turns a KahaDB directory that ActiveMQ wrote last into one whose journal alone
// tells its state, which both brokers can then open without an index.
//
// ActiveMQ's clean-up trusts its index, so a replay of what it leaves can lose messages, bring
// them back or reorder them. Copying every message to the end of the journal cures that, but costs
// as much time and space as the backlog. So each destination in the index is compared with what a
// replay makes of it, and only those that differ are written again, in a patch.
//
// After each step, either broker finds the true state:
//
//  1. The files are synced, and their torn ends cut off, which both brokers would have ignored.
//  2. The patch is written under temporary names, which both ignore.
//  3. Its files are renamed, the first one last. Without the first, the others repeat what is true
//     already: adds of live messages do nothing. The first removes the destinations, and so makes
//     those adds count. ActiveMQ's index stays valid, since it replays the patch like any file.
//  4. The index is moved aside. From here on the journal is the state.
//  5. What was only there for the index is deleted.
package takeover

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/go-hclog"

	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/replay"
	"baton/protocol/openwire"
)

const (
	indexFile = replay.IndexName + ".data"
	// leavingFile is the index between steps 4 and 5, and asideFile after them. Nothing reads it.
	leavingFile = indexFile + ".leaving"
	asideFile   = indexFile + ".activemq"
)

// Options describes the directory to take over.
type Options struct {
	Directory string
	// IndexDirectory holds ActiveMQ's index, if Directory does not.
	IndexDirectory string
	// MaxFileLength is the size at which the patch starts a new file.
	MaxFileLength int64
	Logger        hclog.Logger
	// Check fails if the lock is lost. It is called before every change to the directory.
	Check func() error
	// Disk, if a test sets it, makes the changes to Directory.
	Disk disk.Dir
}

func (o *Options) dir(path string) disk.Dir {
	if o.Disk != nil && path == o.Directory {
		return o.Disk
	}
	return disk.OS(path)
}

func (o *Options) indexDirectory() string { return cmp.Or(o.IndexDirectory, o.Directory) }

func exists(path ...string) bool {
	_, err := os.Lstat(filepath.Join(path...))
	return !errors.Is(err, os.ErrNotExist)
}

// Pending reports whether ActiveMQ wrote last.
func Pending(options Options) bool {
	return exists(options.indexDirectory(), indexFile) || exists(options.indexDirectory(), leavingFile)
}

// Members returns the directories of the stores in an mKahaDB directory, and none for any other.
// One that cannot be listed is among them, so that whoever reads it fails instead of leaving it out.
func Members(directory string) []string {
	const transactionLog = "txStore"
	if !exists(directory, transactionLog) {
		return nil
	}
	entries, _ := os.ReadDir(directory) // whoever opens the directory reports an error
	var members []string
	for _, entry := range entries {
		member := filepath.Join(directory, entry.Name())
		files, err := journal.List(disk.OS(member))
		unlisted := err != nil && !errors.Is(err, syscall.ENOTDIR)
		if name := entry.Name(); name != transactionLog && name != "lost+found" && (len(files) > 0 || unlisted || exists(member, indexFile) && err == nil) {
			members = append(members, member)
		}
	}
	return members
}

var errNeedsCopy = errors.New("it needs a copy")

// Unsupported reports whether an error of Check is about the kind of store, rather than about
// damage, which a live master's writes can look like.
func Unsupported(err error) bool {
	return errors.Is(err, errNeedsCopy) || errors.Is(err, replay.ErrLayout)
}

// Check refuses the kinds of store that cannot be taken over in place. It reads one page.
func Check(options Options) error {
	remedy := fmt.Errorf("%w: stop ActiveMQ, run `baton store copy %s NEW_DIRECTORY`, and use <kahaDB directory=\"NEW_DIRECTORY\"/>",
		errNeedsCopy, options.Directory)
	if len(Members(options.Directory)) > 0 {
		return fmt.Errorf("%s is an mKahaDB store, so %w", options.Directory, remedy)
	}
	index, err := replay.OpenIndex(options.indexDirectory())
	if err != nil {
		return advise(options, err)
	}
	defer index.Close()
	// No crash may leave an index of one version beside messages of another, so there is no
	// converting in place. Version 12 stores the same bytes as 11.
	if index != nil && (index.OpenWireVersion < openwire.StoreVersion || index.OpenWireVersion > openwire.MaxVersion) {
		return fmt.Errorf("%s holds messages in OpenWire version %d, and Baton stores version %d, so %w",
			options.Directory, index.OpenWireVersion, openwire.StoreVersion, remedy)
	}
	return nil
}

// Run takes the directory over if ActiveMQ wrote last. The caller holds the lock. If Run refuses the
// store, it has changed nothing.
func Run(options Options) error {
	if err := Check(options); err != nil {
		return err
	}
	if exists(options.indexDirectory(), indexFile) {
		if err := takeOver(options); err != nil {
			return fmt.Errorf("cannot take over from ActiveMQ: %w", err)
		}
	}
	if exists(options.indexDirectory(), leavingFile) {
		return tidy(options)
	}
	return nil
}

func takeOver(options Options) error {
	started := time.Now()
	options.Logger.Info("ActiveMQ wrote this store last; reading its index", "directory", options.Directory)
	if err := discardDrafts(options); err != nil {
		return err
	}
	store, err := replay.Open(options.Directory, options.indexDirectory(), nil)
	if err != nil {
		return advise(options, err)
	}
	defer store.Close()
	plan, err := NewPlan(options, store)
	if err != nil {
		return err
	}
	if err := Seal(options, store.Journal); err != nil {
		return err
	}
	if err := plan.write(); err != nil {
		return advise(options, err)
	}
	if err := rename(options, options.dir(options.indexDirectory()), indexFile, leavingFile); err != nil {
		return err
	}
	options.Logger.Info("took the store over from ActiveMQ", "rewritten_destinations", len(plan.Restated),
		"written", humanize.IBytes(uint64(plan.Bytes)), "took", time.Since(started).Round(time.Millisecond))
	return nil
}

// Seal prepares a scanned journal for a higher file, since a torn batch is forgiven only in the
// highest one. It cuts off torn ends, and syncs what a killed ActiveMQ left in the page cache, which
// a power cut could still tear.
func Seal(options Options, j *replay.Journal) error {
	for _, file := range j.Files {
		if !file.Broken {
			if err := syncFile(options.dir(options.Directory), journal.FileName(file.Number)); err != nil {
				return err
			}
			continue
		}
		if err := options.Check(); err != nil {
			return err
		}
		options.Logger.Warn("cutting off a write that ActiveMQ did not finish", "file", journal.FileName(file.Number), "offset", file.End)
		appender, err := journal.Resume(options.dir(options.Directory), file.Number, file.End)
		if err != nil {
			return err
		}
		if err := appender.Close(); err != nil {
			return err
		}
	}
	return nil
}

// syncFile makes durable what a killed ActiveMQ has left in the system's cache.
func syncFile(dir disk.Dir, name string) error {
	file, err := dir.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// tidy deletes the rest of the index, and the compacted files that a replay skips: it would stop
// skipping one when Baton deletes its source.
func tidy(options Options) error {
	dir, indexDir := options.dir(options.Directory), options.dir(options.indexDirectory())
	skipped, err := replay.SkippedFiles(options.Directory)
	if err != nil {
		return err
	}
	if err := discard(options, dir, skipped...); err != nil {
		return err
	}
	if err := discard(options, indexDir, replay.IndexName+".redo", replay.IndexName+".free"); err != nil {
		return err
	}
	return rename(options, indexDir, leavingFile, asideFile)
}

// discardDrafts frees the space that a crashed attempt has left taken.
func discardDrafts(options Options) error {
	dir := options.dir(options.Directory)
	names, err := dir.List()
	if err != nil {
		return err
	}
	return discard(options, dir, slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, disk.TemporarySuffix) })...)
}

func discard(options Options, dir disk.Dir, names ...string) error {
	for _, name := range names {
		if err := options.Check(); err != nil {
			return err
		}
		if err := disk.Discard(dir, name); err != nil {
			return err
		}
	}
	return dir.Sync()
}

func rename(options Options, dir disk.Dir, from, to string) error {
	if err := options.Check(); err != nil {
		return err
	}
	if err := dir.Rename(from, to); err != nil {
		return err
	}
	return dir.Sync()
}
