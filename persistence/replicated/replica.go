package replicated

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/lock"
	"baton/persistence/kahadb"
	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/takeover"
)

// indexInterval is how often a slave indexes what has arrived, so that a takeover replays little.
const indexInterval = 50 * time.Millisecond

// replica is a node's directory while it is a slave. One goroutine at a time changes it: that of
// the link, and then the one that takes over.
//
// Lock order: indexing, then mutex.
type replica struct {
	dir     disk.Dir
	options kahadb.Options
	logger  hclog.Logger
	// owned ends if the directory is wiped or replaced beneath the process.
	owned lock.Term

	identity identity
	files    catalog // as far as it is synced
	damaged  bool
	// byActiveMQ is set if ActiveMQ's index is there. A takeover would believe it, so no master's
	// journal may be put beneath it.
	byActiveMQ bool

	indexing sync.Mutex // held while the follower reads, and while files are replaced
	follower *kahadb.Follower

	mutex    sync.Mutex
	standing standing // as of the last publish
}

// openReplica finishes an interrupted installation and reads the whole journal, for its checksums.
func (a *Adapter) openReplica(owned lock.Term, address string) (*replica, error) {
	r := &replica{dir: a.dir, options: a.options.Store, logger: a.options.Logger, owned: owned}
	r.options.Replica, r.byActiveMQ = true, takeover.Pending(r.options.Takeover())
	r.follower = kahadb.NewFollower(r.options)
	r.standing.member = member{Name: a.options.Name, Address: address}
	var err error
	if r.identity, err = readIdentity(r.dir); err != nil {
		return nil, err
	}
	if err := r.finishPending(); err != nil {
		return nil, err
	}
	if err := r.scan(); err != nil {
		return nil, err
	}
	if err := r.establishIdentity(); err != nil {
		return nil, err
	}
	r.publish()
	return r, nil
}

// establishIdentity gives a new id to a directory that has none or has no right to its own.
func (r *replica) establishIdentity() error {
	inode, err := inodeOf(r.options.Directory)
	if err != nil {
		return err
	}
	if r.identity.ID != "" {
		doubt := r.identity.doubt(inode, len(r.files) > 0, r.byActiveMQ)
		if doubt == "" {
			return nil
		}
		r.logger.Warn("this node counts as new and not in sync, because "+doubt, "directory", r.options.Directory)
	}
	if r.byActiveMQ {
		r.identity = identity{} // Its journal is no longer the group's.
	}
	r.identity.ID, r.identity.Inode, r.identity.HasJournal = newID(), inode, len(r.files) > 0
	return r.identity.save(r.dir)
}

func (r *replica) scan() error {
	files, damaged, err := scanJournal(r.dir, nil)
	if err != nil {
		return err
	}
	if r.files, r.damaged = files, damaged != ""; r.damaged {
		r.logger.Error("a journal file is damaged; this node takes a good copy from a master before it competes", "file", damaged)
	}
	return r.dir.Sync()
}

func (r *replica) publish() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.standing.ID, r.standing.cluster, r.standing.epoch = r.identity.ID, r.identity.Cluster, r.identity.History.epoch()
	r.standing.empty, r.standing.damaged = r.files.bytes() == 0 && !r.damaged && !r.byActiveMQ, r.damaged
}

func (r *replica) self() standing {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.standing
}

// upTo returns the catalog that the journal would have if it were cut at a position.
func (r *replica) upTo(cut journal.Position) (catalog, error) {
	at, found := r.files.search(cut.File)
	kept := slices.Clone(r.files[:at])
	if !found {
		return kept, nil
	}
	last := r.files[at]
	if last.Length <= cut.Offset {
		return append(kept, last), nil
	}
	file, err := r.dir.Open(journal.FileName(cut.File))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	last, err = prefixOf(file, cut)
	return append(kept, last), err
}

// saveTail copies what follows the kept part of the journal into a file, itself in journal format.
func (r *replica) saveTail(kept catalog) error {
	size := r.files.bytes() - kept.bytes()
	if size == 0 {
		return nil
	}
	name := fmt.Sprintf("cut-epoch-%d-%s.log", r.identity.History.epoch(), time.Now().UTC().Format("20060102T150405.000Z"))
	err := writeFile(r.dir, name, func(out io.Writer) error {
		for _, whole := range r.files {
			if part, _ := kept.find(whole.File); part.Length < whole.Length {
				if err := r.copyRange(out, part.end(), whole.Length); err != nil {
					return err
				}
			}
		}
		_, err := io.WriteString(out, journal.EndMark)
		return err
	})
	if err == nil {
		r.logger.Warn("cutting off a journal tail that the master does not have", "bytes", size, "saved", r.dir.Path(name))
	}
	return err
}

func (r *replica) copyRange(out io.Writer, from journal.Position, end uint32) error {
	file, err := r.dir.Open(journal.FileName(from.File))
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(out, io.NewSectionReader(file, int64(from.Offset), int64(end-from.Offset)))
	return err
}

// install carries out a plan whose staged files are synced, and after which the journal is the master's.
func (r *replica) install(change *plan, master welcome, files catalog) error {
	r.indexing.Lock()
	defer r.indexing.Unlock()
	// The index should see what made a file dead before that file goes. If it cannot, or if the
	// journal is cut beneath it, the follower notices and starts again.
	_ = r.follower.CatchUp()
	if err := r.dir.Sync(); err != nil {
		return err
	}
	r.identity.Cluster, r.identity.History, r.identity.HasJournal = master.Cluster, master.History, len(files) > 0
	r.identity.Pending = change
	if err := r.identity.save(r.dir); err != nil {
		return err
	}
	if err := r.finishPending(); err != nil {
		return err
	}
	r.files, r.damaged = files, false
	r.publish()
	return nil
}

func (r *replica) finishPending() error {
	change := r.identity.Pending
	if change == nil {
		return nil
	}
	if err := change.apply(r.dir); err != nil {
		return err
	}
	r.identity.Pending = nil
	return r.identity.save(r.dir)
}

// keepIndexing runs until ctx ends. A failure only makes a takeover slower, or shows again then.
func (r *replica) keepIndexing(ctx context.Context) {
	notice := lock.Notice{Logger: r.logger}
	for ; ctx.Err() == nil; _ = lock.Sleep(ctx, indexInterval) {
		if r.self().cluster == "" {
			continue // It may be ActiveMQ's, and may yet be refused.
		}
		r.indexing.Lock()
		err := r.follower.CatchUp()
		r.indexing.Unlock()
		if err != nil {
			notice.Log(hclog.Warn, "cannot index the copy of the journal", "error", err)
		}
	}
}

// leading returns the identity of the directory once this node has begun to write in the term.
func (r *replica) leading(term record) identity {
	next := r.identity
	if next.Cluster != term.Cluster {
		next.Cluster, next.History = term.Cluster, nil
	}
	next.History, next.HasJournal = next.History.begin(term.Epoch, r.files.end()), true
	return next
}
