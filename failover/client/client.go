// Package client is a STOMP client that outlasts failovers. It reconnects, subscribes again, and
// resends what was not confirmed, which Baton recognises and does not store twice.
//
// A Client talks to one master-slave group, and a Router spreads messages over several. Either can
// write its sends to a local outbox first. All types are safe for concurrent use.
package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/internal/change"
)

// Options are the settings that a URL does not hold. The zero value works.
type Options struct {
	User, Password string
	// ClientID owns durable subscriptions. A broker allows one connection with it at a time.
	ClientID string
	// VirtualHost is the host header of CONNECT; by default the broker's host name.
	VirtualHost string
	// TLS is for stomp+ssl:// brokers; by default the system's authorities are trusted.
	TLS *tls.Config
	// HeartBeat is how often each side shows that it is alive: 5 s by default, never if negative.
	// A broker that is silent for twice as long, plus a second, is given up.
	HeartBeat time.Duration
	// ConnectTimeout bounds connecting and logging in to one broker: 5 s by default.
	ConnectTimeout time.Duration
	// Dial replaces net.Dialer.DialContext.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Log hears of lost and regained connections.
	Log hclog.Logger
	// Outbox, if it has a directory, takes all sends first.
	Outbox OutboxOptions
}

func (o Options) withDefaults() Options {
	o.HeartBeat, o.ConnectTimeout = cmp.Or(o.HeartBeat, 5*time.Second), cmp.Or(o.ConnectTimeout, 5*time.Second)
	if o.Dial == nil {
		o.Dial = new(net.Dialer).DialContext
	}
	if o.Log == nil {
		o.Log = hclog.NewNullLogger()
	}
	return o
}

// Client is a connection to whichever broker of a list is the master.
type Client struct {
	options  Options
	producer string
	outbox   *outbox // nil if there is none
	stop     context.CancelFunc
	running  sync.WaitGroup
	// redirected cuts the pause between attempts short.
	redirected change.Signal

	mu      sync.Mutex
	changed change.Signal
	plan    plan
	link    *link // nil while there is no connection
	// cause is why there is no link, and overdue tells that this has lasted for the plan's timeout.
	cause   error
	overdue bool
	// err, once set, is the answer to everything.
	err error
	sender
	subscriptions map[string]*feed
}

// Dial returns a client once it is connected. The URL is one broker or a list, such as
// failover:(stomp://a:61613,stomp://b:61613)?timeout=30000. The client outlives ctx.
//
// With an outbox it does not wait, since sends need no broker.
func Dial(ctx context.Context, url string, options Options) (*Client, error) {
	p, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	c, err := start(p, options)
	if err != nil || c.outbox != nil {
		return c, err
	}
	c.mu.Lock()
	err = c.awaitLink(ctx, func() bool { return true })
	c.mu.Unlock()
	if err != nil {
		c.halt()
		return nil, err
	}
	return c, nil
}

// start returns a client that connects in the background.
func start(p plan, options Options) (c *Client, err error) {
	c = &Client{options: options.withDefaults(), producer: rand.Text(), plan: p, subscriptions: map[string]*feed{}}
	if options.Outbox.Directory != "" {
		if c.outbox, err = openOutbox(options.Outbox, c.options.Log); err != nil {
			return nil, err
		}
		c.producer = c.outbox.position.producer
	}
	var ctx context.Context
	ctx, c.stop = context.WithCancel(context.Background())
	c.running.Go(func() { c.fail(c.run(ctx)) })
	if c.outbox != nil {
		c.running.Go(func() { c.outbox.forward(ctx, c) })
	}
	return c, nil
}

// awaitLink waits until there is a link and ready is true. The caller holds c.mu.
func (c *Client) awaitLink(ctx context.Context, ready func() bool) error {
	err := c.changed.Await(ctx, &c.mu, func() bool { return c.err != nil || c.overdue || c.usable() && ready() })
	switch {
	case c.err != nil:
		return c.err
	case c.overdue:
		return c.unreachable()
	case err != nil && c.link == nil:
		return fmt.Errorf("%w: %w", err, c.unreachable())
	}
	return err
}

func (c *Client) usable() bool { return c.link != nil && !c.link.leaving }

func (c *Client) unreachable() error {
	if c.cause == nil {
		return ErrUnreachable
	}
	return fmt.Errorf("%w: %s", ErrUnreachable, c.cause.Error()) // the cause is not the outcome of any request
}

// fail ends all requests and subscriptions for good.
func (c *Client) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = cmp.Or(c.err, err)
	c.failSends(c.err)
	for _, f := range c.subscriptions {
		f.end(c.err)
	}
	c.changed.Notify()
}

// Broker returns the URL of the broker that the client is connected to, or "".
func (c *Client) Broker() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link == nil {
		return ""
	}
	return c.link.endpoint.String()
}

func (c *Client) connected() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.usable()
}

// Close waits, until ctx ends, for the answers to all sends and acknowledgements, and disconnects.
// It returns an error if a send was still unconfirmed. What an outbox holds stays there for the next
// run; Flush first to forward it.
func (c *Client) Close(ctx context.Context) (err error) {
	if c.outbox != nil {
		err = c.outbox.seal()
	} else {
		err = c.Flush(ctx)
	}
	c.mu.Lock()
	c.err = cmp.Or(c.err, ErrClosed)
	if c.link != nil {
		c.link.leave()
		_ = c.changed.Await(ctx, &c.mu, func() bool { return c.link == nil }) // each request has its own outcome
	}
	c.mu.Unlock()
	c.halt()
	return err
}

func (c *Client) halt() {
	c.stop()
	c.running.Wait()
	if c.outbox != nil {
		c.outbox.close()
	}
}
