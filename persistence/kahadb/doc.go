// Package kahadb is the store in ActiveMQ's journal format.
//
// The journal alone is the state. Everything else is derived from it and repairs itself:
//
//   - The catalog (catalog.go) knows which messages are live, as sets of Seq, but not where they
//     are. A checkpoint is the catalog as of one place in the journal.
//   - A table (table.go) knows where the messages of one file are, but not which are live. An index
//     file (index.go) is the table of a sealed file.
//
// A Seq is the number of a file and the ordinal of an add among its destination's adds to that file.
// Every remove carries the Seq that it cancels, so replay needs no map of message ids, and a table
// can be rebuilt from its own file alone. A B-tree keyed by id, as in ActiveMQ, would cost a random
// write for each message.
//
// Baton's files hold no commits: a batch of the journal is atomic by its checksum, and the commit of
// a prepared transaction is its rollback followed by its changes. Files that ActiveMQ wrote are put
// into this form once (adopt.go), so nothing else has to know about ids or open transactions.
//
// A Store has two goroutines. The writer alone changes the catalog and the newest table; the cleaner
// alone writes index files and checkpoints, and deletes and compacts sealed files.
// Lock order: shelf.versions, shelf.scanning, then Store.mutex or shelf.mutex but never both.
package kahadb

import (
	"errors"
	"fmt"

	"baton/persistence"
	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
)

// ErrDamaged is wrapped by the error for a journal file that is missing or has lost data.
var ErrDamaged = errors.New("the journal is damaged")

func damaged(dir disk.Dir, at journal.Position, what string) error {
	return fmt.Errorf("%w: %s at offset %d: %s; restore the file from a backup, or save what is intact with `baton store salvage`",
		ErrDamaged, dir.Path(journal.FileName(at.File)), at.Offset, what)
}

func missing(dir disk.Dir, file uint32) error {
	return fmt.Errorf("%w: %s is missing or cut short; restore it from a backup, or save what is intact with `baton store salvage`, "+
		"or go on without it by deleting %s", ErrDamaged, dir.Path(journal.FileName(file)), dir.Path(checkpointName))
}

func makeSeq(file, ordinal uint32) persistence.Seq {
	return persistence.Seq(file)<<32 | persistence.Seq(ordinal)
}

func fileOf[T ~uint64](seq T) uint32 { return uint32(seq >> 32) }
