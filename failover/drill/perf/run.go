package perf

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"baton/failover/drill/session"
)

const pollInterval = 10 * time.Millisecond

var errStalled = errors.New("the broker made no progress")

// run is one load test. Its producers and consumers each have a goroutine and a connection.
type run struct {
	Options
	id uint32
	// heads start the SENDs, in turn, and tail ends each.
	heads [][]byte
	tail  []byte
	began time.Time
	fail  context.CancelCauseFunc

	producers []*producer
	consumers []*consumer
	workers   sync.WaitGroup

	measuring, stopping atomic.Bool
	producing           atomic.Int64
	// claimed counts the stored messages that a run with no producers has taken.
	claimed atomic.Int64
}

// Run carries out a workload. A loss is not an error: see Result.Err.
func Run(ctx context.Context, options Options) (*Result, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	// Each large body is garbage, and on so small a heap the default pace would collect all the time.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	r := &run{Options: options, id: rand.Uint32()}
	r.prepareSends()
	ctx, r.fail = context.WithCancelCause(ctx)
	defer r.workers.Wait()
	defer r.fail(nil)
	if err := r.connect(ctx); err != nil {
		return nil, err
	}
	first, last, err := r.drive(ctx)
	if err != nil {
		return nil, err
	}
	for _, c := range r.consumers {
		c.interrupt()
	}
	r.workers.Wait()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return r.result(first, last), nil
}

func (r *run) now() time.Duration { return time.Since(r.began) }

func (r *run) connect(ctx context.Context) error {
	for i := range r.Producers + r.Consumers {
		var headers []string
		if i >= r.Producers && r.Mix.ClientID != "" {
			headers = []string{"client-id", r.Mix.ClientID + strconv.Itoa(i-r.Producers)}
		}
		to := r.Broker
		if i >= r.Producers && r.ConsumerAddress != "" {
			to.Address = r.ConsumerAddress
		}
		s, err := session.Open(ctx, to, r.Timeout, headers...)
		if err != nil {
			return err
		}
		if i < r.Producers {
			r.producers = append(r.producers, r.newProducer(s, i))
		} else {
			r.consumers = append(r.consumers, r.newConsumer(s, i-r.Producers))
		}
	}
	r.began = time.Now()
	return nil
}

// drive takes the run through its phases, and returns the samples on either side of the measured one.
func (r *run) drive(ctx context.Context) (first, last sample, err error) {
	if r.Backlog {
		r.startProducers()
		if err := r.await(ctx, r.produced); err != nil {
			return first, last, err
		}
	}
	r.measuring.Store(r.Messages > 0)
	first = r.sample()
	if err := r.startConsumers(ctx); err != nil {
		return first, last, err
	}
	if !r.Backlog && r.Producers > 0 {
		first = r.sample()
		r.startProducers()
	}
	if r.Messages == 0 {
		pause(ctx, r.WarmUp)
		r.measuring.Store(true)
		first = r.sample()
		pause(ctx, r.Duration)
		last = r.sample()
		r.measuring.Store(false)
		r.stopping.Store(true)
	}
	if err := r.await(ctx, r.produced); err != nil {
		return first, last, err
	}
	// What a stalled broker has not delivered is reported as missing.
	if err := r.await(ctx, r.consumed); err != nil && !errors.Is(err, errStalled) {
		return first, last, err
	}
	if r.Messages > 0 {
		last = r.finalSample()
	}
	return first, last, nil
}

func pause(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}

func (r *run) start(role string, work func() error) {
	r.workers.Go(func() {
		if err := work(); err != nil {
			r.fail(fmt.Errorf("a %s failed: %w", role, err))
		}
	})
}

func (r *run) startProducers() {
	r.producing.Store(int64(r.Producers))
	for _, p := range r.producers {
		p.origin = r.now()
		r.start("producer", func() error {
			defer r.producing.Add(-1)
			return p.produce()
		})
	}
}

func (r *run) startConsumers(ctx context.Context) error {
	for _, c := range r.consumers {
		r.start("consumer", c.consume)
	}
	for _, c := range r.consumers {
		select {
		case <-c.subscribed:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(r.Timeout):
			return errors.New("the broker did not confirm a SUBSCRIBE")
		}
	}
	return nil
}

func (r *run) produced() bool { return r.producing.Load() == 0 }

func (r *run) consumed() bool {
	sent, _, received := r.counts()
	return received >= r.expected(sent)
}

// expected is how many deliveries the run waits for.
func (r *run) expected(sent int64) int64 {
	if r.Producers == 0 {
		return r.Messages
	}
	return sent * r.copies()
}

func (r *run) counts() (sent, confirmed, received int64) {
	for _, p := range r.producers {
		sent, confirmed = sent+p.sent.Load(), confirmed+p.confirmed.Load()
	}
	for _, c := range r.consumers {
		received += c.progress.Load()
	}
	return sent, confirmed, received
}

// await waits for a condition for as long as the counts keep moving.
func (r *run) await(ctx context.Context, done func() bool) error {
	progress, progressAt := int64(-1), time.Now()
	for !done() && ctx.Err() == nil {
		if sent, confirmed, received := r.counts(); sent+confirmed+received != progress {
			progress, progressAt = sent+confirmed+received, time.Now()
		} else if time.Since(progressAt) > r.Timeout {
			return fmt.Errorf("%w for %s, with %d messages sent, %d confirmed and %d received", errStalled, r.Timeout, sent, confirmed, received)
		}
		pause(ctx, pollInterval)
	}
	return context.Cause(ctx)
}
