package replicated

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
)

// stagedPrefix starts the name of a file that holds bytes for a journal file until they are installed.
const stagedPrefix = "incoming-"

func stagedName(file uint32) string { return stagedPrefix + journal.FileName(file) }

// plan turns a slave's journal into its master's. A mix of the two could bring acknowledged
// messages back, so the plan is saved first and repeated after a crash until it is done.
type plan struct {
	// Files lists those that exist afterwards.
	Files []uint32 `json:"files"`
	// Patches says for each staged file where its bytes go. They replace all that follows there.
	Patches []journal.Position `json:"patches"`
}

// apply may be repeated from any point.
func (p *plan) apply(dir disk.Dir) error {
	for _, at := range p.Patches {
		if err := patch(dir, at); err != nil {
			return err
		}
	}
	numbers, err := journal.List(dir)
	if err != nil {
		return err
	}
	for _, number := range numbers {
		if _, wanted := slices.BinarySearch(p.Files, number); !wanted {
			if err := dir.Remove(journal.FileName(number)); err != nil {
				return err
			}
		}
	}
	return dir.Sync()
}

// patch moves a staged file, which ends in an end mark, into its journal file.
func patch(dir disk.Dir, at journal.Position) error {
	staged, size, err := disk.OpenSized(dir, stagedName(at.File))
	if errors.Is(err, fs.ErrNotExist) {
		return nil // It was done before the crash.
	}
	if err != nil {
		return err
	}
	defer staged.Close()
	if at.Offset == 0 {
		return dir.Rename(stagedName(at.File), journal.FileName(at.File))
	}
	target, err := dir.Edit(journal.FileName(at.File))
	if err != nil {
		return err
	}
	defer target.Close()
	if _, err := io.Copy(io.NewOffsetWriter(target, int64(at.Offset)), io.NewSectionReader(staged, 0, size)); err != nil {
		return err
	}
	if err := errors.Join(target.Truncate(int64(at.Offset)+size), target.Sync()); err != nil {
		return err
	}
	return dir.Remove(stagedName(at.File))
}

// discardStaged removes what a transfer left behind that never became a plan.
func discardStaged(dir disk.Dir) error {
	names, err := dir.List()
	for _, name := range names {
		if strings.HasPrefix(name, stagedPrefix+"db-") {
			err = errors.Join(err, dir.Remove(name))
		}
	}
	return err
}
