package replicated

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/persistence/replicated/link"
)

// maxLinks bounds the connections to a replication port, most of which would be strangers'.
const maxLinks = 256

// port is the node's replication listener. A slave holds it too, so that a mistake in bind shows
// at start and not at a failover, but closes every connection unanswered.
type port struct {
	listener    net.Listener
	credentials link.Credentials
	logger      hclog.Logger
	// address is what other nodes dial.
	address    string
	door       atomic.Pointer[door]
	goroutines sync.WaitGroup
}

// door lets slaves in for one term. It opens before the record names this node, so that no slave
// takes a master that is still opening its store for a dead one.
type door struct {
	ctx    context.Context // ends with the term
	ready  chan struct{}   // closed once master is set
	master *master
}

func (e endpoint) listen(logger hclog.Logger) (*port, error) {
	listener, err := net.Listen("tcp", e.bind)
	if err != nil {
		return nil, refusal{fmt.Errorf("cannot listen for replication; check bind: %w", err)}
	}
	p := &port{listener: listener, credentials: e.credentials, logger: logger, address: e.advertised}
	if host, number, _ := splitAddress(e.advertised); number == "0" {
		_, number, _ = splitAddress(listener.Addr().String())
		p.address = net.JoinHostPort(host, number)
	}
	p.goroutines.Go(p.accept)
	return p, nil
}

// open answers connections until ctx ends.
func (p *port) open(ctx context.Context) *door {
	d := &door{ctx: ctx, ready: make(chan struct{})}
	p.door.Store(d)
	return d
}

func (d *door) admit(m *master) {
	d.master = m
	close(d.ready)
}

// close waits for the links, whose door must have shut.
func (p *port) close() {
	p.listener.Close()
	p.goroutines.Wait()
}

func (p *port) accept() {
	var links atomic.Int32
	for {
		socket, err := p.listener.Accept()
		d := p.door.Load()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(retryInterval)
		case d == nil || d.ctx.Err() != nil:
			socket.Close()
		case links.Load() >= maxLinks:
			p.credentials.TurnAway(socket)
			socket.Close()
		default:
			links.Add(1)
			p.goroutines.Go(func() {
				defer links.Add(-1)
				p.handle(d, socket)
			})
		}
	}
}

func (p *port) handle(d *door, socket net.Conn) {
	defer socket.Close()
	defer context.AfterFunc(d.ctx, func() { socket.Close() })()
	conn, err := p.credentials.Accept(socket)
	if err != nil {
		level := hclog.Debug // Port probes are common.
		if errors.Is(err, link.ErrSecret) {
			level = hclog.Warn
		}
		p.logger.Log(level, "refused a replication link", "from", socket.RemoteAddr(), "error", err)
		return
	}
	select {
	case <-d.ready:
		if err := d.master.serve(socket, conn); d.ctx.Err() == nil {
			p.logger.Warn("slave disconnected", "error", err)
		}
	case <-d.ctx.Done():
	}
}

// dial connects to a master. The connection is closed when ctx ends.
func dial(ctx context.Context, address string) (net.Conn, error) {
	socket, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, link.Classify(err)
	}
	context.AfterFunc(ctx, func() { socket.Close() })
	return socket, nil
}
