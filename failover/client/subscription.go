package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-stomp/stomp/v3/frame"

	"baton/internal/change"
)

// SubscribeOptions are the settings of a subscription. The zero value works.
type SubscribeOptions struct {
	// Selector is a JMS selector.
	Selector string
	// Prefetch is how many messages a broker hands over before one is acknowledged: 1000 by default.
	Prefetch int
	// Durable names a durable subscription to a topic. It needs Options.ClientID.
	Durable string
	// Browse lists a queue and consumes nothing. Receive then ends with io.EOF.
	Browse bool
	// Headers are further headers of SUBSCRIBE, such as activemq.exclusive.
	Headers map[string]string
}

func (o SubscribeOptions) frame(destination string) (*frame.Frame, error) {
	if o.Prefetch < 0 {
		return nil, errors.New("the prefetch is negative")
	}
	f := frame.New(frame.SUBSCRIBE, frame.Id, rand.Text(), frame.Destination, destination, frame.Ack, frame.AckClientIndividual,
		"activemq.prefetchSize", strconv.Itoa(cmp.Or(o.Prefetch, 1000)))
	if o.Selector != "" {
		f.Header.Add("selector", o.Selector)
	}
	if o.Durable != "" {
		f.Header.Add("activemq.subscriptionName", o.Durable)
	}
	if o.Browse {
		f.Header.Add("browser", "true")
	}
	return f, addHeaders(f, o.Headers)
}

// Subscription is a stream of messages that goes on across failovers.
type Subscription struct {
	destination string
	options     SubscribeOptions
	request     *frame.Frame

	// mu is taken after a Client's, never before.
	mu      sync.Mutex
	changed change.Signal
	// feeds has one for each group that has more to give.
	feeds   []*feed
	waiting []*Delivery // bounded by the prefetch
	err     error
}

func newSubscription(destination string, options SubscribeOptions) (*Subscription, error) {
	request, err := options.frame(destination)
	return &Subscription{destination: destination, options: options, request: request}, err
}

// Subscribe returns once the broker has accepted the subscription. The subscription outlives ctx.
func (c *Client) Subscribe(ctx context.Context, destination string, options SubscribeOptions) (*Subscription, error) {
	s, err := newSubscription(destination, options)
	if err != nil {
		return nil, err
	}
	f := s.addFeed(c)
	f.open()
	if err := f.awaitAccepted(ctx); err != nil {
		s.cancel()
		return nil, err
	}
	return s, nil
}

// Receive returns the next message, which the caller must Ack or Nack.
func (s *Subscription) Receive(ctx context.Context) (*Delivery, error) {
	for {
		d, err := s.take(ctx)
		switch {
		case err != nil:
			return nil, err
		case s.options.Browse:
			d.Ack() // makes room for the next
			return d, nil
		case d.feed.wasAcknowledged(d):
			d.Ack()
		default:
			return d, nil
		}
	}
}

func (s *Subscription) take(ctx context.Context) (d *Delivery, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.changed.Await(ctx, &s.mu, func() bool { return len(s.waiting) > 0 || s.err != nil }); err != nil {
		return nil, err
	}
	if len(s.waiting) == 0 {
		return nil, s.err
	}
	d, s.waiting[0], s.waiting = s.waiting[0], nil, s.waiting[1:]
	return d, nil
}

// Close ends the subscription; a durable one goes on collecting messages. The broker takes back what
// was not acknowledged.
func (s *Subscription) Close(ctx context.Context) (err error) {
	for _, receipt := range s.cancel() {
		if outcome := receipt.Wait(ctx); !errors.Is(outcome, ErrInterrupted) { // it ends with its connection too
			err = errors.Join(err, outcome)
		}
	}
	return err
}

func (s *Subscription) cancel() (receipts []*Receipt) {
	s.mu.Lock()
	feeds := s.feeds
	s.feeds, s.waiting, s.err = nil, nil, ErrClosed
	s.changed.Notify()
	s.mu.Unlock()
	for _, f := range feeds {
		receipts = append(receipts, f.unsubscribe())
	}
	return receipts
}

func (s *Subscription) closed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Is(s.err, ErrClosed)
}

// feed is a subscription's part in one Client, whose mutex guards it.
type feed struct {
	*Subscription
	client   *Client
	id       string
	accepted *Receipt
	// acknowledged holds the messages that the application is done with, but whose acknowledgements
	// a failover cut off. Some never come again, so the older half is forgotten when the newer is full.
	acknowledged [2]map[string]bool
}

const rememberedAcknowledgements = 1 << 16

// addFeed returns a feed that has yet to be opened.
func (s *Subscription) addFeed(c *Client) *feed {
	f := &feed{Subscription: s, client: c, id: s.request.Header.Get(frame.Id), accepted: newReceipt()}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.feeds = append(s.feeds, f)
	return f
}

func (f *feed) open() {
	c := f.client
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.err != nil:
		f.end(c.err)
	case f.closed():
		f.end(ErrClosed)
	default:
		if c.subscriptions[f.id] = f; c.usable() {
			f.subscribe(c.link)
		}
	}
}

func (f *feed) awaitAccepted(ctx context.Context) error {
	c := f.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.awaitLink(ctx, f.accepted.settled); err != nil {
		return err
	}
	return f.accepted.err
}

func (f *feed) subscribe(l *link) {
	l.request(f.request, func(err error) {
		if err == nil {
			f.accepted.settle(nil)
		} else if !errors.Is(err, ErrInterrupted) {
			f.end(err)
		}
		f.client.changed.Notify()
	})
}

func (f *feed) unsubscribe() *Receipt {
	c, receipt := f.client, newReceipt()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.subscriptions[f.id] == f && c.usable() {
		c.link.request(frame.New(frame.UNSUBSCRIBE, frame.Id, f.id), receipt.settle)
	} else {
		receipt.settle(nil)
	}
	delete(c.subscriptions, f.id)
	return receipt
}

// errRetired ends the feed of a group that has left the cluster, and not the subscription.
var errRetired = errors.New("the group has left the cluster")

func (f *feed) end(err error) {
	delete(f.client.subscriptions, f.id)
	f.accepted.settle(err)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.feeds = slices.DeleteFunc(f.feeds, func(other *feed) bool { return other == f })
	switch {
	case errors.Is(err, errRetired):
	case errors.Is(err, io.EOF) && len(f.feeds) > 0:
	default:
		f.err = cmp.Or(f.err, err)
	}
	f.changed.Notify()
}

func (f *feed) deliver(l *link, message *frame.Frame) {
	if f.options.Browse && message.Header.Get("browser") == "end" {
		l.request(frame.New(frame.UNSUBSCRIBE, frame.Id, f.id), func(error) {})
		f.end(io.EOF)
		return
	}
	d := &Delivery{Message: messageOf(message), feed: f, link: l, ack: message.Header.Get(frame.Ack)}
	d.ID, d.Redelivered = d.Headers[frame.MessageId], d.Headers["redelivered"] == "true"
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil {
		f.waiting = append(f.waiting, d)
		f.changed.Notify()
	}
}

// interrupt drops the messages that the next connection will bring again.
func (f *feed) interrupt() {
	if f.options.Browse {
		f.end(ErrInterrupted)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.waiting = slices.DeleteFunc(f.waiting, func(d *Delivery) bool { return d.feed == f && d.comesAgain() })
}

func (f *feed) remember(d *Delivery) {
	if recent := f.acknowledged[0]; recent == nil || len(recent) >= rememberedAcknowledgements {
		f.acknowledged = [2]map[string]bool{{}, recent}
	}
	f.acknowledged[0][d.key()] = true
}

func (f *feed) wasAcknowledged(d *Delivery) bool {
	f.client.mu.Lock()
	defer f.client.mu.Unlock()
	for _, generation := range f.acknowledged {
		if len(generation) > 0 && generation[d.key()] {
			delete(generation, d.key())
			return true
		}
	}
	return false
}

// Delivery is a message as a subscription received it.
type Delivery struct {
	Message
	// ID is the message-id, which a redelivery keeps.
	ID string
	// Redelivered tells that a consumer may have had the message before.
	Redelivered bool

	feed    *feed
	link    *link
	ack     string
	receipt *Receipt
}

func (d *Delivery) key() string { return d.Destination + "\n" + d.ID }

// comesAgain reports whether the broker keeps the message for a consumer that has lost its connection.
func (d *Delivery) comesAgain() bool {
	if d.feed.options.Durable != "" {
		return d.Headers["persistent"] == "true"
	}
	return strings.HasPrefix(d.Destination, "/queue/")
}

// Ack consumes the message. It does not wait; the receipt tells when the message is gone for good.
// After ErrInterrupted another subscription may get it again, but this one will not.
func (d *Delivery) Ack() *Receipt { return d.answer(frame.ACK) }

// Nack rejects the message, which moves a persistent one to the dead-letter queue.
func (d *Delivery) Nack() *Receipt { return d.answer(frame.NACK) }

func (d *Delivery) answer(command string) *Receipt {
	c := d.feed.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if d.receipt != nil {
		return d.receipt
	}
	d.receipt = newReceipt()
	outcome := func(err error) {
		if errors.Is(err, ErrInterrupted) && command == frame.ACK && d.comesAgain() {
			d.feed.remember(d)
		}
		d.receipt.settle(err)
	}
	switch {
	case d.link.leaving:
		outcome(ErrInterrupted)
	case c.subscriptions[d.feed.id] != d.feed:
		outcome(ErrClosed)
	default:
		d.link.request(frame.New(command, frame.Id, d.ack), outcome)
	}
	return d.receipt
}
