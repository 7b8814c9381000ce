package file

import (
	"os"
	"path/filepath"
	"testing"

	"baton/lock"
	"baton/lock/locktest"
)

func TestBeneathContract(t *testing.T) {
	t.Parallel()
	locktest.Run(t, func(t *testing.T) locktest.Group {
		directory, elector := t.TempDir(), new(locktest.Memory)
		return locktest.Group{
			NewLocker: func() lock.Locker { return Beneath(elector, optionsIn(directory)) },
			Break:     func() { must(t, os.Remove(filepath.Join(directory, "lock"))) },
		}
	})
}

func TestFreedFileLockEvictsTheMaster(t *testing.T) {
	t.Parallel()
	options, elector := optionsIn(t.TempDir()), new(locktest.Memory)
	held, err := New(options).acquire(t.Context(), locktest.Start(t, elector).Wins(t).Epoch())
	must(t, err)
	slave := locktest.Start(t, Beneath(elector, options))
	slave.Waits(t)
	must(t, held.Release()) // All that the death of a process does at once.
	slave.Wins(t)
}

func TestFrozenMasterKeepsTheFiles(t *testing.T) {
	t.Parallel()
	options, elector := optionsIn(t.TempDir()), new(locktest.Memory)
	master := locktest.Start(t, Beneath(elector, options)).Wins(t)
	slave := locktest.Start(t, Beneath(elector, options))
	elector.Expire()
	slave.Waits(t)
	must(t, master.Release())
	slave.Wins(t)
}

func TestLockThatWasNeverSeenTakenIsNoHint(t *testing.T) {
	t.Parallel()
	here, there, elector := t.TempDir(), t.TempDir(), new(locktest.Memory)
	master := locktest.Start(t, Beneath(elector, optionsIn(here))).Wins(t)
	// A copy is what a mount with local locks shows another host: the same bytes, unlocked.
	must(t, os.CopyFS(there, os.DirFS(here)))
	locktest.Start(t, Beneath(elector, optionsIn(there))).Waits(t)
	must(t, master.Check())
}

func TestLosingTheElectionEndsTheTerm(t *testing.T) {
	elector := new(locktest.Memory)
	master := locktest.Start(t, Beneath(elector, optionsIn(t.TempDir()))).Wins(t)
	must(t, elector.Evict(t.Context(), master.Epoch()))
	locktest.Ends(t, master)
}
