package file

import (
	"fmt"
	"os"
	"time"

	"baton/lock"
)

// term is a time of holding the lock file.
type term struct {
	*lock.Tenure
	handle       lockFile
	info         os.FileInfo // as it was once stamped
	stamp        stamp
	checkTime    bool
	followsBaton bool
	fileSystem
}

// fileSystem is how a term looks at its file, and how long that may take.
type fileSystem struct {
	stat     func(path string) (os.FileInfo, error)
	patience time.Duration
}

// Check implements lock.Term, with one stat and one small read that the kernel's caches answer.
func (t *term) Check() error {
	if err := t.Tenure.Check(); err != nil {
		return err
	}
	if err := t.verify(); err != nil {
		t.Lose(err)
	}
	return t.Tenure.Check()
}

// verify looks for signs that another broker may have won. The read also shows a lock that an NFS
// server has taken back, for the client then fails all I/O on the descriptor.
func (t *term) verify() error {
	path := t.handle.Name()
	info, err := t.stat(path)
	switch {
	case err != nil:
		return err
	case !os.SameFile(info, t.info):
		return fmt.Errorf("%s was replaced", path)
	case t.checkTime && !info.ModTime().Equal(t.info.ModTime()):
		return fmt.Errorf("%s was modified", path)
	}
	found, err := t.handle.readStamp()
	if err == nil && found != t.stamp {
		return fmt.Errorf("%s was overwritten", path)
	}
	return err
}

// watch ends the term of an idle master, whose store calls no Check, and of one whose mount hangs.
// Its clients would otherwise stay with it after the file server has given the lock to a slave.
func (t *term) watch() {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-t.Done():
			return
		case <-ticker.C:
			hang := time.AfterFunc(t.patience, func() {
				t.Lose(fmt.Errorf("the file system of %s has not answered for %s", t.handle.Name(), t.patience))
			})
			_ = t.Check()
			hang.Stop()
		}
	}
}
