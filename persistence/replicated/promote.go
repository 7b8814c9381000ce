package replicated

import (
	"context"
	"errors"
	"fmt"
	"time"

	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/takeover"
)

// promotePatience is how long a promotion waits for the lock of a dead master to run out.
const promotePatience = time.Minute

// Promotion makes a node the only one that may lead, though it is not known to be in sync.
type Promotion struct {
	// Risk states what may be lost.
	Risk string

	register register
	version  int64
	next     record
}

// PlanPromotion looks at this node's directory and at the group, and changes neither. The node may
// be running. It fails if the group can have a master without a promotion of this node.
func (a *Adapter) PlanPromotion(ctx context.Context) (*Promotion, error) {
	self, err := a.inspect()
	if err != nil {
		return nil, err
	}
	group, version, err := a.register.load(ctx)
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the group's record: %w", err)
	case a.answers(ctx, group.Master):
		return nil, fmt.Errorf("the group has a master, %s: stop it first if this node's data is to replace its own", group.Master)
	case group.courseFor(self) == compete && len(group.InSync) == 1:
		return nil, errors.New("this node is the one in sync, and needs no promotion: it takes over once it runs and can reach its locker")
	}
	return &Promotion{Risk: group.riskOfPromoting(self), register: a.register, version: version, next: group.promoting(self, newID())}, nil
}

// CheckInSync fails unless the group's record says that this node's directory holds all that was
// confirmed. It changes nothing.
func (a *Adapter) CheckInSync(ctx context.Context) error {
	self, err := a.inspect()
	if err != nil {
		return err
	}
	group, _, err := a.register.load(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("reading the group's record: %w", err)
	case group.courseFor(self) == compete:
		return nil
	case len(group.InSync) == 0:
		return errors.New("no node is known to be in sync")
	}
	return fmt.Errorf("this node is not in sync, unlike %s", describe(group.InSync))
}

// inspect returns the standing of the directory without opening it.
func (a *Adapter) inspect() (standing, error) {
	found, err := readIdentity(a.dir)
	if err != nil {
		return standing{}, err
	}
	files, listErr := journal.List(a.dir)
	inode, statErr := inodeOf(a.options.Store.Directory)
	byActiveMQ := takeover.Pending(a.options.Store.Takeover())
	if found.ID == "" || errors.Join(listErr, statErr) != nil || found.doubt(inode, len(files) > 0, byActiveMQ) != "" {
		return standing{}, fmt.Errorf("no node has run on %s: run this on the node's host, with its config and -D properties, after starting it once", a.options.Store.Directory)
	}
	self := member{ID: found.ID, Name: a.options.Name, Address: a.advertised}
	return standing{member: self, cluster: found.Cluster, epoch: found.History.epoch(), empty: len(files) == 0 && !byActiveMQ}, nil
}

// answers reports whether the member is serving as master.
func (a *Adapter) answers(ctx context.Context, master member) bool {
	ctx, cancel := context.WithTimeout(ctx, minSilence)
	defer cancel()
	socket, err := dial(ctx, master.Address)
	return err == nil && a.credentials.ReadGreeting(socket) == nil
}

func (r record) riskOfPromoting(node standing) string {
	var risk string
	switch {
	case node.empty:
		risk = "This node has no data. Every message that the group holds will be lost."
	case r.Cluster != "" && node.cluster != r.Cluster && !r.lists(node.ID):
		return "This node's data is not the group's. The group starts over from it, and every message that the group holds will be lost.\n" +
			"The other nodes keep their directories, and refuse to start until those are moved away."
	case r.lists(node.ID):
		risk = "This node is in sync. Nothing confirmed will be lost, unless its log says that its journal is damaged."
	default:
		risk = fmt.Sprintf("This node last copied from the master of epoch %d, and is not known to be in sync; the group is at epoch %d.\n"+
			"Messages confirmed since it fell behind will be lost, and those consumed since will be delivered again.", node.epoch, max(r.Epoch, node.epoch))
	}
	if len(r.InSync) > 0 && !r.lists(node.ID) {
		risk += "\nNothing is lost if you can start one of these instead: " + describe(r.InSync) + "."
	}
	return risk + "\nA node that returns with more data saves it to a cut-*.log file, and then copies from this one."
}

// Apply carries out the promotion. It holds the lock meanwhile, so that no master is serving.
func (p *Promotion) Apply(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, promotePatience)
	defer cancel()
	elected, err := p.register.Acquire(ctx)
	if err != nil {
		return fmt.Errorf("cannot get the lock, so a master may still be running: %w", err)
	}
	return errors.Join(p.register.swap(ctx, p.version, p.next), elected.Release())
}
