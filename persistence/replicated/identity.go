package replicated

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"baton/persistence/kahadb/disk"
)

// identityFile is where a directory says whose it is.
const identityFile = "replica.json"

// identity is the content of identityFile.
type identity struct {
	// ID names the directory in the group's record.
	ID string `json:"id"`
	// Inode is that of the directory. A copy has another, and must not pass for the original:
	// it lacks whatever the original has acknowledged since.
	Inode   uint64  `json:"inode"`
	Cluster string  `json:"cluster,omitempty"`
	History history `json:"history,omitempty"`
	// HasJournal shows when somebody has deleted the journal and left this file.
	HasJournal bool `json:"hasJournal,omitempty"`
	// Pending is an installation that was begun, and must be finished before the files are used.
	Pending *plan `json:"pending,omitempty"`
}

func newID() string { return rand.Text()[:16] }

// readIdentity returns the zero identity for a directory that has none.
func readIdentity(dir disk.Dir) (found identity, err error) {
	data, err := disk.ReadFile(dir, identityFile)
	if errors.Is(err, fs.ErrNotExist) {
		return found, nil
	}
	if err != nil {
		return found, err
	}
	if err := json.Unmarshal(data, &found); err != nil || found.ID == "" {
		return found, refusal{fmt.Errorf("%s is damaged: move the directory away, and this node copies everything from the master", dir.Path(identityFile))}
	}
	return found, nil
}

func (i identity) save(dir disk.Dir) error {
	return writeFile(dir, identityFile, func(out io.Writer) error { return json.NewEncoder(out).Encode(i) })
}

// doubt says why a directory may not be the member that it names, or returns "".
func (i identity) doubt(inode uint64, hasJournal, byActiveMQ bool) string {
	switch {
	case i.Cluster != "" && byActiveMQ:
		return "ActiveMQ has written to the directory"
	case i.Inode != inode:
		return "the directory is a copy"
	case i.HasJournal && !hasJournal:
		return "the journal files were deleted"
	}
	return ""
}

func inodeOf(directory string) (uint64, error) {
	info, err := os.Stat(directory)
	if err != nil {
		return 0, err
	}
	return info.Sys().(*syscall.Stat_t).Ino, nil
}

// writeFile replaces a file durably and in one step.
func writeFile(dir disk.Dir, name string, write func(io.Writer) error) error {
	draft, err := disk.Draft(dir, name, write)
	if err == nil {
		err = dir.Rename(draft, name)
	}
	if err == nil {
		err = dir.Sync()
	}
	return err
}
