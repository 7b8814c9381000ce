package drill

import (
	"context"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"time"

	"baton/failover/drill/proxy"
	"baton/internal/peer"
)

// The faults that shape the group before it starts.
const (
	cutClients       = "cut-clients"
	restartZooKeeper = "restart-zookeeper"
)

// fault is a kind of harm. Inflicting it includes waiting for its effect and undoing it.
type fault struct {
	name    string
	applies func(Pairing) bool
	inflict func(*round, context.Context) error
}

func always(Pairing) bool { return true }

var faults = []fault{
	{"kill", always, (*round).kill},
	{"stop", always, (*round).stop},
	{"freeze", always, (*round).freeze},
	{"kill-all", always, (*round).killAll},
	{cutClients, always, (*round).cutClients},
	{"cut-database", Pairing.usesDatabase, (*round).cutDatabase},
	{"cut-zookeeper", Pairing.usesZooKeeper, (*round).cutZooKeeper},
	{"cut-replication", Pairing.replicates, (*round).cutReplication},
	{"cut-master", Pairing.replicates, (*round).cutMaster},
	{"cut-slave", func(p Pairing) bool { return p.usesDatabase() || p.usesZooKeeper() }, (*round).cutSlave},
	{"restart-database", Pairing.usesDatabase, (*round).restartDatabase},
	{restartZooKeeper, Pairing.usesZooKeeper, (*round).restartZooKeeper},
	{"expire-zookeeper", Pairing.usesZooKeeper, (*round).expireZooKeeper},
	{"wipe", Pairing.replicates, (*round).wipe},
}

// endsNodes lists the faults that end a broker's process.
var endsNodes = []string{"kill", "stop", "kill-all", "wipe"}

func faultNamed(name string) fault {
	return faults[slices.IndexFunc(faults, func(f fault) bool { return f.name == name })]
}

// Faults returns the names of the faults that apply to the pairing.
func (p Pairing) Faults() (names []string) {
	for _, f := range faults {
		if f.applies(p) {
			names = append(names, f.name)
		}
	}
	return names
}

func (r *round) kill(ctx context.Context) error {
	r.strike("kill the master, %s, with SIGKILL", r.master.name)
	r.master.kill()
	return r.restartAfterTakeover(ctx, r.master)
}

func (r *round) stop(ctx context.Context) error {
	r.strike("stop the master, %s, with SIGTERM", r.master.name)
	if err := r.master.stop(); err != nil {
		return err
	}
	return r.restartAfterTakeover(ctx, r.master)
}

func (r *round) restartAfterTakeover(ctx context.Context, nodes ...*node) error {
	if r.canServeWithout(len(nodes)) {
		if err := r.awaitTakeover(ctx); err != nil {
			return err
		}
	}
	return r.start(nodes...)
}

// canServeWithout is false where minInSync tells the group to stop instead.
func (r *round) canServeWithout(nodes int) bool {
	least, _ := strconv.Atoi(r.StoreAttributes["minInSync"])
	return r.Nodes-nodes >= least
}

func (r *round) freeze(ctx context.Context) error {
	r.strike("freeze the master, %s, with SIGSTOP", r.master.name)
	r.master.process.Freeze()
	defer r.master.process.Resume()
	defer r.tell("thaw %s", r.master.name)
	if r.locksFile() {
		// A frozen process keeps its file lock, so no slave may take over.
		return r.outlastTimeout(ctx)
	}
	return r.outlastMaster(ctx)
}

func (r *round) killAll(context.Context) error {
	r.strike("kill every node with SIGKILL")
	killTogether(r.nodes)
	return r.start(r.nodes...)
}

// killTogether lets none of the nodes see another die.
func killTogether(nodes []*node) {
	for _, n := range nodes {
		n.process.Freeze()
	}
	for _, n := range nodes {
		n.kill()
	}
}

// cutClients ends with the connections gone, so that requests and receipts are both lost on the way.
func (r *round) cutClients(ctx context.Context) error {
	r.strike("cut the clients off from the master, %s", r.master.name)
	return r.whileCut(ctx, func(ctx context.Context) error {
		pause(ctx, r.Interval)
		r.master.fromClients.Reset()
		return ctx.Err()
	}, r.master.fromClients)
}

func (r *round) cutDatabase(ctx context.Context) error {
	r.strike("cut the master, %s, off from the database", r.master.name)
	return r.whileCut(ctx, r.outlastMaster, r.master.toDatabase)
}

func (r *round) cutZooKeeper(ctx context.Context) error {
	r.strike("cut the master, %s, off from ZooKeeper", r.master.name)
	return r.whileCut(ctx, r.outlastMaster, r.master.toZooKeeper...)
}

func (r *round) cutReplication(ctx context.Context) error {
	r.strike("cut the master, %s, off from its slaves", r.master.name)
	return r.whileCut(ctx, r.serveWithout(r.Nodes-1), r.master.fromSlaves)
}

func (r *round) cutMaster(ctx context.Context) error {
	r.strike("cut the master, %s, off from all but its clients", r.master.name)
	return r.whileCut(ctx, r.outlastMaster, append(r.master.toServers(), r.master.fromSlaves)...)
}

func (r *round) cutSlave(ctx context.Context) error {
	slave := r.anySlave()
	r.strike("cut a slave, %s, off from everything", slave.name)
	if r.replicates() {
		r.master.fromSlaves.CutProcess(slave.process.PID())
		defer r.master.fromSlaves.Heal()
	}
	return r.whileCut(ctx, r.serveWithout(1), slave.toServers()...)
}

func (r *round) expireZooKeeper(ctx context.Context) error {
	r.strike("cut every node off from ZooKeeper until its session has expired")
	var paths []*proxy.Proxy
	for _, n := range r.nodes {
		paths = append(paths, n.toZooKeeper...)
	}
	return r.whileCut(ctx, r.outlastTimeout, paths...)
}

func (r *round) whileCut(ctx context.Context, wait func(context.Context) error, paths ...*proxy.Proxy) error {
	for _, path := range paths {
		path.Cut()
		defer path.Heal()
	}
	defer r.tell("heal the network")
	return wait(ctx)
}

// restartDatabase takes turns between a crash and a clean shutdown.
func (r *round) restartDatabase(ctx context.Context) error {
	defer r.tell("the database is back")
	if r.repeat%2 == 1 {
		r.strike("restart the database")
		return r.database.Restart(ctx)
	}
	r.strike("crash the database, and start it again")
	r.database.Kill()
	return r.database.Start(ctx)
}

// restartZooKeeper takes turns between the whole ensemble and its leader.
func (r *round) restartZooKeeper(ctx context.Context) error {
	defer r.tell("ZooKeeper is whole again")
	if r.repeat%2 == 0 {
		r.strike("kill all three ZooKeeper servers, and start them again")
		r.zooKeeper.Kill()
		return r.zooKeeper.Start(ctx)
	}
	var leader *peer.ZooKeeperServer
	err := r.await(ctx, "ZooKeeper to have a leader", func() bool {
		for _, server := range r.zooKeeper.Servers {
			if server.Mode() == "leader" {
				leader = server
			}
		}
		return leader != nil
	})
	if err != nil {
		return err
	}
	r.strike("kill ZooKeeper's leader, and start it again")
	leader.Kill()
	return r.zooKeeper.Start(ctx)
}

// wipe proves that the slave has caught up by making it the only node left.
func (r *round) wipe(ctx context.Context) error {
	slave := r.anySlave()
	r.strike("kill a slave, %s, and wipe its disk", slave.name)
	slave.kill()
	if err := os.RemoveAll(slave.directory); err != nil {
		return err
	}
	if err := r.start(slave); err != nil {
		return err
	}
	if err := r.awaitHealth(ctx); err != nil {
		return err
	}
	r.struck = r.now()
	r.tell("kill every node but %s", slave.name)
	others := r.others(slave)
	if r.master == slave {
		r.master = others[0] // A starved master has lost its lock to the slave already, so no change is to come.
	}
	killTogether(others)
	return r.restartAfterTakeover(ctx, others...)
}

func (r *round) anySlave() *node {
	slaves := r.others(r.master)
	return slaves[rand.IntN(len(slaves))]
}

// outlastMaster waits for a takeover, and then until the old master's witness has sent more: those
// are the sends that it must never confirm.
func (r *round) outlastMaster(ctx context.Context) error {
	if !r.canServeWithout(1) {
		return r.outlastTimeout(ctx)
	}
	if err := r.awaitTakeover(ctx); err != nil {
		return err
	}
	pause(ctx, 5*time.Second/witnessRate)
	return ctx.Err()
}

// outlastTimeout waits until any lease or session has run out, with ZooKeeper's tick to spare.
func (r *round) outlastTimeout(ctx context.Context) error {
	pause(ctx, r.LockTimeout*8/5)
	return ctx.Err()
}

// serveWithout returns a wait that outlasts the timeout, and demands service while that many nodes are still cut off.
func (r *round) serveWithout(nodes int) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := r.outlastTimeout(ctx); err != nil || !r.canServeWithout(nodes) {
			return err
		}
		since := r.now()
		return r.await(ctx, "a master to serve during the cut", func() bool { return r.load.master(since) != nil })
	}
}
