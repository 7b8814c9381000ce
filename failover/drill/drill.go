package drill

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// drill is one run. A single goroutine conducts it.
type drill struct {
	*group
	*load
	report *Report
	// master is the node that was serving when the group was last found healthy.
	master    *node
	producers []*producer
	consumers []*consumer
	ids       int // given to producers so far
	// suffix makes the destinations the drill's own in a live group.
	suffix string
}

// round is one fault, with the healthy time before it and the recovery after it.
type round struct {
	*drill
	number int
	// repeat counts the earlier rounds with this fault.
	repeat int
	struck time.Duration
}

// Run carries out a drill. An error means that it could not be set up; how the group fared is in the Report.
func Run(ctx context.Context, options Options) (*Report, error) {
	if err := options.complete(); err != nil {
		return nil, err
	}
	fmt.Fprintf(options.Progress, "Drill: %d nodes with %s, under %s numbered messages a second\n\n",
		options.Nodes, options.Pairing, humanize.Comma(int64(options.Rate)))
	d := &drill{group: &group{Options: &options}, report: &Report{Options: options}}
	err := d.prepare(ctx)
	if err == nil {
		d.load = newLoad(d.Store == Async)
		d.resolution = cmp.Or(d.Resolution, defaultResolution)
		d.conclude(d.conduct(ctx))
	}
	d.close()
	if err == nil && ctx.Err() == nil && !d.report.Passed {
		d.report.Evidence = d.directory
	} else {
		os.RemoveAll(d.directory)
	}
	return d.report, err
}

func (d *drill) conduct(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer d.clients.Wait()
	defer cancel()
	d.startLoad(ctx)
	if err := d.start(d.nodes...); err != nil {
		return err
	}
	if err := d.awaitHealth(ctx); err != nil {
		return err
	}
	inflict := d.playInTurn
	if d.Soak > 0 {
		inflict = d.soak
	}
	if err := inflict(ctx); err != nil {
		return err
	}
	return d.drain(ctx)
}

func (d *drill) startLoad(ctx context.Context) {
	for i := range followers {
		d.launch(ctx, d.newProducer(queues[i%len(queues)], float64(d.Rate)/followers, math.MaxInt64))
	}
	for _, n := range d.nodes {
		p := d.newProducer(heldQueue, witnessRate, math.MaxInt64)
		p.only = n
		d.clients.Go(func() { d.witness(ctx, p, d.Store == Async) })
	}
	d.read(ctx, d.newConsumer(liveQueue))
	d.newConsumer(heldQueue)
}

func (d *drill) playInTurn(ctx context.Context) error {
	for range d.Rounds {
		for _, name := range d.Faults {
			if err := d.play(ctx, faultNamed(name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *drill) newProducer(destination string, rate float64, limit int64) *producer {
	p := &producer{load: d.load, id: d.newID(), destination: destination + d.suffix, rate: rate, limit: limit}
	d.producers = append(d.producers, p)
	return p
}

func (d *drill) newID() int {
	d.ids++
	return d.ids - 1
}

// newConsumer returns a consumer that starts when the drill ends, unless it is told to read earlier.
func (d *drill) newConsumer(destination string) *consumer {
	c := &consumer{load: d.load, destination: destination + d.suffix, closer: d.newID()}
	d.consumers = append(d.consumers, c)
	return c
}

// read starts a consumer for the rest of the drill.
func (d *drill) read(ctx context.Context, c *consumer) {
	if !c.reading {
		c.reading = true
		d.launch(ctx, c)
	}
}

func (d *drill) launch(ctx context.Context, c client) { d.clients.Go(func() { d.follow(ctx, c) }) }

// drain reads each destination to its end, which it marks with a last message.
func (d *drill) drain(ctx context.Context) error {
	d.announce("read the held messages, and check the whole history")
	for _, p := range d.producers {
		p.finish()
	}
	if err := d.await(ctx, "the last sends to be confirmed", func() bool {
		return !slices.ContainsFunc(d.producers, func(p *producer) bool { return p.unconfirmedAt(d.master) })
	}); err != nil {
		return err
	}
	for _, c := range d.consumers {
		d.read(ctx, c)
		d.launch(ctx, &producer{load: d.load, id: c.closer, destination: c.destination, rate: witnessRate, limit: 1})
		for !c.drained.Load() {
			since := d.now()
			if err := d.await(ctx, "the end of "+c.destination, func() bool { return c.drained.Load() || d.consumedSince(since) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// play adds a round.
func (d *drill) play(ctx context.Context, f fault) error {
	r := &round{drill: d, number: len(d.report.Rounds) + 1, repeat: len(d.report.Outages(f.name))}
	if err := r.run(ctx, f); err != nil {
		return fmt.Errorf("round %d (%s): %w", r.number, f.name, err)
	}
	return nil
}

func (r *round) run(ctx context.Context, f fault) error {
	entry := Round{Number: r.number, Fault: f.name, began: r.now()}
	pause(ctx, r.Interval/2+rand.N(r.Interval))
	// On a busy machine a timeout may have replaced the master or dropped a slave meanwhile.
	if err := r.findMaster(ctx); err != nil {
		return err
	}
	entry.From = r.master.name
	err := f.inflict(r, ctx)
	if err == nil {
		err = r.awaitHealth(ctx)
	}
	if entry.struck, entry.ended = r.struck, r.now(); err == nil {
		entry.To = r.master.name
	}
	r.report.Rounds = append(r.report.Rounds, entry)
	return err
}

// strike announces the fault, and starts the clock of its outage.
func (r *round) strike(format string, arguments ...any) {
	r.announce("round %d: %s", r.number, fmt.Sprintf(format, arguments...))
	r.struck = r.now()
}

func (r *round) awaitTakeover(ctx context.Context) error {
	var successor *node
	err := r.await(ctx, "a slave to take over", func() bool {
		successor = r.load.master(r.struck)
		return successor != nil && successor != r.master
	})
	if err == nil {
		r.tell("%s is master, and confirms messages %s after the fault", successor.name, Brief(r.outage(r.struck, r.now(), r.master.name)))
	}
	return err
}

func (d *drill) start(nodes ...*node) error {
	for _, n := range nodes {
		if err := n.start(); err != nil {
			return err
		}
	}
	d.tell("start %s", names(nodes))
	return nil
}

func names(nodes []*node) string {
	var all []string
	for _, n := range nodes {
		all = append(all, n.name)
	}
	return strings.Join(all, " and ")
}

// awaitHealth is findMaster, with a line in the timeline.
func (d *drill) awaitHealth(ctx context.Context) error {
	err := d.findMaster(ctx)
	if err == nil {
		d.tell("%s is master, with %s standing by", d.master.name, names(d.others(d.master)))
	}
	return err
}

// findMaster waits until one node serves producers and consumers, and all the others could take over.
func (d *drill) findMaster(ctx context.Context) error {
	since := d.now()
	return d.await(ctx, "one master that serves, with every other node as its slave", func() bool {
		master := d.load.master(since)
		if master == nil || !d.consumedSince(since) {
			return false
		}
		d.master = master
		if d.replicates() {
			if inSync, _, _ := master.status(ctx).slaves(); inSync < d.Nodes-1 {
				return false
			}
		}
		return !slices.ContainsFunc(d.others(master), func(n *node) bool { return !n.status(ctx).standsBy() })
	})
}

func (d *drill) await(ctx context.Context, what string, done func() bool) error {
	limit := d.Patience + d.LockTimeout
	for deadline := d.now() + limit; !done(); {
		for _, n := range d.nodes {
			if err := n.crashed(); err != nil {
				return err
			}
		}
		if d.now() > deadline {
			return fmt.Errorf("waited %s for %s", limit, what)
		}
		if !pause(ctx, 2*d.resolution) {
			return context.Cause(ctx)
		}
	}
	return nil
}

// announce adds a step to the timeline, and tell adds what came of it.
func (d *drill) announce(format string, arguments ...any) {
	d.note("", fmt.Sprintf(format, arguments...))
}
func (d *drill) tell(format string, arguments ...any) {
	d.note("  ", fmt.Sprintf(format, arguments...))
}

func (d *drill) note(indent, text string) {
	event := Event{At: d.now(), Text: text}
	d.report.Timeline = append(d.report.Timeline, event)
	fmt.Fprintf(d.Progress, "%7.2f s  %s%s\n", event.At.Seconds(), indent, text)
}
