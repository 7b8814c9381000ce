package drill

import (
	"context"
	"sync"
	"time"

	"baton/failover/drill/history"
	"baton/failover/drill/session"
)

// Half of the messages are consumed as they come, which exercises acknowledgements. The other half
// are held until the end: a message that has been delivered can no longer show that a store lost it.
const (
	liveQueue = "/queue/drill.live"
	heldQueue = "/queue/drill.held"
)

var queues = []string{liveQueue, heldQueue}

const (
	// followers is how many producers follow the master from node to node, as applications do.
	followers = 4
	// witnessRate is how many messages a second each node's witness sends.
	witnessRate = 50
	// defaultResolution is that of Options.
	defaultResolution = 10 * time.Millisecond
	connectTimeout    = 2 * time.Second
	lagInterval       = 50 * time.Millisecond
)

// load is the clients of a drill.
//
// Each node has a witness: a producer that keeps trying that node alone, and never gives up on a
// connection however silent. A witness is the first to find a new master, so an outage holds no
// client's timeout. It is also what a deposed master would wrongly go on confirming to.
type load struct {
	history *history.History
	began   time.Time
	// resolution is the pause before a client tries again, which bounds the error in a measured outage.
	resolution time.Duration
	clients    sync.WaitGroup

	mutex   sync.Mutex
	term    *term         // the latest
	newTerm chan struct{} // closed and replaced with each term
	// served holds, by node, when the latest send that it has confirmed left.
	served map[*node]time.Duration
	// consumed is when an acknowledgement was last confirmed.
	consumed time.Duration
}

// term lasts from when a witness connects until it is dropped or another connects.
type term struct {
	context.Context
	end    context.CancelFunc
	number int
	node   *node
}

func (t *term) connection() *history.Connection {
	return &history.Connection{Node: t.node.name, Term: t.number}
}

func newLoad(asynchronous bool) *load {
	return &load{history: history.New(asynchronous), began: time.Now(), resolution: defaultResolution, newTerm: make(chan struct{}), served: map[*node]time.Duration{}}
}

func (l *load) now() time.Duration { return time.Since(l.began) }

// pause waits, and reports whether ctx is still live.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err() == nil
}

// witness runs a producer against one node until ctx ends.
func (l *load) witness(ctx context.Context, p *producer, watchLag bool) {
	n := p.only
	for ; ctx.Err() == nil; pause(ctx, l.resolution) {
		s, err := session.Open(ctx, n.broker(), connectTimeout, p.connectHeaders()...)
		if err != nil {
			continue
		}
		t := l.beginTerm(ctx, n)
		if watchLag {
			l.clients.Go(func() { l.watchLag(t) })
		}
		p.serve(s, t)
		t.end()
	}
}

func (l *load) beginTerm(ctx context.Context, n *node) *term {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	t := &term{node: n, number: 1}
	t.Context, t.end = context.WithCancel(ctx)
	if l.term != nil {
		l.term.end()
		t.number = l.term.number + 1
	}
	close(l.newTerm)
	l.term, l.newTerm = t, make(chan struct{})
	return t
}

// watchLag records what an asynchronous master reports, which is the measure of what it may lose.
func (l *load) watchLag(t *term) {
	for pause(t, lagInterval) {
		asked := l.now()
		if _, lag, ok := t.node.status(t).slaves(); ok {
			l.history.Replicated(t.number, asked-lag)
		}
	}
}

// client is a producer or a consumer.
type client interface {
	connectHeaders() []string
	// serve uses a connection until it fails, and closes it.
	serve(*session.Session, *term)
}

// follow runs a client against the latest master until ctx ends.
func (l *load) follow(ctx context.Context, c client) {
	for ctx.Err() == nil {
		l.mutex.Lock()
		t, newTerm := l.term, l.newTerm
		l.mutex.Unlock()
		if t != nil && t.Err() == nil {
			if s, err := session.Open(t, t.node.broker(), connectTimeout, c.connectHeaders()...); err == nil {
				keep := context.AfterFunc(ctx, s.Close)
				c.serve(s, t)
				keep()
			}
		}
		select {
		case <-ctx.Done():
		case <-newTerm:
		case <-time.After(l.resolution):
		}
	}
}

// master returns the node of the live term, if it has confirmed a send that left after that time.
func (l *load) master(since time.Duration) *node {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.term == nil || l.term.Err() != nil || l.served[l.term.node] <= since {
		return nil
	}
	return l.term.node
}

func (l *load) consumedSince(since time.Duration) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.consumed > since
}
