package file

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

var errTaken = errors.New("the lock file is locked")

// stamp is the content of the lock file, as four big-endian 64-bit numbers. ActiveMQ overwrites
// only the first, so the two times differ after it has had a turn.
type stamp struct {
	Time      int64 // of winning, in milliseconds
	BatonTime int64
	Epoch     uint64
	Elected   uint64 // the epoch of the elector above this lock, or 0
}

func newStamp(epoch, elected uint64) stamp {
	now := time.Now().UnixMilli()
	return stamp{Time: now, BatonTime: now, Epoch: epoch, Elected: elected}
}

// byBaton reports whether the last holder was Baton.
func (s stamp) byBaton() bool { return s.Epoch > 0 && s.Time == s.BatonTime }

// lockFile is the open file. Its lock is an open-file-description lock, which conflicts with Java's
// POSIX lock as flock(2) does not, and survives the closing of other descriptors as a POSIX lock does not.
type lockFile struct{ *os.File }

// openLockFile leaves the time of an existing file alone: an ActiveMQ master stops when it changes.
func openLockFile(path string) (lockFile, error) {
	handle, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o750); err == nil {
			handle, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
		}
	}
	return lockFile{handle}, err
}

func (f lockFile) tryLock() error {
	err := unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return errTaken
	}
	return err
}

// taken reports whether somebody else has the lock, without trying for it.
func (f lockFile) taken() (bool, error) {
	probe := unix.Flock_t{Type: unix.F_WRLCK}
	err := unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &probe)
	return probe.Type != unix.F_UNLCK, err
}

// release unlocks before it closes, since a child process may share the descriptor for a moment.
func (f lockFile) release() error {
	return errors.Join(unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK}), f.Close())
}

// readStamp takes what a short file lacks to be zero.
func (f lockFile) readStamp() (found stamp, err error) {
	content := make([]byte, binary.Size(found))
	if _, err := f.ReadAt(content, 0); err != nil && !errors.Is(err, io.EOF) {
		return found, err
	}
	err = binary.Read(bytes.NewReader(content), binary.BigEndian, &found)
	return found, err
}

func (f lockFile) writeStamp(mine stamp) error {
	if err := binary.Write(io.NewOffsetWriter(f, 0), binary.BigEndian, mine); err != nil {
		return err
	}
	return f.Sync()
}

// incurable tells a mistake in the set-up from an outage of the file system.
func incurable(err error) bool {
	for _, cause := range []error{fs.ErrPermission, unix.ENOTDIR, unix.EISDIR, unix.EINVAL, unix.ELOOP, unix.ENAMETOOLONG, errors.ErrUnsupported} {
		if errors.Is(err, cause) {
			return true
		}
	}
	return false
}
