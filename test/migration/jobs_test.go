package migration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"baton/persistence"
	"baton/persistence/kahadb/scheduler"
	"baton/persistence/memory"
)

// importJobs returns a store that has taken the jobs of a scheduler directory.
func importJobs(t testing.TB, directory string) (persistence.Store, error) {
	store, _, err := scheduler.Importing(memory.New(), directory, hclog.NewNullLogger()).Acquire(t.Context())
	if err == nil {
		t.Cleanup(func() { store.Close() })
	}
	return store, err
}

// dumpJobs describes a store's jobs as StoreDriver's dump-jobs does.
func dumpJobs(t *testing.T, store persistence.Store) string {
	t.Helper()
	page, err := store.Read(persistence.Cursor{Destination: persistence.JobQueue, Priority: persistence.AnyPriority}, persistence.Limit{Messages: 1000, Bytes: 1 << 20})
	must(t, err)
	var lines []string
	for _, stored := range page.Messages {
		job, err := persistence.UnwrapJob(stored.Message)
		must(t, err)
		expectSame(t, "the message of a job", fmt.Sprint(job.Message.ID.Sequence), job.ID)
		lines = append(lines, fmt.Sprintf("%s %d %d %s", job.ID, job.Period, job.Repeat, job.Cron))
	}
	return sortedLines(lines)
}

func TestSchedulerStore(t *testing.T) {
	// A command is: schedule id delay period repeat cron.
	var many strings.Builder
	for id := 100; id < 250; id++ {
		fmt.Fprintf(&many, "schedule %d %d; ", id, 900_000+id%7)
	}
	eachRelease(t, "6", func(t *testing.T, activeMQ *driver) {
		stopped := t.TempDir()
		activeMQ.run(t, "open-jobs %s; schedule 9 900000; cancel-all; schedule 1 900000; schedule 2 900000; %s close-jobs", stopped, many.String())
		// These are behind the checkpoint in the crashed store. Jobs 4 and 5 fire, and 5 repeats.
		want := activeMQ.run(t, `open-jobs %s; cancel 2; cancel 120; schedule 3 0 0 0 0_0_1_1_*
			schedule 4 1; schedule 5 1 900000 3; fire; schedule 6 900000 5 -1; dump-jobs`, stopped)
		expectContains(t, want, "\n3 0 0 0 0 1 1 *\n5 900000 2 \n6 5 -1 ")
		crashed := clone(t, stopped)
		activeMQ.run(t, "close-jobs")
		for _, directory := range []string{crashed, stopped} {
			store, err := importJobs(t, directory)
			must(t, err)
			expectSame(t, "Baton has", dumpJobs(t, store), want)
			state, err := store.Recover()
			must(t, err)
			expectSame(t, "the count", fmt.Sprint(state.Destinations[0].Count.Total()), fmt.Sprint(strings.Count(want, "\n")+1))
			expectSame(t, "ActiveMQ keeps", activeMQ.run(t, "open-jobs %s; dump-jobs; schedule 7 900000; close-jobs", directory), "")

			_, err = scheduler.HandBack(t.Context(), store, directory, hclog.NewNullLogger())
			must(t, err)
			expectSame(t, "Baton keeps", dumpJobs(t, store), "")
			expectSame(t, "ActiveMQ has", activeMQ.run(t, "open-jobs %s; dump-jobs; close-jobs", directory), want+"\n7 0 0 ")
		}
	})
}
