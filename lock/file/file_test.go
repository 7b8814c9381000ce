package file

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"baton/lock"
	"baton/lock/locktest"
)

func optionsIn(directory string) Options {
	options := DefaultOptions()
	options.Directory = directory
	return options
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestContract(t *testing.T) {
	t.Parallel()
	locktest.Run(t, func(t *testing.T) locktest.Group {
		directory := filepath.Join(t.TempDir(), "not", "yet")
		return locktest.Group{
			NewLocker: func() lock.Locker { return New(optionsIn(directory)) },
			Break:     func() { must(t, os.Remove(filepath.Join(directory, "lock"))) },
		}
	})
}

// lockAsJava does what ActiveMQ's LockFile does: a POSIX lock on the first byte, then the time.
func lockAsJava(t *testing.T, directory string) (*os.File, error) {
	handle, err := os.OpenFile(filepath.Join(directory, "lock"), os.O_RDWR|os.O_CREATE, 0o666)
	must(t, err)
	t.Cleanup(func() { handle.Close() })
	if err := unix.FcntlFlock(handle.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Len: 1}); err != nil {
		return nil, err
	}
	return handle, binary.Write(handle, binary.BigEndian, time.Now().UnixMilli()+1)
}

func TestBatonExcludesJava(t *testing.T) {
	directory := t.TempDir()
	locktest.Start(t, New(optionsIn(directory))).Wins(t)
	if _, err := lockAsJava(t, directory); !errors.Is(err, unix.EAGAIN) {
		t.Fatalf("a POSIX lock beside Baton's = %v, want EAGAIN", err)
	}
}

func TestJavaExcludesBaton(t *testing.T) {
	directory := t.TempDir()
	_, err := lockAsJava(t, directory)
	must(t, err)
	options := optionsIn(directory)
	options.FailIfLocked = true
	if err := locktest.Start(t, New(options)).Fails(t); !errors.Is(err, lock.ErrLocked) {
		t.Fatalf("Acquire = %v, want ErrLocked", err)
	}
}

func TestSlaveLeavesTheFileTimeAlone(t *testing.T) {
	t.Parallel()
	options := optionsIn(t.TempDir())
	options.KeepAlivePeriod = time.Hour
	master := locktest.Start(t, New(options)).Wins(t)
	slave := locktest.Start(t, New(options))
	slave.Waits(t)
	must(t, master.Check())
	must(t, master.Release())
	slave.Wins(t) // Baton checks after every sync, so its successor skips the period.
}

func TestSlaveGivesActiveMQOneKeepAlivePeriod(t *testing.T) {
	t.Parallel()
	options := optionsIn(t.TempDir())
	options.KeepAlivePeriod = time.Hour
	master := locktest.Start(t, New(options)).Wins(t).(*term)
	must(t, master.handle.writeStamp(stamp{Time: 1}))
	slave := locktest.Start(t, New(options))
	slave.Waits(t)
	must(t, master.Release())
	slave.Waits(t)
}

func TestCheckSeesTamperingAtOnce(t *testing.T) {
	touch := func(path string) error { return os.Chtimes(path, time.Time{}, time.Unix(1, 0)) }
	replace := func(path string) error {
		content, err := os.ReadFile(path)
		return errors.Join(err, os.Remove(path), os.WriteFile(path, content, 0o600))
	}
	for name, test := range map[string]struct {
		tamper    func(path string) error
		keepAlive time.Duration
		lost      bool
	}{
		"removed":                 {os.Remove, 0, true},
		"replaced":                {replace, 0, true},
		"overwritten":             {func(path string) error { return os.WriteFile(path, []byte("12345678"), 0o600) }, 0, true},
		"touched":                 {touch, 0, false},
		"touched with keep-alive": {touch, time.Hour, true},
	} {
		t.Run(name, func(t *testing.T) {
			options := optionsIn(t.TempDir())
			options.KeepAlivePeriod = test.keepAlive
			term := locktest.Start(t, New(options)).Wins(t)
			must(t, test.tamper(filepath.Join(options.Directory, "lock")))
			if err := term.Check(); errors.Is(err, lock.ErrLost) != test.lost {
				t.Fatalf("Check = %v, want lost = %v", err, test.lost)
			}
		})
	}
}

func TestIntervalIsKeptAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	options := optionsIn(t.TempDir())
	options.AcquireSleepInterval = time.Hour
	master := locktest.Start(t, New(options)).Wins(t)
	slave := locktest.Start(t, New(options))
	slave.Waits(t)
	must(t, master.Release())
	slave.Waits(t)
}

func TestDirectoryThatIsAFileIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, nil, 0o600))
	if err := locktest.Start(t, New(optionsIn(path))).Fails(t); !errors.Is(err, unix.ENOTDIR) {
		t.Fatalf("Acquire = %v, want ENOTDIR", err)
	}
}

func TestHangingFileSystemEndsTheTerm(t *testing.T) {
	t.Parallel()
	var hangs atomic.Bool
	locker := New(optionsIn(t.TempDir()))
	locker.fileSystem = fileSystem{patience: 100 * time.Millisecond, stat: func(path string) (os.FileInfo, error) {
		if hangs.Load() {
			<-t.Context().Done()
		}
		return os.Stat(path)
	}}
	held := locktest.Start(t, locker).Wins(t)
	resting := lock.NewTenure(1, false, nil, held)
	hangs.Store(true)
	<-resting.Done()
	if err := resting.Check(); !errors.Is(err, lock.ErrLost) || !strings.Contains(err.Error(), "has not answered") {
		t.Fatalf("Check = %v", err)
	}
}
