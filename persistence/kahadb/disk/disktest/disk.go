// Package disktest simulates a directory on a disk that promises no more than POSIX does. Killing a
// process leaves the page cache intact, so only such a disk shows whether a sync is in its place.
package disktest

import (
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"baton/persistence/kahadb/disk"
)

// Op is a kind of call.
type Op string

// The calls of disk.Dir and disk.File.
const (
	List     Op = "list"
	Open     Op = "open"
	Read     Op = "read"
	Edit     Op = "edit"
	Create   Op = "create"
	Write    Op = "write"
	Truncate Op = "truncate"
	Sync     Op = "sync"
	Rename   Op = "rename"
	Remove   Op = "remove"
	SyncDir  Op = "sync directory"
	Reserve  Op = "reserve"
)

// Call is a call that is about to be made.
type Call struct {
	Op   Op
	Name string // of the file as it was opened, or its new name
}

// Changes reports whether the call needs a disk that can be written to.
func (c Call) Changes() bool { return c.Op != List && c.Op != Open && c.Op != Read }

var numbers, draftEnding = regexp.MustCompile(`\d+`), regexp.MustCompile(`\.\w+` + disk.TemporarySuffix)

// Kind describes the call without what varies from file to file, as in "sync db-N.log draft".
func (c Call) Kind() string {
	return strings.TrimSpace(string(c.Op) + " " + numbers.ReplaceAllString(draftEnding.ReplaceAllString(c.Name, " draft"), "N"))
}

// ErrSkip, as the answer to a sync, makes that succeed and do nothing.
var ErrSkip = errors.New("the sync is skipped")

// Disk is a disk.Dir in memory. It is safe for concurrent use.
type Disk struct {
	intercept atomic.Pointer[func(Call) error]

	mutex    sync.Mutex
	names    map[string]*inode
	durable  map[string]*inode
	unsynced []link
	capacity int64 // or 0 for no limit
	written  int64
}

// link is a change to the directory: the name from goes, and the name to comes. Either may be empty.
type link struct {
	from, to string
	inode    *inode
}

func (l link) apply(names map[string]*inode) {
	if delete(names, l.from); l.to != "" {
		names[l.to] = l.inode
	}
}

// New returns an empty disk of unlimited size.
func New() *Disk { return &Disk{names: map[string]*inode{}, durable: map[string]*inode{}} }

// Intercept has every call ask first, or none for nil. The function may use the disk, block to make
// it hang, or return an error to fail the call. A failed write is made in part. After a failed sync
// the file reads as before but, as on Linux, no later sync saves what that one should have.
func (d *Disk) Intercept(ask func(Call) error) { d.intercept.Store(&ask) }

func (d *Disk) ask(op Op, name string) error {
	if ask := d.intercept.Load(); ask != nil && *ask != nil {
		return d.failure(op, name, (*ask)(Call{op, name}))
	}
	return nil
}

func (d *Disk) failure(op Op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: string(op), Path: d.Path(name), Err: err}
}

// call asks, and then makes the call under the mutex.
func (d *Disk) call(op Op, name string, do func() error) error {
	if err := d.ask(op, name); errors.Is(err, ErrSkip) {
		return nil
	} else if err != nil {
		return err
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.failure(op, name, do())
}

// PowerCut returns what the disk might hold if the power failed now, and leaves d as it is. Each
// sector written since its file's last sync has any of the contents that it has had since, the file
// any of its sizes, and each change to the directory since its last sync is kept or lost by itself.
func (d *Disk) PowerCut(random *rand.Rand) *Disk {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	names := maps.Clone(d.durable)
	for _, l := range d.unsynced {
		if random.IntN(2) == 0 {
			l.apply(names)
		}
	}
	after := New()
	for _, name := range slices.Sorted(maps.Keys(names)) {
		after.names[name] = names[name].afterPowerCut(random)
	}
	after.durable, after.capacity = maps.Clone(after.names), d.capacity
	return after
}

// Clone returns what the death of the process would leave now: all is readable, and what was not
// synced is still at risk.
func (d *Disk) Clone() *Disk {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	clone, copies := New(), map[*inode]*inode{nil: nil}
	copyOf := func(n *inode) *inode {
		if _, copied := copies[n]; !copied {
			copies[n] = n.clone()
		}
		return copies[n]
	}
	for name, n := range d.names {
		clone.names[name] = copyOf(n)
	}
	for name, n := range d.durable {
		clone.durable[name] = copyOf(n)
	}
	for _, l := range d.unsynced {
		clone.unsynced = append(clone.unsynced, link{l.from, l.to, copyOf(l.inode)})
	}
	clone.capacity = d.capacity
	return clone
}

// SetCapacity makes writes fail with syscall.ENOSPC beyond a total size of the files.
func (d *Disk) SetCapacity(bytes int64) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.capacity = bytes
}

// Used returns the total size of the files.
func (d *Disk) Used() int64 {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.used()
}

// Written returns the number of bytes in all writes so far.
func (d *Disk) Written() int64 {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.written
}

func (d *Disk) used() (bytes int64) {
	for _, n := range d.names {
		bytes += int64(len(n.data)) + n.reserved
	}
	return bytes
}

// room returns how many of the wanted bytes are free.
func (d *Disk) room(wanted int64) int64 {
	if d.capacity == 0 {
		return wanted
	}
	return min(wanted, max(d.capacity-d.used(), 0))
}

func (d *Disk) change(l link) {
	l.apply(d.names)
	d.unsynced = append(d.unsynced, l)
}

// Path implements disk.Dir.
func (d *Disk) Path(name string) string { return "/simulated/" + name }

// List implements disk.Dir.
func (d *Disk) List() (names []string, err error) {
	err = d.call(List, "", func() error {
		names = slices.Sorted(maps.Keys(d.names))
		return nil
	})
	return names, err
}

// Open implements disk.Dir.
func (d *Disk) Open(name string) (disk.File, error) { return d.open(Open, name) }

// Edit implements disk.Dir.
func (d *Disk) Edit(name string) (disk.File, error) { return d.open(Edit, name) }

// Create implements disk.Dir.
func (d *Disk) Create(name string) (disk.File, error) { return d.open(Create, name) }

func (d *Disk) open(op Op, name string) (opened disk.File, err error) {
	err = d.call(op, name, func() error {
		switch exists := d.names[name] != nil; {
		case op != Create && !exists:
			return syscall.ENOENT
		case op == Create && exists:
			return syscall.EEXIST
		case op == Create:
			d.change(link{to: name, inode: new(inode)})
		}
		opened = &file{disk: d, inode: d.names[name], name: name, writable: op != Open}
		return nil
	})
	return opened, err
}

// Rename implements disk.Dir.
func (d *Disk) Rename(from, to string) error {
	return d.call(Rename, to, func() error { return d.move(from, to) })
}

// Remove implements disk.Dir.
func (d *Disk) Remove(name string) error {
	return d.call(Remove, name, func() error { return d.move(name, "") })
}

func (d *Disk) move(from, to string) error {
	if d.names[from] == nil {
		return syscall.ENOENT
	}
	d.change(link{from, to, d.names[from]})
	return nil
}

// Sync implements disk.Dir.
func (d *Disk) Sync() error {
	return d.call(SyncDir, "", func() error {
		d.durable, d.unsynced = maps.Clone(d.names), nil
		return nil
	})
}

// Reserve implements disk.Dir.
func (d *Disk) Reserve(name string, size int64) error {
	return d.call(Reserve, name, func() error {
		if n := d.names[name]; n != nil && n.reserved == size {
			return nil
		}
		if d.room(2*size) < 2*size {
			return syscall.ENOSPC
		}
		d.change(link{to: name, inode: &inode{reserved: size}})
		return nil
	})
}
