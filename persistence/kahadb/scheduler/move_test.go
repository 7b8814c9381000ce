package scheduler

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/hashicorp/go-hclog"

	"baton/lock"
	"baton/persistence"
	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/replay"
	"baton/persistence/memory"
	"baton/protocol/message"
)

var errCut = errors.New("the process has died")

// fuse fails every change from some point on.
type fuse struct{ left int }

func (f *fuse) spend() error {
	if f.left--; f.left < 0 {
		return errCut
	}
	return nil
}

type fusedDir struct {
	disk.Dir
	*fuse
}

func (d fusedDir) Rename(from, to string) error {
	if err := d.spend(); err != nil {
		return err
	}
	return d.Dir.Rename(from, to)
}

func (d fusedDir) Remove(name string) error {
	if err := d.spend(); err != nil {
		return err
	}
	return d.Dir.Remove(name)
}

type fusedStore struct {
	persistence.Store
	*fuse
}

func (s fusedStore) Apply(batch *persistence.Batch, done func(error)) {
	if err := s.spend(); err != nil {
		go done(err)
		return
	}
	s.Store.Apply(batch, done)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// asActiveMQ returns the ids of the jobs that ActiveMQ would find, and appends commands.
func asActiveMQ(t *testing.T, path string, commands ...*journal.Command) (found []string) {
	t.Helper()
	// ActiveMQ knows nothing of Baton's files, so they are not looked at.
	d := &directory{Dir: disk.OS(path), path: path, term: lock.NewTenure(1, false, nil), logger: hclog.NewNullLogger()}
	var err error
	d.journal, err = replay.OpenJournal(path)
	must(t, err)
	defer d.close()
	jobs, err := readJobs(path, d.journal)
	must(t, err)
	for _, job := range jobs {
		found = append(found, job.ID)
	}
	must(t, d.write(journal.FileName(d.journal.Next()), func(emit func(*journal.Command) error) error {
		for _, command := range commands {
			must(t, emit(command))
		}
		return nil
	}))
	return found
}

// Jobs go to Baton and back, and the process dies before each change in turn. Whether or not
// ActiveMQ fires what it has before Baton returns, every job is fired once.
func TestEveryJobSurvivesACrashOnce(t *testing.T) {
	defer func(limit persistence.Limit, wrap func(disk.Dir) disk.Dir) { page, wrapDir = limit, wrap }(page, wrapDir)
	page = persistence.Limit{Messages: 2, Bytes: 200}
	var want []string
	var adds []*journal.Command
	for n := range 5 {
		want = append(want, fmt.Sprint("job", n))
		scheduled := &message.Message{Kind: message.Text, Destination: message.NewQueue("q"), ID: message.ID{Producer: message.ProducerID{Connection: "c"}, Sequence: int64(n)}}
		adds = append(adds, commandOf(&persistence.Job{ID: want[n], Due: int64(n), Message: scheduled}))
	}
	fireAll := &journal.Command{Kind: journal.DestroyScheduler, Job: &journal.Job{Scheduler: schedulerName}}
	for step, finished := 0, false; !finished; step++ {
		for _, activeMQHasATurn := range []bool{false, true} {
			path, store, cut := t.TempDir(), memory.NewStore(), &fuse{step}
			asActiveMQ(t, path, adds...)
			wrapDir = func(dir disk.Dir) disk.Dir { return fusedDir{dir, cut} }
			err := (&jobQueue{Store: fusedStore{store, cut}}).importFrom(t.Context(), path, hclog.NewNullLogger())
			if err == nil {
				_, err = HandBack(t.Context(), fusedStore{store, cut}, path, hclog.NewNullLogger())
			}
			if finished = err == nil; !finished && !errors.Is(err, errCut) {
				t.Fatal(err)
			}
			var fired []string
			if cut.left = 1000; activeMQHasATurn {
				fired = asActiveMQ(t, path, fireAll)
			}
			queue := &jobQueue{Store: store}
			must(t, queue.importFrom(t.Context(), path, hclog.NewNullLogger()))
			must(t, queue.each(func(_ persistence.Stored, job *persistence.Job) error { fired = append(fired, job.ID); return nil }))
			fired = append(fired, asActiveMQ(t, path)...)
			if slices.Sort(fired); !slices.Equal(fired, want) {
				t.Fatalf("after a crash at step %d (ActiveMQ had a turn: %v), these jobs fire: %v", step, activeMQHasATurn, fired)
			}
			must(t, store.Close())
		}
		if finished && step < 10 {
			t.Fatalf("only %d steps were cut", step)
		}
	}
}
