package connector

import (
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// receive reads a frame of a size within a budget, while a peer writes it in pieces with pauses.
func receive(budget *frameBudget, size, piece int, pause time.Duration, delimited bool) error {
	socket, peer := net.Pipe()
	conn := NewConn(socket, "test", time.Second)
	conn.SetReadTimeout(0)
	defer conn.drawOn(budget)()
	var writer sync.WaitGroup
	defer writer.Wait()
	defer socket.Close()
	writer.Go(func() {
		for err := error(nil); err == nil; time.Sleep(pause) {
			_, err = peer.Write(make([]byte, piece))
		}
	})
	take := conn.Input.Take
	if delimited {
		take = conn.Input.Peek
	}
	_, err := take(size)
	budget.ask(&conn.frame, 0)
	return err
}

func TestLargeFramesTakeTurnsWithinTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit, largest = 1 << 20, 2 << 20
		budget, random := &NewCapacity(0, limit).frames, rand.New(rand.NewPCG(1, 2))
		var readers sync.WaitGroup
		for i := range 30 {
			size := random.IntN(largest)
			readers.Go(func() {
				if err := receive(budget, size, 100<<10, time.Second, i%2 == 0); err != nil {
					t.Error(err)
				}
			})
		}
		var peak int64
		for busy := true; busy; time.Sleep(time.Second / 3) {
			synctest.Wait()
			budget.mutex.Lock()
			peak, busy = max(peak, budget.used), budget.used > 0
			budget.mutex.Unlock()
		}
		if readers.Wait(); peak <= limit || peak > limit+2*largest || len(budget.holders)+len(budget.waiting) > 0 {
			t.Errorf("frames took %d bytes, and %d claims are left", peak, len(budget.holders))
		}
	})
}

func TestATrickleIsEndedOnlyIfAnotherFrameWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := &NewCapacity(0, 100<<10).frames
		trickle := func() error { return receive(budget, 200<<10, 1<<10, time.Second, false) }
		must(t, trickle())

		ended := make(chan error, 1)
		go func() { ended <- trickle() }()
		synctest.Wait()
		started := time.Now()
		must(t, receive(budget, 200<<10, 200<<10, 0, false))
		if err, waited := <-ended, time.Since(started); !errors.Is(err, ErrStalled) || waited > 2*stallTime {
			t.Errorf("after %v the trickle got: %v", waited, err)
		}
	})
}
