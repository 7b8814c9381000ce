package lock

import (
	"context"
	"time"

	"github.com/hashicorp/go-hclog"
)

// Sleep waits for the duration, or returns the error of ctx as soon as that ends.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Notice logs what a slave waits for, once for each change, however often the slave looks.
// It is not safe for concurrent use.
type Notice struct {
	Logger hclog.Logger
	last   string
}

// Log writes the message unless it was also the last one.
func (n *Notice) Log(level hclog.Level, message string, fields ...any) {
	if message != n.last {
		n.last = message
		n.Logger.Log(level, message, fields...)
	}
}

// During returns a context that is cancelled when the term ends. The caller calls stop when done.
func During(ctx context.Context, term Term) (during context.Context, stop context.CancelFunc) {
	during, stop = context.WithCancel(ctx)
	go func() {
		select {
		case <-term.Done():
			stop()
		case <-during.Done():
		}
	}()
	return during, stop
}
