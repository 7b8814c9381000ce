package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/go-stomp/stomp/v3/frame"
)

// priorityInterval is how often a client on a backup looks for a priority broker.
const priorityInterval = time.Second

// run keeps the client connected, and returns why it no longer does.
func (c *Client) run(ctx context.Context) error {
	l, err := c.connect(ctx, nil)
	for err == nil {
		lost := l.endpoint
		if l = c.serve(ctx, l); l == nil {
			l, err = c.connect(ctx, &lost)
		}
	}
	return err
}

// connect tries the endpoints until one answers. The one that was lost is nil at the start.
func (c *Client) connect(ctx context.Context, lost *endpoint) (*link, error) {
	c.mu.Lock()
	p, closed := c.plan, c.err
	c.mu.Unlock()
	if closed != nil {
		return nil, closed
	}
	retries := p.startupAttempts
	if lost != nil {
		// As in ActiveMQ, the attempt that made the lost connection counts as the first.
		if retries = p.attempts - 1; p.attempts == 0 {
			return nil, c.noteFailure(nil)
		}
		pause(ctx, p.delay(0), nil)
	}
	if p.timeout > 0 {
		defer c.expireAfter(p.timeout)()
	}
	for failures := 0; ctx.Err() == nil; failures++ {
		redirected := c.redirected.Next()
		candidates := c.candidates(lost)
		var causes []error
		if len(candidates) == 0 {
			causes = append(causes, errors.New("no name server lists a node of the group"))
		}
		for _, e := range candidates {
			l, err := openLink(ctx, e, &c.options, c.producer)
			// Later a refusal may pass, as when the broker has yet to notice the end of the old connection.
			if _, refused := errors.AsType[*RefusedError](err); err == nil || refused && lost == nil && c.outbox == nil {
				return l, err
			}
			causes = append(causes, err)
		}
		if err := c.noteFailure(errors.Join(causes...)); failures == retries {
			return nil, err
		} else if failures%60 == 10 {
			c.options.Log.Warn("still trying to connect", "cause", err)
		}
		pause(ctx, p.delay(failures), redirected)
	}
	return nil, ErrClosed
}

func pause(ctx context.Context, length time.Duration, cut <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-cut:
	case <-time.After(length):
	}
}

// noteFailure records why an attempt failed, and returns the error for those who wait.
func (c *Client) noteFailure(cause error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cause != nil {
		c.cause = cause
		c.changed.Notify()
	}
	return c.unreachable()
}

// expireAfter fails the sends that wait, and all new requests, if no link comes in time.
func (c *Client) expireAfter(timeout time.Duration) (cancel func()) {
	expired := make(chan struct{})
	timer := time.AfterFunc(timeout, func() {
		defer close(expired)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.overdue = true
		c.failSends(c.unreachable())
		c.changed.Notify()
	})
	return func() {
		if !timer.Stop() {
			<-expired
		}
	}
}

// candidates returns the endpoints in the order to try them. The lost one comes last, since a
// frozen broker still accepts connections and costs a whole timeout.
func (c *Client) candidates(lost *endpoint) []endpoint {
	c.mu.Lock()
	defer c.mu.Unlock()
	list := slices.Clone(c.plan.endpoints)
	if c.plan.randomize {
		rand.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	}
	rank := func(e endpoint) int {
		switch {
		case lost != nil && e == *lost:
			return 2
		case slices.Contains(c.plan.priority, e):
			return 0
		}
		return 1
	}
	slices.SortStableFunc(list, func(a, b endpoint) int { return rank(a) - rank(b) })
	return list
}

// redirect replaces the endpoints. If the first is a new master, a link to another is given up.
func (c *Client) redirect(endpoints []endpoint, newMaster bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.plan.endpoints = endpoints
	if newMaster && c.link != nil && c.link.endpoint != endpoints[0] {
		go c.link.conn.Close() // closing TLS may block
	}
	c.redirected.Notify()
}

// serve uses a link until it ends. It returns a link to a priority broker if that is why.
func (c *Client) serve(ctx context.Context, l *link) (better *link) {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { l.conn.Close() })
	priority := c.attach(l)
	c.options.Log.Info("connected", "broker", l.endpoint.String())
	var helpers sync.WaitGroup
	helpers.Go(func() {
		l.write(ctx, func() (frames []*frame.Frame) {
			c.mu.Lock()
			defer c.mu.Unlock()
			frames, l.outgoing = l.outgoing, nil
			return frames
		})
	})
	if len(priority) > 0 && !slices.Contains(priority, l.endpoint) {
		helpers.Go(func() { better = c.seekPriority(ctx, l, priority) })
	}
	cause := c.read(l)
	if expected := c.detach(l, cause); !expected && ctx.Err() == nil {
		c.options.Log.Warn("lost the connection", "broker", l.endpoint.String(), "cause", cause)
	}
	cancel()
	helpers.Wait()
	return better
}

// seekPriority waits for a priority broker, and then leaves the present one in good order. That may
// be of another group, which would not recognise a resend.
func (c *Client) seekPriority(ctx context.Context, present *link, priority []endpoint) *link {
	for pause(ctx, priorityInterval, nil); ctx.Err() == nil; pause(ctx, priorityInterval, nil) {
		for _, e := range priority {
			if better, err := openLink(ctx, e, &c.options, c.producer); err == nil {
				c.mu.Lock()
				defer c.mu.Unlock()
				present.leave()
				return better
			}
		}
	}
	return nil
}

// attach puts a link to use, and returns the priority endpoints.
func (c *Client) attach(l *link) []endpoint {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		l.leave()
		return nil
	}
	c.link, c.cause, c.overdue = l, nil, false
	// Subscriptions come first, so that the answer to a resent request finds its reader.
	for _, f := range c.subscriptions {
		f.subscribe(l)
	}
	c.resend(l)
	c.changed.Notify()
	return c.plan.priority
}

// detach ends the use of a link, and reports whether the client had asked for that.
func (c *Client) detach(l *link, cause error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.link, c.cause = nil, cause
	expected := l.leaving
	l.leaving = true
	for _, f := range c.subscriptions {
		f.interrupt()
	}
	for _, answer := range l.answers {
		answer(ErrInterrupted)
	}
	if _, refused := errors.AsType[*RefusedError](cause); refused {
		c.suspect(cause)
	}
	c.changed.Notify()
	return expected
}

// read handles frames until the link ends. It never waits for the application.
func (c *Client) read(l *link) error {
	for {
		f, err := l.next()
		if err == nil {
			err = c.handle(l, f)
		}
		if err != nil {
			return err
		}
	}
}

func (c *Client) handle(l *link, f *frame.Frame) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.Command == frame.MESSAGE {
		if feed := c.subscriptions[f.Header.Get(frame.Subscription)]; feed != nil {
			feed.deliver(l, f)
		}
		return nil
	}
	if f.Command != frame.RECEIPT {
		err = refusal(f)
	}
	id := f.Header.Get(frame.ReceiptId)
	answer := l.answers[id]
	if answer == nil {
		return err // an ERROR that answers no request leaves the connection in an unknown state
	}
	delete(l.answers, id)
	answer(err)
	return nil
}
