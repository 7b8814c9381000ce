package kahadb

import (
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/persistence/kahadb/disk"
)

// SyncStrategy is journalDiskSyncStrategy.
type SyncStrategy string

// Only SyncAlways keeps confirmed messages through a power cut.
const (
	SyncAlways   SyncStrategy = "always"   // before every confirmation
	SyncPeriodic SyncStrategy = "periodic" // within SyncInterval of a write
	SyncNever    SyncStrategy = "never"    // only at checkpoints and at the end of a file
)

// A batch may start near the end of a file, and the two together must fit ActiveMQ's offsets.
const (
	maxBatchSize  = 1<<30 - 1<<20
	maxFileLength = 1 << 30
	minFileLength = 1 << 10
)

// Options configures a store. The fields are named after the attributes of <kahaDB>.
type Options struct {
	Directory string
	// IndexDirectory is where ActiveMQ keeps db.data, if not in Directory.
	IndexDirectory string
	// MaxFileLength is journalMaxFileLength. A larger batch gets a file of its own.
	MaxFileLength int64
	Sync          SyncStrategy
	SyncInterval  time.Duration
	// CheckpointInterval and CleanupInterval say how often to do these when no file fills up.
	// A CleanupInterval of 0 turns clean-up off, and a CheckpointInterval of 0 timed checkpoints.
	CheckpointInterval time.Duration
	CleanupInterval    time.Duration
	// IndexCacheSize bounds the memory for index files, in pages of 4 KiB.
	IndexCacheSize int
	// IgnoreMissingFiles is ignoreMissingJournalfiles: start without the messages of a lost file.
	IgnoreMissingFiles bool
	// Replica says that a Follower has the directory to itself, beside what copies the journal in.
	Replica bool
	Logger  hclog.Logger

	// Disk replaces Directory in tests. ActiveMQ's files are read from Directory all the same.
	Disk disk.Dir
	// manual leaves it to a test to run the rounds of the cleaner.
	manual bool
}

// DefaultOptions returns ActiveMQ's defaults, with no directory.
func DefaultOptions() Options {
	return Options{
		MaxFileLength:      32 << 20,
		Sync:               SyncAlways,
		SyncInterval:       time.Second,
		CheckpointInterval: 5 * time.Second,
		CleanupInterval:    30 * time.Second,
		IndexCacheSize:     10_000,
		Logger:             hclog.NewNullLogger(),
	}
}

// Validate returns an error that names the attribute at fault.
func (o Options) Validate() error {
	switch {
	case o.Directory == "" && o.Disk == nil:
		return errors.New("directory is not set")
	case o.MaxFileLength < minFileLength || o.MaxFileLength > maxFileLength:
		return fmt.Errorf("journalMaxFileLength is %d bytes; use 1kb to 1gb", o.MaxFileLength)
	case o.Sync != SyncAlways && o.Sync != SyncPeriodic && o.Sync != SyncNever:
		return fmt.Errorf("journalDiskSyncStrategy is %q; use always, periodic or never", o.Sync)
	case o.Sync == SyncPeriodic && o.SyncInterval <= 0:
		return errors.New("journalDiskSyncInterval must be above 0")
	case o.CheckpointInterval < 0 || o.CleanupInterval < 0 || o.IndexCacheSize < 0:
		return errors.New("checkpointInterval, cleanupInterval and indexCacheSize must not be negative")
	}
	return nil
}

func (o Options) dir() disk.Dir {
	if o.Disk != nil {
		return o.Disk
	}
	return disk.OS(o.Directory)
}

func (o Options) logger() hclog.Logger {
	if o.Logger == nil {
		return hclog.NewNullLogger()
	}
	return o.Logger
}
