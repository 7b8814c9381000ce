package replicated

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"baton/persistence/kahadb/disk"
	"baton/persistence/storetest"
)

var chaosSeeds = flag.Int("chaos", 1, "how many seeded workloads to run on a group whose nodes come and go")

// TestNodesComeAndGo compares each new master with a model, while clean-up runs all the time and
// slaves return from far behind, with nothing, or with a tail of their own.
func TestNodesComeAndGo(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*chaosSeeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := startGroup(t, 3, func(o *Options) { o.Store.MaxFileLength = 8 << 10 })
			c := &chaos{group: g, random: rand.New(rand.NewPCG(seed, 1)), workload: storetest.NewWorkload(seed), model: storetest.NewModel()}
			for range 6 {
				c.round()
			}
			if files, _, _ := scanJournal(g.master().dir, nil); int(files.end().File) < len(files)+10 {
				t.Fatalf("clean-up had too little to do: %d of %d files are left", len(files), files.end().File)
			}
		})
	}
}

type chaos struct {
	*group
	random   *rand.Rand
	workload *storetest.Workload
	model    *storetest.Model
}

func (c *chaos) work(bursts int) {
	for range bursts {
		batches, models := c.workload.Burst(c.model)
		storetest.Apply(c, c.master().store(), batches...)
		c.model = models[len(batches)]
	}
}

func (c *chaos) round() {
	old := c.settle(3)
	slaves := slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n == old })
	away := slaves[c.random.IntN(len(slaves))]
	c.work(10)
	away.kill()
	c.work(c.random.IntN(40))
	if c.random.IntN(3) == 0 {
		must(c, os.RemoveAll(away.options.Store.Directory))
	}
	away.start()
	c.work(20)
	c.settle(3)
	c.eventually("equal journals", func() bool { return sameJournal(old.dir, away.dir) })

	// The master dies with a burst under way, of which its successor must have a part that covers all that was confirmed.
	batches, models := c.workload.Burst(c.model)
	store, outcome := old.store(), make(chan int)
	go func() {
		confirmed, _ := storetest.Try(store, batches...)
		outcome <- confirmed
	}()
	time.Sleep(time.Duration(c.random.IntN(1500)) * time.Microsecond)
	old.kill()
	confirmed := <-outcome
	next := c.master().store()
	state, err := next.Recover()
	must(c, err)
	for _, c.model = range models[confirmed:] {
		if err = c.model.CheckOpened(next, state); err == nil {
			break
		}
	}
	must(c, err)
	c.workload.Reopened()
	old.start()
}

func sameJournal(one, other disk.Dir) bool {
	files, _, err := scanJournal(one, nil)
	copied, _, copyErr := scanJournal(other, nil)
	return err == nil && copyErr == nil && slices.Equal(files, copied)
}
