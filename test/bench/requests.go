package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"baton/failover/drill/session"
	"baton/protocol/stomp"
)

// requestReply counts the round trips of requesters who each wait for the reply on a temporary queue.
func requestReply(requesters int) measurement {
	const responders = 2
	return func(ctx context.Context, d *deployment, name string, warmUp time.Duration) (float64, float64, error) {
		ctx, stop := context.WithCancel(ctx)
		group, ctx := errgroup.WithContext(ctx)
		queue := "/queue/bench." + d.fresh(name)
		var trips atomic.Int64
		for i := range responders + requesters {
			group.Go(func() error {
				s, err := session.Open(ctx, d.stomp(), time.Minute)
				if err == nil && i < responders {
					err = respond(s, queue)
				} else if err == nil {
					err = request(s, queue, &trips)
				}
				return errors.Join(ctx.Err(), err)
			})
		}
		time.Sleep(warmUp)
		before, used := trips.Load(), d.processorTime()
		time.Sleep(d.Duration)
		count, used := float64(trips.Load()-before), d.processorTime()-used
		stop()
		if err := group.Wait(); !errors.Is(err, context.Canceled) {
			return 0, 0, err
		}
		return count / d.Duration.Seconds(), float64(used.Microseconds()) / count, nil
	}
}

func respond(s *session.Session, queue string) error {
	s.Queue(stomp.Subscribe, "id", "0", "destination", queue)
	for {
		frame, err := s.Next()
		if err != nil {
			return err
		}
		s.Queue(stomp.Send, "destination", string(frame.Get("reply-to")), "persistent", "false")
	}
}

func request(s *session.Session, queue string, trips *atomic.Int64) error {
	s.Queue(stomp.Subscribe, "id", "0", "destination", "/temp-queue/replies")
	for {
		s.Queue(stomp.Send, "destination", queue, "reply-to", "/temp-queue/replies", "persistent", "false")
		if _, err := s.Next(); err != nil {
			return err
		}
		trips.Add(1)
	}
}
