package migration

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"baton/internal/testenv"
	"baton/lock"
	"baton/persistence/kahadb"
	"baton/persistence/kahadb/takeover"
)

// doomedTerm ends at one of the checks that come before each change to the store.
type doomedTerm struct {
	lock.Term
	left atomic.Int64
	die  func()
}

func (t *doomedTerm) Check() error {
	left := t.left.Add(-1)
	if left == -1 {
		t.die()
	}
	if left < 0 {
		return lock.ErrLost
	}
	return nil
}

// crashImage returns what a crash before a step of opening the directory would leave, or "" if there
// are not so many steps.
func crashImage(t *testing.T, directory string, step int64) string {
	t.Helper()
	working, image := clone(t, directory), t.TempDir()
	var copyErr error
	term := &doomedTerm{Term: lock.NewTenure(1, false, nil), die: func() { copyErr = os.CopyFS(image, os.DirFS(working)) }}
	term.left.Store(step)
	store, err := kahadb.Open(batonOptions(working, takeoverOptions(working).MaxFileLength), term, nil)
	if err == nil {
		_ = store.Close() // the term may have ended since
		return ""
	}
	if !errors.Is(err, lock.ErrLost) {
		t.Fatal(err)
	}
	must(t, errors.Join(copyErr, os.RemoveAll(working)))
	return image
}

// checkCrashes cuts Baton's opening of ActiveMQ's store short before each change in turn, from the
// patch to the conversion of the last file.
func checkCrashes(t *testing.T, activeMQ *driver, directory, want string) {
	t.Helper()
	untouched := activeMQ.dump(t, directory)
	for step, cutLate := int64(0), false; ; step++ {
		image := crashImage(t, directory, step)
		if image == "" {
			if !cutLate {
				t.Fatal("no crash came after ActiveMQ's index had been moved aside")
			}
			return
		}
		cutLate = !takeover.Pending(takeoverOptions(image))
		checkCrashed(t, activeMQ, fmt.Sprint("before step ", step), image, untouched, want)
		must(t, os.RemoveAll(image))
	}
}

// checkCrashed has both brokers open what a crash has left. After some histories ActiveMQ's own
// recovery is wrong, and finds what is called untouched. It may still do so while it has its index.
func checkCrashed(t *testing.T, activeMQ *driver, when, image, untouched, want string) {
	t.Helper()
	if found := activeMQ.dump(t, image); found != untouched || !takeover.Pending(takeoverOptions(image)) {
		expectSame(t, when+", ActiveMQ finds", found, want)
	}
	expectSame(t, when+", Baton finds", dumpBaton(t, image), want)
}

// batonOn starts Baton on a KahaDB directory.
func batonOn(t *testing.T, directory string) *testenv.Broker {
	return testenv.Baton(t, testenv.Config(t, "single.xml", `${activemq.data}/kahadb"`, directory+`" journalMaxFileLength="64kb"`), nil)
}

// The process is killed at random times of a takeover that has much to write.
func TestKillDuringTakeover(t *testing.T) {
	t.Parallel()
	activeMQ := startDriver(t, testenv.DebianActiveMQ(t))
	want, crashed, _ := activeMQ.write(t, ordinary+"; fill queue://q 100 2500; update queue://q 4")
	const begun = "ActiveMQ wrote this store last"
	baton := batonOn(t, clone(t, crashed)).WaitLog(begun)
	started := time.Now()
	baton.WaitMaster().Kill()
	takes, random := time.Since(started), rand.New(rand.NewPCG(1, 1))
	for range max(3**turns, 2) {
		image, delay := clone(t, crashed), time.Duration(random.Float64()*float64(takes))
		baton := batonOn(t, image).WaitLog(begun)
		time.Sleep(delay)
		baton.Kill()
		checkCrashed(t, activeMQ, fmt.Sprint("after a kill at ", delay), image, want, want)
	}
}

// An operator who tires of waiting for a rollback kills ActiveMQ while it rebuilds its index.
func TestKillDuringActiveMQsRebuild(t *testing.T) {
	t.Parallel()
	classpath := testenv.DebianActiveMQ(t)
	activeMQ := startDriver(t, classpath)
	want, _, directory := activeMQ.write(t, ordinary+"; fill queue://q 100 3000; ack queue://q 2000")
	expectSame(t, "Baton finds", dumpBaton(t, directory), want)

	process, input, _ := converse(t, "StoreDriver", quickJava(t, classpath, "StoreDriver"))
	_, err := fmt.Fprintln(input, "open", directory)
	must(t, err)
	testenv.Eventually(t, "the rebuild", func() bool { return strings.Contains(process.Log(), "Recovering from the journal") })
	process.Kill()
	expectSame(t, "after the kill, Baton finds", dumpBaton(t, directory), want)

	// A longer rebuild writes pages before its first checkpoint.
	activeMQ.run(t, "open %s; flush", directory)
	expectSame(t, "with pages written, Baton finds", dumpBaton(t, clone(t, directory)), want)
}
