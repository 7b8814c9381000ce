package drill

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
)

// The further destinations whose messages a soak numbers and checks.
const (
	durableTopic = "/topic/drill.durable"
	// oldQueue gets a trickle that stays to the end, and so would pin every journal file.
	oldQueue = "/queue/drill.old"
	oldRate  = 1
)

// soak inflicts faults at random under mixed traffic. No node is ended after the first third of
// the time, since a new process would hide a leak; the last two thirds are then compared.
func (d *drill) soak(ctx context.Context) error {
	backlog := d.consumers[slices.Index(queues, heldQueue)]
	if err := d.mixTraffic(ctx); err != nil {
		return err
	}
	guests := &visitor{}
	d.launch(ctx, guests)
	all := d.Faults
	gentle := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(endsNodes, name) })
	var usage [3][]usage
	for third, choice := range [][]string{all, gentle, gentle} {
		for end := d.now() + d.Soak/3; d.now() < end || usage[third] == nil; {
			if err := d.soakRound(ctx, choice, backlog); err != nil {
				return err
			}
			used, err := d.measure(ctx)
			if err != nil {
				return err
			}
			usage[third] = append(usage[third], used)
		}
	}
	d.report.Levels, d.report.Visits = levels(usage[1], usage[2]), guests.visits.Load()
	if d.report.Visits == 0 {
		return errors.Join(errors.New("no short-lived connection got through its work"), guests.lastError())
	}
	return nil
}

// mixTraffic adds transactions, a durable subscription and a trickle of old messages to the load.
func (d *drill) mixTraffic(ctx context.Context) error {
	subscriber := d.newConsumer(durableTopic)
	d.read(ctx, subscriber)
	if err := d.await(ctx, "a durable subscription", subscriber.subscribed.Load); err != nil {
		return err
	}
	for _, destination := range []string{liveQueue, durableTopic} {
		for _, transacted := range []bool{false, true} {
			p := d.newProducer(destination, float64(d.Rate)/10, math.MaxInt64)
			p.transacted = transacted
			d.launch(ctx, p)
		}
	}
	d.newConsumer(oldQueue)
	d.launch(ctx, d.newProducer(oldQueue, oldRate, math.MaxInt64))
	return nil
}

// soakRound inflicts one of the faults, if there is any. The backlog builds up for two rounds and is read in the third.
func (d *drill) soakRound(ctx context.Context, choice []string, backlog *consumer) error {
	if len(choice) == 0 || len(d.report.Rounds)%3 == 2 {
		during, stop := context.WithCancel(ctx)
		var reader sync.WaitGroup
		reader.Go(func() { d.follow(during, backlog) })
		defer reader.Wait()
		defer stop()
	}
	if len(choice) == 0 {
		pause(ctx, d.Interval)
		return d.findMaster(ctx)
	}
	return d.play(ctx, faultNamed(choice[rand.IntN(len(choice))]))
}
