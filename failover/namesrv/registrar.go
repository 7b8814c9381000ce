package namesrv

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/hashicorp/go-hclog"

	"baton/internal/change"
)

// Registrar keeps one node registered with all name servers. None of them can hold up the node, or
// its registration with another.
type Registrar struct {
	log     hclog.Logger
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	changed change.Signal
	report  report
}

// Register starts registering, in the background.
func Register(remotes []*Remote, first Registration, log hclog.Logger) (*Registrar, error) {
	r := &Registrar{log: log, report: report{Instance: rand.Text()}}
	r.Update(first)
	if err := r.report.check(); err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, r.stop = context.WithCancel(context.Background())
	for _, remote := range remotes {
		r.running.Go(func() { r.keep(ctx, remote) })
	}
	return r, nil
}

// Update tells the name servers at once of what has changed. The destinations must keep their
// order, and belong to the Registrar from now on.
func (r *Registrar) Update(next Registration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if next.Destinations == nil {
		next.Destinations = []Destination{} // on the wire, nil means unchanged
	}
	if r.report.DataVersion == 0 || !slices.Equal(next.Destinations, r.report.Destinations) {
		r.report.DataVersion++
	}
	r.report.Registration = next
	r.changed.Notify()
}

// Close ends the registrations, which evicts the node at once.
func (r *Registrar) Close() {
	r.stop()
	r.running.Wait()
}

func (r *Registrar) keep(ctx context.Context, remote *Remote) {
	log := r.log.With("namesrv", remote.String())
	var retry backOff
	for warned := false; ctx.Err() == nil; retry.wait(ctx) {
		err := r.connect(ctx, remote, log, func() {
			log.Info("registered with a name server")
			retry, warned = 0, false
		})
		if !warned && ctx.Err() == nil {
			log.Warn("not registered with a name server; trying again", "cause", err)
			warned = true
		}
	}
}

// connect registers over one connection until that fails. It calls accepted at the first answer.
func (r *Registrar) connect(ctx context.Context, remote *Remote, log hclog.Logger, accepted func()) error {
	dialing, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	conn, response, err := websocket.Dial(dialing, remote.base+"/v1/register", &websocket.DialOptions{HTTPClient: remote.client, HTTPHeader: remote.header})
	if err != nil {
		if response != nil && response.StatusCode != http.StatusSwitchingProtocols {
			return remote.refusal(response)
		}
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var sending sync.WaitGroup
	defer sending.Wait()
	defer stop()
	defer func() { _ = conn.CloseNow() }()
	sending.Go(func() { r.send(ctx, conn) })
	accepted = sync.OnceFunc(accepted)
	for rival := ""; ; {
		n, err := readNotice(ctx, conn)
		if err != nil {
			return err
		}
		accepted()
		r.adopt(n.Mode)
		if n.Rival != rival && n.Rival != "" {
			log.Warn("clients are sent to another master of this group; if that is of another group, give each its own --group", "master", n.Rival)
		}
		rival = n.Rival
	}
}

// readNotice gives up on a name server that has let two reports go unanswered.
func readNotice(ctx context.Context, conn *websocket.Conn) (n notice, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*Interval+requestTimeout)
	defer cancel()
	if err = wsjson.Read(ctx, conn, &n); err == nil && n.Error != "" {
		err = errors.New(n.Error)
	}
	return n, err
}

func (r *Registrar) adopt(m mode) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m.Decided > r.report.Mode.Decided {
		r.report.Mode = m
		r.changed.Notify()
	}
}

// send leaves a failure to the reader.
func (r *Registrar) send(ctx context.Context, conn *websocket.Conn) {
	for sent := uint64(0); ; {
		r.mu.Lock()
		changed, next := r.changed.Next(), r.report
		r.mu.Unlock()
		if next.DataVersion == sent {
			next.Destinations = nil
		}
		if sent = next.DataVersion; wsjson.Write(ctx, conn, next) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(Interval):
		}
	}
}
