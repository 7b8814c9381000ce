package replicated

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/internal/testenv"
	"baton/lock"
	"baton/lock/locktest"
	"baton/persistence"
	"baton/persistence/kahadb/disk"
	"baton/persistence/storetest"
)

// glance is how long a test watches for something that must not happen.
const glance = 300 * time.Millisecond

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// group is nodes within the test's process, with real files and sockets. Their lock never times out.
type group struct {
	*testing.T
	lock   *locktest.Memory
	nodes  []*node
	adjust func(*Options)
	log    logBuffer
}

type logBuffer struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (b *logBuffer) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.Write(data)
}

func (b *logBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.String()
}

func newGroup(t *testing.T, adjust func(*Options)) *group {
	g := &group{T: t, lock: new(locktest.Memory), adjust: adjust}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n" + g.log.String())
		}
	})
	return g
}

// startGroup returns a group that is all in sync, and whose first node is master.
func startGroup(t *testing.T, size int, adjust func(*Options)) *group {
	g := newGroup(t, adjust)
	first := g.add().start()
	g.eventually("the first record", func() bool { return first.Status().InSync })
	for range size - 1 {
		g.add().start()
	}
	g.settle(size)
	return g
}

func (g *group) eventually(what string, condition func() bool) {
	g.Helper()
	testenv.Eventually(g, what, condition)
}

// master waits for a node whose term has not ended, other than the given ones.
func (g *group) master(except ...*node) (found *node) {
	g.Helper()
	g.eventually("a master", func() bool {
		for _, n := range g.nodes {
			if !slices.Contains(except, n) && n.leads() {
				found = n
			}
		}
		return found != nil
	})
	return found
}

// settle waits until that many nodes are in sync and know it, and returns the master.
func (g *group) settle(count int) *node {
	g.Helper()
	g.eventually(fmt.Sprint(count, " nodes in sync"), func() bool {
		ready := 0
		for _, n := range g.nodes {
			if n.run != nil && n.Status().InSync && strings.HasPrefix(n.Status().Waiting, "in sync with") {
				ready++
			}
		}
		members := slices.DeleteFunc(g.master().Status().Members, func(m MemberStatus) bool { return !m.InSync })
		return ready == count-1 && len(members) == count
	})
	return g.master()
}

// node is a data directory, an address and perhaps a running Adapter.
type node struct {
	*Adapter
	group   *group
	options Options
	disk    *slowDisk
	relay   *relay
	offline *atomic.Bool // cuts the running adapter off from the lock
	run     *task[won]
}

type won struct {
	store persistence.Store
	term  lock.Term
}

func (g *group) add() *node {
	options := DefaultOptions()
	options.Name, options.Secret = fmt.Sprint("node", len(g.nodes)), "secret"
	options.Bind = "tcp://" + testenv.Address(g)
	options.ReplicaTimeout = time.Hour // Tests that want a timeout ask for it.
	options.Logger = hclog.New(&hclog.LoggerOptions{Name: options.Name, Output: &g.log})
	options.Store.Directory, options.Store.Logger = filepath.Join(g.TempDir(), "kahadb"), options.Logger
	options.Store.MaxFileLength, options.Store.CleanupInterval = 32<<10, 20*time.Millisecond
	n := &node{group: g, disk: &slowDisk{Dir: disk.OS(options.Store.Directory)}, relay: startRelay(g, strings.TrimPrefix(options.Bind, "tcp://"))}
	options.Advertise, options.Store.Disk = n.relay.listener.Addr().String(), n.disk
	if g.adjust != nil {
		g.adjust(&options)
	}
	n.options = options
	g.nodes = append(g.nodes, n)
	g.Cleanup(n.kill)
	return n
}

// prepare gives the node a new Adapter, as a new process would have.
func (n *node) prepare() *node {
	var err error
	n.offline = new(atomic.Bool)
	n.Adapter, err = New(n.options, reachable{n.group.lock, n.offline})
	must(n.group, err)
	n.foundingDelay = 0
	return n
}

func (n *node) start() *node { return n.prepare().acquire() }

func (n *node) acquire() *node {
	adapter := n.Adapter
	n.run = start(context.Background(), func(ctx context.Context) (w won, err error) {
		w.store, w.term, err = adapter.Acquire(ctx)
		return w, err
	})
	return n
}

func (n *node) returned() bool {
	select {
	case <-n.run.ended():
		return true
	default:
		return false
	}
}

func (n *node) leads() bool {
	return n.returned() && n.run.err == nil && n.run.result.term.Check() == nil
}

func (n *node) store() persistence.Store { return n.run.result.store }

// stop ends the node cleanly.
func (n *node) stop() {
	if w, err := n.run.stop(); err == nil && w.store != nil {
		_ = w.store.Close()
		must(n.group, w.term.Release())
	}
	n.run = nil
}

// kill ends the node without a word to the lock or to its slaves.
func (n *node) kill() {
	if n.run == nil {
		return
	}
	n.offline.Store(true)
	n.disk.resume()
	if n.leads() {
		n.run.result.term.(*master).Lose(errors.New("killed"))
	}
	n.stop()
}

// send stores numbered messages and waits for their confirmation.
func (n *node) send(first, last int64) {
	n.group.Helper()
	storetest.Apply(n.group, n.store(), storetest.Adds(storetest.Queue, first, last))
}

// submit stores a message, and returns where its outcome arrives.
func (n *node) submit(number int64) <-chan error {
	outcome := make(chan error, 1)
	n.store().Apply(storetest.Adds(storetest.Queue, number, number), func(err error) { outcome <- err })
	return outcome
}

func (n *node) holds(first, last int64) {
	n.group.Helper()
	var want []int64
	for number := first; number <= last; number++ {
		want = append(want, number)
	}
	storetest.Expect(n.group, n.store(), storetest.Queue, persistence.SubscriptionKey{}, want...)
}

func (g *group) pending(outcome <-chan error) {
	g.Helper()
	select {
	case err := <-outcome:
		g.Fatalf("the send did not wait; its outcome is %v", err)
	case <-time.After(glance):
	}
}

func (g *group) outcome(outcome <-chan error) error {
	g.Helper()
	g.eventually("the outcome of a send", func() bool { return len(outcome) > 0 })
	return <-outcome
}

// reachable is the lock as one node sees it. While offline, the node's releases do not arrive either.
type reachable struct {
	*locktest.Memory
	offline *atomic.Bool
}

var errOffline = errors.New("the lock is out of reach")

func (r reachable) Acquire(ctx context.Context) (lock.Term, error) {
	term, err := r.Memory.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	return lock.NewTenure(term.Epoch(), term.Waited(), func() error {
		if r.offline.Load() {
			return nil
		}
		return term.Release()
	}, term), nil
}

func (r reachable) Load(ctx context.Context) ([]byte, int64, error) {
	if r.offline.Load() {
		return nil, 0, errOffline
	}
	return r.Memory.Load(ctx)
}

// relay stands before a node's port, and can turn into a black hole.
type relay struct {
	listener net.Listener
	cut      atomic.Bool
}

func startRelay(t testing.TB, target string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	r := &relay{listener: listener}
	go func() {
		for front, err := listener.Accept(); err == nil; front, err = listener.Accept() {
			if back, err := net.Dial("tcp", target); err != nil {
				front.Close()
			} else {
				go r.pump(t.Context(), front, back)
				go r.pump(t.Context(), back, front)
			}
		}
	}()
	return r
}

func (r *relay) pump(ctx context.Context, from, to net.Conn) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		for r.cut.Load() && lock.Sleep(ctx, time.Millisecond) == nil {
		}
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}

// slowDisk can hold up or fail the syncs of files.
type slowDisk struct {
	disk.Dir
	stalled atomic.Bool
	broken  atomic.Bool // fails the next one
}

func (d *slowDisk) stall()  { d.stalled.Store(true) }
func (d *slowDisk) resume() { d.stalled.Store(false) }

func (d *slowDisk) Edit(name string) (disk.File, error)   { return d.wrap(d.Dir.Edit(name)) }
func (d *slowDisk) Create(name string) (disk.File, error) { return d.wrap(d.Dir.Create(name)) }

func (d *slowDisk) wrap(file disk.File, err error) (disk.File, error) {
	if err != nil {
		return nil, err
	}
	return slowFile{file, d}, nil
}

type slowFile struct {
	disk.File
	disk *slowDisk
}

func (f slowFile) Sync() error {
	for f.disk.stalled.Load() {
		time.Sleep(time.Millisecond)
	}
	if f.disk.broken.Swap(false) {
		return syscall.EIO
	}
	return f.File.Sync()
}
