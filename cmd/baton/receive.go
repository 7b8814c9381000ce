package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/go-hclog"

	"baton/failover/client"
)

// receivePrefetch keeps a slow reader of the output from holding much of a queue.
const receivePrefetch = 100

type receiveCommand struct {
	Destination destination `arg:"" help:"A queue's name, or topic://NAME."`
	brokers
	login
	Count    uint          `short:"n" placeholder:"N" help:"Stop after this many messages."`
	Wait     time.Duration `short:"w" placeholder:"DURATION" help:"Stop once no message has come for this long."`
	Selector selector      `short:"s" help:"Take only the messages that match this JMS selector."`
	Durable  string        `and:"durable" placeholder:"NAME" help:"Use the durable subscription of this name."`
	ClientID string        `and:"durable" placeholder:"ID" help:"The client id that owns it."`
	JSON     bool          `xor:"form" help:"Print each message with its headers, as a line of JSON."`
	Raw      bool          `xor:"form" help:"Print no line end after a body."`
}

var errQuiet = errors.New("no message has come")

func (c *receiveCommand) Run(ctx context.Context, log hclog.Logger) error {
	broker, err := c.dial(ctx, c.login, client.Options{ClientID: c.ClientID}, log)
	if err != nil {
		return err
	}
	defer func() { _ = c.close(broker) }() // it has sent nothing
	bounded, cancel := c.bound(ctx)
	defer cancel()
	options := client.SubscribeOptions{Selector: string(c.Selector), Durable: c.Durable, Prefetch: int(min(cmp.Or(c.Count, receivePrefetch), receivePrefetch))}
	subscription, err := broker.Subscribe(bounded, c.Destination.stomp(), options)
	if err != nil {
		return err
	}
	log.Debug("subscribed")
	received, last := uint(0), (*client.Receipt)(nil)
	for err == nil && (c.Count == 0 || received < c.Count) {
		var d *client.Delivery
		if d, err = c.next(ctx, subscription); err != nil {
			break
		}
		// A message that could not be written stays with the broker.
		if err = c.print(d); err == nil {
			received, last = received+1, d.Ack()
		}
	}
	if last != nil {
		bounded, cancel := c.bound(context.Background())
		defer cancel()
		if err := last.Wait(bounded); err != nil {
			return fmt.Errorf("the latest messages may be delivered again: %w", err)
		}
	}
	switch stopped := errors.Is(err, errQuiet) || ctx.Err() != nil; {
	case !stopped:
		return err
	case errors.Is(err, errQuiet) && broker.Broker() == "":
		return client.ErrUnreachable // so the queue may not be empty
	case received < c.Count:
		return exitError{fmt.Errorf("only %d of %d messages came", received, c.Count), exitMissing}
	}
	return nil
}

func (c *receiveCommand) next(ctx context.Context, subscription *client.Subscription) (*client.Delivery, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if c.Wait > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.Wait, errQuiet)
		defer cancel()
	}
	return subscription.Receive(ctx)
}

func (c *receiveCommand) print(d *client.Delivery) error {
	body := string(d.Body)
	if c.JSON {
		binary := !utf8.ValidString(body)
		if binary {
			body = base64.StdEncoding.EncodeToString(d.Body)
		}
		return printJSON(struct {
			ID          string            `json:"id"`
			Destination string            `json:"destination"`
			Headers     map[string]string `json:"headers"`
			Body        string            `json:"body"`
			Base64      bool              `json:"base64,omitzero"`
		}{d.ID, d.Destination, d.Headers, body, binary})
	}
	if isTerminal(os.Stdout) {
		body = printable(body, "\n\t")
	}
	if !c.Raw {
		body += "\n"
	}
	_, err := os.Stdout.WriteString(body)
	return err
}
