package replicated

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"baton/lock"
	"baton/persistence"
	"baton/persistence/kahadb/journal"
	"baton/persistence/storetest"
)

// TestStoreContract reopens the store on the other node of a pair each time.
func TestStoreContract(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		g := startGroup(t, 2, nil)
		var last *node
		return func() persistence.Store {
			if last != nil {
				must(t, last.run.result.term.Release())
				g.master(last)
				last.start()
			}
			last = g.settle(2)
			return last.store()
		}
	})
}

func TestKilledMasterIsReplacedWithoutATimeout(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3, nil)
	if g.master().run.result.term.Waited() {
		t.Error("the founder's term counts as a failover")
	}
	for round := range int64(6) {
		old := g.settle(3)
		old.send(100*round+1, 100*round+100)
		epoch := old.Status().Epoch
		old.kill()
		next := g.master()
		next.holds(1, 100*round+100)
		if term := next.run.result.term; term.Epoch() <= epoch || !term.Waited() {
			t.Fatalf("epoch %d follows %d, with Waited = %v", term.Epoch(), epoch, term.Waited())
		}
		old.start()
	}
}

func TestRestartedLoneMasterDoesNotWaitForItsOwnLock(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	g.master().send(1, 3)
	g.nodes[0].kill()
	g.nodes[0].start()
	g.master().holds(1, 3)
}

func TestSurvivorOfAPairWarnsThatItIsAlone(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, nil)
	g.master().kill()
	if g.master(); !strings.Contains(g.log.String(), "node1: no slave is in sync") {
		t.Fatal("there is no warning")
	}
}

func TestConfirmationWaitsForEverySync(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3, nil)
	g.master().send(1, 1)
	for i, n := range g.nodes {
		n.disk.stall()
		outcome := g.master().submit(int64(i) + 2)
		g.pending(outcome)
		n.disk.resume()
		must(t, g.outcome(outcome))
	}
}

func TestMasterThatMissedItsDeposalConfirmsNothing(t *testing.T) {
	t.Parallel()
	for name, offline := range map[string]bool{"cut off from the record": true, "able to reach the record": false} {
		t.Run(name, func(t *testing.T) {
			g := startGroup(t, 2, nil)
			old := g.master()
			old.send(1, 5)
			old.offline.Store(true)
			g.lock.Expire()
			next := g.master(old)
			outcome := old.submit(99)
			if old.offline.Store(offline); offline {
				g.pending(outcome)
				old.offline.Store(false)
			}
			if err := g.outcome(outcome); !errors.Is(err, lock.ErrLost) {
				t.Fatalf("the old master's send = %v, want ErrLost", err)
			}
			next.send(6, 10)
			next.holds(1, 10)
		})
	}
}

func TestMasterWhoseDiskHangsIsReplaced(t *testing.T) {
	t.Parallel()
	g := newGroup(t, func(o *Options) { o.ReplicaTimeout = 2 * time.Second })
	old := g.add().prepare()
	old.diskPatience = time.Second
	old.acquire()
	g.master()
	g.add().start()
	g.settle(2).send(1, 5)
	old.disk.stall()
	outcome := old.submit(6)
	next := g.master(old)
	old.disk.resume()
	if err := g.outcome(outcome); !errors.Is(err, lock.ErrLost) {
		t.Fatalf("the old master's send = %v, want ErrLost", err)
	}
	next.holds(1, 6) // The last was forwarded before the sync, and may stay though it was never confirmed.
}

func TestDivergentTailIsSavedAndCut(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, nil)
	old := g.master()
	old.send(1, 5)
	old.offline.Store(true)
	g.lock.Expire()
	next := g.master(old)
	g.pending(old.submit(99))
	old.kill()
	next.send(6, 10)

	old.start()
	g.settle(2).kill()
	g.master().holds(1, 10)
	saved, _ := filepath.Glob(old.dir.Path("cut-*.log"))
	if len(saved) != 1 {
		t.Fatalf("the saved tails are %q", saved)
	}
	tail, err := os.ReadFile(saved[0])
	if err != nil || !bytes.Contains(tail, []byte("message 99")) || bytes.Contains(tail, []byte("message 5")) {
		t.Fatalf("the saved tail is %q, %v", tail, err)
	}
}

func TestNewMasterServesOnlyWhatItsSlavesHold(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3, nil)
	old, next, slow := g.nodes[0], g.nodes[1], g.nodes[2]
	old.offline.Store(true)
	slow.kill()
	old.kill()
	g.eventually("the winner to wait", func() bool { return strings.Contains(next.Status().Waiting, "waits for its slaves") })
	if time.Sleep(glance); next.returned() {
		t.Fatal("it serves before an in-sync slave has its journal")
	}
	slow.start()
	g.settle(2)
}

func TestSilentSlaveIsDroppedAndReturns(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, func(o *Options) { o.ReplicaTimeout = 500 * time.Millisecond })
	first, slave := g.nodes[0], g.nodes[1]
	slave.disk.stall()
	first.send(1, 5)
	if status := first.Status(); status.Members[1].InSync || status.Members[1].LagBytes == 0 {
		t.Fatalf("the stalled slave shows as %+v", status.Members[1])
	}
	slave.disk.resume()
	g.settle(2)
}

func TestStaleNodeWaitsUntilPromoted(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, nil)
	fresh, stale := g.nodes[0], g.nodes[1]
	fresh.send(1, 5)
	stale.kill()
	fresh.send(6, 10)
	if _, err := stale.prepare().PlanPromotion(t.Context()); err == nil || !strings.Contains(err.Error(), "has a master") {
		t.Fatalf("PlanPromotion beside a master = %v", err)
	}
	fresh.stop()
	must(t, fresh.prepare().CheckInSync(t.Context()))
	if err := stale.CheckInSync(t.Context()); err == nil || !strings.Contains(err.Error(), "unlike node0") {
		t.Fatalf("CheckInSync of the stale node = %v", err)
	}
	stale.start()
	g.eventually("the reason", func() bool { return strings.Contains(stale.Status().Waiting, "waiting for node0") })

	promotion, err := stale.PlanPromotion(t.Context())
	must(t, err)
	if time.Sleep(glance); stale.returned() || !strings.Contains(promotion.Risk, "will be lost") || !strings.Contains(promotion.Risk, "node0") {
		t.Fatalf("returned = %v before the promotion, whose risk is: %s", stale.returned(), promotion.Risk)
	}
	must(t, promotion.Apply(t.Context()))
	g.master().holds(1, 5)
	fresh.start()
	g.settle(2).kill()
	g.master().holds(1, 5)
}

func TestMinInSyncPrefersToStop(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, func(o *Options) { o.MinInSync = 2 })
	first, second := g.nodes[0], g.nodes[1]
	first.send(1, 5)
	second.kill()
	if err := g.outcome(first.submit(99)); !errors.Is(err, errStarved) {
		t.Fatalf("a send without the slave = %v", err)
	}
	first.stop()

	second.start() // It is still in the record, so it wins, but it does not serve alone.
	g.eventually("the winner to wait", func() bool { return strings.Contains(second.Status().Waiting, "minInSync") })
	if time.Sleep(glance); second.returned() {
		t.Fatal("one node serves")
	}
	first.start()
	g.settle(2).holds(1, 5)
}

func TestAsyncLagIsBoundedAndShown(t *testing.T) {
	t.Parallel()
	const bound = 4 << 10
	g := startGroup(t, 2, func(o *Options) { o.Async, o.MaxLagBytes, o.MaxLagTime = true, bound, time.Hour })
	first := g.master()
	first.relay.cut.Store(true)
	number := int64(1)
	outcome := first.submit(number)
	for ; ; number++ {
		g.eventually("the write", func() bool { return len(outcome) > 0 || first.Status().Members[1].LagBytes > bound })
		if len(outcome) == 0 {
			break
		}
		must(t, <-outcome)
		if lag := first.Status().Members[1].LagBytes; lag == 0 || lag > bound {
			t.Fatalf("message %d is confirmed at a lag of %d bytes", number, lag)
		}
		outcome = first.submit(number + 1)
	}
	if g.pending(outcome); number < 5 {
		t.Fatalf("only %d sends went ahead of the slave", number-1)
	}
	first.relay.cut.Store(false)
	must(t, g.outcome(outcome))
}

func TestAsyncMasterIsNotEvictedAndItsBoundIsWaitedOut(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, func(o *Options) { o.Async, o.MaxLagTime = true, time.Hour })
	slave := g.nodes[1]
	g.master().kill()
	if time.Sleep(glance); slave.Status().Epoch != 1 {
		t.Fatal("the slave took over on a hint")
	}
	g.lock.Expire()
	g.eventually("the winner to wait", func() bool { return strings.Contains(slave.Status().Waiting, "lag bound") })
	if time.Sleep(glance); slave.returned() {
		t.Fatal("it serves while the old master may still confirm")
	}
}

func TestAsyncHandoverLosesNothingAndDoesNotWait(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, func(o *Options) { o.Async, o.MaxLagTime = true, time.Hour })
	first := g.master()
	first.relay.cut.Store(true)
	time.AfterFunc(2*glance, func() { first.relay.cut.Store(false) })
	first.send(1, 2000) // More than the relay has taken in.
	first.stop()
	g.master().holds(1, 2000)
}

func TestThreeEmptyNodesElectOneMaster(t *testing.T) {
	t.Parallel()
	for round := range 50 {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			t.Parallel()
			g := newGroup(t, nil)
			for range 3 {
				g.add().prepare()
			}
			for _, n := range g.nodes {
				n.acquire()
			}
			first := g.settle(3)
			for _, n := range g.nodes {
				if status := n.Status(); n.returned() != (n == first) || status.Cluster != first.Status().Cluster || status.Epoch != 1 {
					t.Fatalf("%s has the status %+v", n.options.Name, status)
				}
			}
		})
	}
}

func TestBatchLargerThanAFrame(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, nil)
	batch := storetest.Adds(storetest.Queue, 1, 1)
	batch.Adds[0].Message.Body = bytes.Repeat([]byte(journal.BatchMagic), 200_000)
	storetest.Apply(t, g.master().store(), batch)
	g.master().kill()
	stored, err := storetest.ReadAll(g.master().store(), persistence.Cursor{Destination: storetest.Queue, Priority: persistence.AnyPriority}, persistence.Limit{Messages: 9, Bytes: 9})
	if err != nil || len(stored) != 1 || !slices.Equal(stored[0].Message.Body, batch.Adds[0].Message.Body) {
		t.Fatalf("the slave holds %d messages, %v", len(stored), err)
	}
}

func TestWrongSecretIsNamed(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	stranger := g.add()
	stranger.options.Secret = "mistyped"
	stranger.start()
	g.eventually("the reason", func() bool { return strings.Contains(stranger.Status().Waiting, "securityToken") })
	if files, _ := journal.List(stranger.dir); len(files) > 0 || strings.Contains(g.log.String(), "mistyped") {
		t.Fatalf("it got the files %v, or the log shows the secret", files)
	}
}

func TestOptionsAreChecked(t *testing.T) {
	for attribute, spoil := range map[string]func(*Options){
		"securityToken":  func(o *Options) { o.Secret = " " },
		"bind":           func(o *Options) { o.Bind = "host:61619" },
		"sslContext":     func(o *Options) { o.Bind = "ssl://host:61619" },
		"advertise":      func(o *Options) { o.Advertise = "0.0.0.0:61619" },
		"minInSync":      func(o *Options) { o.MinInSync = 0 },
		"maxLagBytes":    func(o *Options) { o.MaxLagBytes = 0 },
		"replicaTimeout": func(o *Options) { o.ReplicaTimeout = 2 * time.Millisecond },
	} {
		options := DefaultOptions()
		options.Secret, options.Store.Directory = "secret", "unused"
		spoil(&options)
		if _, err := New(options, nil); err == nil || !strings.Contains(err.Error(), attribute) {
			t.Errorf("New = %v, want an error about %s", err, attribute)
		}
	}
	host, _ := os.Hostname()
	if e, err := (Options{Bind: " TCP://0.0.0.0:61619 "}).endpoint(); err != nil || e.advertised != host+":61619" {
		t.Errorf("a wildcard is advertised as %q, %v", e.advertised, err)
	}
}
