package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-stomp/stomp/v3/frame"
)

const (
	// window bounds the span of sequence numbers that are unconfirmed. Baton knows a resend among a
	// producer's latest 1024.
	window = 1000
	// windowBytes bounds their bodies; one message may pass it.
	windowBytes = 32 << 20
	// strikes is how often a send may be first in line at an ERROR that names no request, before it
	// is taken for the cause. A message above the broker's size limit shows only in that way.
	strikes = 3
)

// numbered is a SEND frame and its sequence number.
type numbered struct {
	sequence uint64
	frame    *frame.Frame
}

// send is one or more messages that are stored together or not at all.
type send struct {
	messages []numbered
	receipt  *Receipt
	bytes    int
	strikes  int
}

// sender is the part of a Client that keeps unconfirmed sends.
type sender struct {
	sequence uint64
	// sends starts with the oldest that has no outcome.
	sends     []*send
	sendBytes int
}

// Send returns nil once the broker has stored the message or, with an outbox, once that has. It
// waits through a failover. If ctx ends first, the message may still be stored.
func (c *Client) Send(ctx context.Context, m Message) error {
	receipt, err := c.SendAsync(ctx, m)
	if err != nil {
		return err
	}
	return receipt.Wait(ctx)
}

// SendAsync is Send without the wait for the outcome. Messages arrive in the order of the calls. It
// waits while there is no connection, or 1000 sends are unconfirmed. After an error, nothing was sent.
func (c *Client) SendAsync(ctx context.Context, m Message) (*Receipt, error) {
	f, err := m.frame()
	if err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if c.outbox != nil {
		return c.outbox.add(ctx, f)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.awaitLink(ctx, func() bool { return len(c.sends) < window && c.sendBytes < windowBytes }); err != nil {
		return nil, err
	}
	c.sequence++
	return c.submit([]numbered{{c.sequence, f}}), nil
}

// sendBatch stores all the messages or none.
func (c *Client) sendBatch(ctx context.Context, messages []numbered) error {
	c.mu.Lock()
	err := c.changed.Await(ctx, &c.mu, func() bool { return c.err != nil || c.usable() })
	if err = errors.Join(c.err, err); err != nil {
		c.mu.Unlock()
		return err
	}
	receipt := c.submit(messages)
	c.mu.Unlock()
	return receipt.Wait(ctx)
}

// Flush waits until the broker has answered every send so far, those in the outbox included.
func (c *Client) Flush(ctx context.Context) error {
	if c.outbox != nil {
		return c.outbox.flush(ctx)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.sends) == 0 {
		return nil
	}
	last := c.sends[len(c.sends)-1]
	err := c.changed.Await(ctx, &c.mu, func() bool {
		return len(c.sends) == 0 || c.sends[0].messages[0].sequence > last.messages[0].sequence
	})
	if err != nil {
		return fmt.Errorf("%d sends are unconfirmed: %w", len(c.sends), err)
	}
	if _, refused := errors.AsType[*RefusedError](last.receipt.err); refused {
		return nil
	}
	return last.receipt.err
}

func (c *Client) submit(messages []numbered) *Receipt {
	s := &send{messages: messages, receipt: newReceipt()}
	for _, m := range messages {
		s.bytes += len(m.frame.Body)
	}
	c.sends, c.sendBytes = append(c.sends, s), c.sendBytes+s.bytes
	c.transmit(c.link, s)
	return s.receipt
}

func (c *Client) transmit(l *link, s *send) {
	answer := func(err error) {
		if !errors.Is(err, ErrInterrupted) {
			c.settle(s, err)
		}
	}
	if len(s.messages) == 1 {
		l.request(s.messages[0].frameFor(l), answer)
		return
	}
	// Both brokers would commit the rest of a transaction after refusing one of its sends, so COMMIT
	// waits for the answer to each.
	transaction := strconv.FormatUint(l.lastReceipt, 10)
	waiting, failure := len(s.messages), error(nil)
	l.queue(frame.New(frame.BEGIN, frame.Transaction, transaction))
	for _, m := range s.messages {
		f := m.frameFor(l)
		f.Header.Add(frame.Transaction, transaction)
		l.request(f, func(err error) {
			failure = cmp.Or(failure, err)
			if waiting--; waiting > 0 || l.leaving {
				return
			}
			if failure == nil {
				l.request(frame.New(frame.COMMIT, frame.Transaction, transaction), answer)
			} else {
				l.request(frame.New(frame.ABORT, frame.Transaction, transaction), func(error) { answer(failure) })
			}
		})
	}
}

// frameFor leaves the number out for another broker than Baton, which would pass it on as a property.
func (m numbered) frameFor(l *link) *frame.Frame {
	f := &frame.Frame{Command: frame.SEND, Header: m.frame.Header.Clone(), Body: m.frame.Body}
	if l.numbered {
		f.Header.Add(sequenceHeader, strconv.FormatUint(m.sequence, 10))
	}
	return f
}

func (c *Client) resend(l *link) {
	for _, s := range c.sends {
		if !s.receipt.settled() {
			c.transmit(l, s)
		}
	}
}

func (c *Client) settle(s *send, err error) {
	s.receipt.settle(err)
	for len(c.sends) > 0 && c.sends[0].receipt.settled() {
		c.sendBytes -= c.sends[0].bytes
		c.sends[0], c.sends = nil, c.sends[1:]
	}
	c.changed.Notify()
}

// suspect notes an ERROR that ended the link.
func (c *Client) suspect(cause error) {
	if len(c.sends) > 0 {
		if c.sends[0].strikes++; c.sends[0].strikes == strikes {
			c.settle(c.sends[0], cause)
		}
	}
}

func (c *Client) failSends(err error) {
	for len(c.sends) > 0 {
		c.settle(c.sends[0], err)
	}
}
