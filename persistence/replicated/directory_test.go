package replicated

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"baton/lock"
	"baton/lock/locktest"
	"baton/persistence/kahadb"
	"baton/persistence/kahadb/journal"
	"baton/persistence/storetest"
)

// seed fills the node's directory as a plain KahaDB store.
func (n *node) seed(first, last int64) *node {
	must(n.group, os.MkdirAll(n.options.Store.Directory, 0o700))
	store, err := kahadb.NewFollower(n.options.Store).Open(lock.NewTenure(1, false, nil), nil)
	must(n.group, err)
	storetest.Apply(n.group, store, storetest.Adds(storetest.Queue, first, last))
	must(n.group, store.Close())
	return n
}

func (n *node) journalFiles() map[string]string {
	paths, _ := filepath.Glob(n.disk.Path("db-*.log"))
	files := map[string]string{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		must(n.group, err)
		files[path] = string(content)
	}
	return files
}

func TestNodeWithDataFoundsTheGroupAheadOfEmptyOnes(t *testing.T) {
	t.Parallel()
	g := newGroup(t, nil)
	empty := g.add().prepare()
	empty.foundingDelay = time.Hour
	empty.acquire()
	g.add().seed(1, 500).start()
	g.settle(2).kill()
	g.master().holds(1, 500)
}

func TestForeignDataIsLeftAlone(t *testing.T) {
	t.Parallel()
	g, other := startGroup(t, 1, nil), startGroup(t, 1, nil)
	moved := other.master()
	moved.stop()
	moved.group = g
	plain := g.add().seed(1, 5)
	for _, n := range []*node{moved, plain} {
		before := n.journalFiles()
		n.start()
		g.eventually("the refusal", n.returned)
		if err := n.run.err; err == nil || !strings.Contains(err.Error(), "left as it is") || !maps.Equal(before, n.journalFiles()) {
			t.Fatalf("Acquire = %v, or the files have changed", err)
		}
	}

	g.nodes[0].stop()
	promotion, err := plain.PlanPromotion(t.Context())
	must(t, err)
	must(t, promotion.Apply(t.Context()))
	plain.start()
	g.master().holds(1, 5)
}

// A member that ActiveMQ has run on must neither lose that turn's messages to the master's journal,
// nor get that journal beneath ActiveMQ's index.
func TestDirectoryThatActiveMQHasUsedLeavesTheGroup(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, nil)
	g.master().send(1, 5)
	g.nodes[1].stop()
	for _, n := range []*node{g.nodes[1].seed(6, 9), g.add()} {
		must(t, os.MkdirAll(n.options.Store.Directory, 0o700))
		must(t, os.WriteFile(n.disk.Path("db.data"), nil, 0o600))
		before := n.journalFiles()
		n.start()
		g.eventually("the refusal", n.returned)
		if err := n.run.err; err == nil || !strings.Contains(err.Error(), "left as it is") || !maps.Equal(before, n.journalFiles()) {
			t.Fatalf("Acquire = %v, or the files have changed", err)
		}
	}
}

func TestLostRecordNeedsAPromotion(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	first := g.master()
	first.send(1, 5)
	first.stop()
	g.lock = new(locktest.Memory)
	waits := func(n *node) func() bool {
		return func() bool { return strings.Contains(n.Status().Waiting, "no node is known to be in sync") }
	}
	g.eventually("the old member to wait", waits(first.start()))
	g.eventually("an empty node to wait", waits(g.add().start()))
	promotion, err := first.PlanPromotion(t.Context())
	must(t, err)
	must(t, promotion.Apply(t.Context()))
	g.settle(2).holds(1, 5)
}

// TestTamperedDirectoryCannotWin changes an in-sync slave's directory while the whole group is down.
func TestTamperedDirectoryCannotWin(t *testing.T) {
	t.Parallel()
	for name, tamper := range map[string]func(t *testing.T, directory string){
		"wiped": func(t *testing.T, directory string) { must(t, os.RemoveAll(directory)) },
		"replaced by a copy": func(t *testing.T, directory string) {
			must(t, os.Rename(directory, directory+".old"))
			must(t, os.CopyFS(directory, os.DirFS(directory+".old")))
		},
		"journal deleted": func(t *testing.T, directory string) {
			paths, _ := filepath.Glob(filepath.Join(directory, "db-*.log"))
			for _, path := range paths {
				must(t, os.Remove(path))
			}
		},
		"journal damaged": func(t *testing.T, directory string) {
			paths, _ := filepath.Glob(filepath.Join(directory, "db-*.log"))
			file, err := os.OpenFile(paths[0], os.O_WRONLY, 0)
			must(t, err)
			defer file.Close()
			_, err = file.WriteAt([]byte("rot"), journal.HeaderSize+200)
			must(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startGroup(t, 2, func(o *Options) { o.ReplicaTimeout = 3 * time.Second })
			first, slave := g.nodes[0], g.nodes[1]
			for from := int64(1); from < 900; from += 100 {
				first.send(from, from+99)
			}
			first.offline.Store(true)
			slave.kill()
			first.kill()
			tamper(t, slave.options.Store.Directory)
			slave.start()
			g.eventually("it to wait", func() bool { return strings.Contains(slave.Status().Waiting, "no master answers") })
			first.start()
			g.master().send(901, 901)
			g.settle(2).kill()
			g.master().holds(1, 901)
		})
	}
}

func TestSlaveWipedWhileRunningStartsOver(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, nil)
	first, slave := g.nodes[0], g.nodes[1]
	first.send(1, 5)
	must(t, os.Rename(slave.options.Store.Directory, slave.options.Store.Directory+".gone"))
	first.send(6, 10)
	g.eventually("a new copy", func() bool { files, _ := journal.List(slave.dir); return len(files) > 0 })
	g.settle(2).kill()
	g.master().holds(1, 10)
}

func TestSlaveWhoseSyncFailsLeavesAndCopiesAgain(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, nil)
	first, slave := g.nodes[0], g.nodes[1]
	first.send(1, 5)
	slave.disk.broken.Store(true)
	first.send(6, 10)
	g.eventually("the failure", func() bool { return strings.Contains(g.log.String(), "waiting for the data directory to work") })
	g.settle(2).kill()
	g.master().holds(1, 10)
}
