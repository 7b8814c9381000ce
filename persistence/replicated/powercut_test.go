package replicated

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"

	"baton/lock"
	"baton/persistence/kahadb"
	"baton/persistence/kahadb/disk/disktest"
	"baton/persistence/storetest"
)

var cutCount = flag.Int("cuts", 100, "how many power cuts to simulate on a slave")

// TestPowerCutsOnASlave cuts a slave's simulated disk while it copies from nothing, catches up from
// behind clean-up, and follows. Each cut must hold a state that the master has had, and all that was
// confirmed while the slave was in sync. The cuts depend on timing as well as on the seed.
func TestPowerCutsOnASlave(t *testing.T) {
	t.Parallel()
	points, total := map[string]int{}, 0
	for seed := uint64(0); total < *cutCount && !t.Failed(); seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c := &cutter{
				group:    startGroup(t, 1, func(o *Options) { o.Store.MaxFileLength = 8 << 10 }),
				workload: storetest.NewWorkload(seed), random: rand.New(rand.NewPCG(seed, 1)), models: []*storetest.Model{storetest.NewModel()},
			}
			slave := c.run()
			for _, cut := range c.cuts {
				if err := cut.check(slave.options); err != nil {
					t.Fatalf("power cut before %s: %v", cut.point, err)
				}
				points[cut.point]++
				total++
			}
		})
	}
	t.Logf("%d cuts, before: %v", total, points)
}

type cutter struct {
	*group
	workload *storetest.Workload

	mutex  sync.Mutex
	random *rand.Rand
	models []*storetest.Model // from the oldest that the slave may hold
	cuts   []slaveCut
}

type slaveCut struct {
	point   string
	disk    *disktest.Disk
	allowed []*storetest.Model
}

func (c *cutter) run() *node {
	master, slave, d := c.master(), c.add(), disktest.New()
	slave.options.Store.Disk = d
	d.Intercept(func(call disktest.Call) error {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if call.Changes() && c.random.IntN(8) == 0 {
			c.cuts = append(c.cuts, slaveCut{call.Kind(), d.PowerCut(c.random), slices.Clip(c.models)})
		}
		return nil
	})
	for range 3 {
		c.work(master, 15, false)
		slave.start()
		c.work(master, 5, false)
		c.settle(2)
		c.work(master, 10, true)
		slave.kill()
	}
	master.kill()
	return slave
}

func (c *cutter) work(master *node, bursts int, inSync bool) {
	for range bursts {
		c.mutex.Lock()
		batches, models := c.workload.Burst(c.models[len(c.models)-1])
		c.models = append(c.models, models[1:]...)
		c.mutex.Unlock()
		storetest.Apply(c, master.store(), batches...)
		if c.mutex.Lock(); inSync && !batches[len(batches)-1].Lazy {
			c.models = c.models[len(c.models)-1:]
		}
		c.mutex.Unlock()
	}
}

// check starts a node on the disk, and has it win.
func (cut slaveCut) check(options Options) error {
	options.Logger, options.Store.Logger, options.Store.Disk = hclog.NewNullLogger(), nil, cut.disk
	term := lock.NewTenure(1, false, nil)
	own, err := (&Adapter{options: options, dir: cut.disk}).openReplica(term, "")
	if err != nil {
		return err
	}
	if own.damaged {
		return kahadb.ErrDamaged
	}
	store, err := own.follower.Open(term, nil)
	if err != nil {
		return err
	}
	_, err = storetest.Identify(store, cut.allowed)
	return errors.Join(err, term.Release(), store.Close())
}
