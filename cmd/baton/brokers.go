package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"regexp"

	"github.com/hashicorp/go-hclog"

	"baton/broker/admin/api"
	"baton/failover/client"
	"baton/protocol/message"
)

// brokers is the flag of the commands that speak STOMP.
type brokers struct {
	Broker string `env:"BATON_BROKER" default:"127.0.0.1:61613" placeholder:"URL" help:"The group's STOMP listeners, as HOST:PORT,... or a failover:(...) URL: ${default} unless set."`
}

func (b brokers) dial(ctx context.Context, l login, options client.Options, log hclog.Logger) (*client.Client, error) {
	if options.User, options.Password = l.User, l.Password; log.IsDebug() {
		options.Log = log
	}
	ctx, cancel := l.bound(ctx)
	defer cancel()
	return client.Dial(ctx, b.Broker, options)
}

var errTimeout = exitError{errors.New("--timeout has passed"), exitUnavailable}

// bound limits one wait for the broker.
func (l login) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, l.Timeout, errTimeout)
}

// close disconnects once all is answered, also after an interrupt.
func (l login) close(c *client.Client) error {
	ctx, cancel := l.bound(context.Background())
	defer cancel()
	return c.Close(ctx)
}

// otherPrefix finds a misspelt prefix, or that of a temporary destination.
var otherPrefix = regexp.MustCompile(`^(/[\w-]+/|[\w-]+://)`)

// destination is an argument in the forms that the JSON API takes.
type destination struct{ message.Destination }

// UnmarshalText is called by the parser.
func (d *destination) UnmarshalText(text []byte) error {
	d.Destination = api.ParseDestination(string(text))
	if d.Name == "" || d.IsTemporary() || d.Name == string(text) && otherPrefix.Match(text) {
		return errors.New("expected a queue's name, queue://NAME or topic://NAME")
	}
	return nil
}

func (d *destination) stomp() string {
	if d.IsTopic() {
		return "/topic/" + d.Name
	}
	return "/queue/" + d.Name
}

// selector is a flag of a command that takes messages away. One that is given and empty, as from an
// unset variable, must not mean all.
type selector string

// UnmarshalText is called by the parser.
func (s *selector) UnmarshalText(text []byte) error {
	if *s = selector(bytes.TrimSpace(text)); *s == "" {
		return errors.New("it is empty; leave it out to take every message")
	}
	return nil
}

// interruptible returns a reader whose reads end with ctx, which those of standard input do not.
func interruptible(ctx context.Context, source io.Reader) io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(context.Cause(ctx)) })
	go func() {
		_, err := io.Copy(writer, source)
		writer.CloseWithError(err)
	}()
	return reader
}
