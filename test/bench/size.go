package main

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"baton/failover/drill/session"
	"baton/protocol/stomp"
)

// line is a row of the size table.
type line struct {
	label string
	goal  target
}

func withinMegabytes(bound float64) target { return target{bound, true, " MB"} }

// trials are the size and recovery rows. Each gets a fresh broker, and gives a figure for each line.
var trials = []struct {
	name  string
	lines []line
	run   func(*deployment, context.Context) ([]samples, error)
}{
	{"start", []line{
		{"Start until serving, ms", atMost(0.1)},
		{"Memory when idle, MB", withinMegabytes(25)},
	}, (*deployment).startUp},
	{"connections", []line{
		{label: "Subscribed, idle connections"},
		{"Memory with them, MB", withinMegabytes(300)},
	}, (*deployment).idleConnections},
	{"backlog", []line{
		{label: "Backlog, messages"},
		{"Peak memory while storing it, MB", withinMegabytes(200)},
		{label: "Storing its first tenth, messages a second"},
		{label: "Storing its last tenth, messages a second"},
		{"Restart after a crash with it, ms", atMost(1)},
		{"Rebuilding its lost index, records a second", atLeast(20)},
	}, (*deployment).largeBacklog},
}

func (b *bench) size(ctx context.Context) {
	t := b.comparison("Size and recovery")
	for _, trial := range trials {
		if !b.Rows.MatchString(trial.name) || ctx.Err() != nil {
			continue
		}
		log.Print("measuring ", trial.name)
		results := make([][]samples, len(b.brokers))
		for i, who := range b.brokers {
			if who.backlog == 0 {
				continue
			}
			d, err := b.deploy(ctx, who, single)
			if err == nil {
				results[i], err = trial.run(d, ctx)
			}
			if d.close(); err != nil {
				b.fail(who, trial.name, err)
			}
		}
		for place, l := range trial.lines {
			figures := make([]samples, len(results))
			for i, result := range results {
				if place < len(result) {
					figures[i] = result[place]
				}
			}
			t.compare(l.label, figures, l.goal)
		}
	}
}

// restart kills the broker, calls prepare, and returns the milliseconds until it serves again.
func (d *deployment) restart(ctx context.Context, prepare func(store string) error) (float64, error) {
	d.kill()
	if err := prepare(filepath.Join(d.master.directory, "kahadb")); err != nil {
		return 0, err
	}
	took, err := d.start(ctx)
	return took.Seconds() * 1000, err
}

func (d *deployment) settledMemory() float64 {
	time.Sleep(time.Second)
	return megabytes(d.master.PID(), "VmRSS")
}

func (d *deployment) startUp(ctx context.Context) ([]samples, error) {
	var times, memory samples
	for range d.Repeats {
		took, err := d.restart(ctx, os.RemoveAll)
		if err != nil {
			return nil, err
		}
		times, memory = append(times, took), append(memory, d.settledMemory())
	}
	return []samples{times, memory}, nil
}

func (d *deployment) idleConnections(ctx context.Context) ([]samples, error) {
	ctx, closeAll := context.WithCancel(ctx)
	defer closeAll()
	count := int(float64(d.broker.connections) * d.Scale)
	for range count {
		s, err := session.Open(ctx, d.stomp(), time.Minute)
		if err != nil {
			return nil, err
		}
		s.Queue(stomp.Subscribe, "id", "0", "destination", "/queue/bench.idle", "receipt", "subscribed")
		if err := s.Await(stomp.Receipt, time.Minute); err != nil {
			return nil, err
		}
	}
	return []samples{{float64(count)}, {d.settledMemory()}}, nil
}

// largeBacklog returns the figures so far if a step fails.
func (d *deployment) largeBacklog(ctx context.Context) ([]samples, error) {
	store := backlog()
	store.Backlog, store.Consumers, store.Messages = false, 0, int64(float64(d.broker.backlog)*d.Scale/10)
	var rates []float64
	for range 10 {
		result, err := d.load(ctx, store, "backlog", 0)
		if err != nil {
			return nil, err
		}
		rates = append(rates, result.Throughput)
	}
	stored := float64(10 * store.Messages)
	figures := []samples{{stored}, {megabytes(d.master.PID(), "VmHWM")}, rates[:1], rates[9:]}

	// Each restart must then deliver from the backlog, or its time would mean nothing.
	sample := durable(0, 1, 128, 0)
	sample.Messages = min(1000, store.Messages)
	for _, step := range []struct {
		prepare func(string) error
		figure  func(milliseconds float64) float64
	}{
		{func(string) error { return nil }, func(ms float64) float64 { return ms }},
		{removeIndex, func(ms float64) float64 { return stored / ms * 1000 }},
	} {
		took, err := d.restart(ctx, step.prepare)
		if err == nil {
			_, err = d.load(ctx, sample, "backlog", 0)
		}
		if err != nil {
			return figures, err
		}
		figures = append(figures, samples{step.figure(took)})
	}
	return figures, nil
}

// removeIndex leaves only the journal files of a KahaDB directory.
func removeIndex(store string) error {
	entries, err := os.ReadDir(store)
	for _, entry := range entries {
		if name := entry.Name(); err == nil && (!strings.HasPrefix(name, "db-") || !strings.HasSuffix(name, ".log")) {
			err = os.RemoveAll(filepath.Join(store, name))
		}
	}
	return err
}
