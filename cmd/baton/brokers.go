package main

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/hashicorp/go-hclog"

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

// stompDestination takes the same forms as the JSON API.
func stompDestination(name string) string {
	if strings.HasPrefix(name, "/queue/") || strings.HasPrefix(name, "/topic/") {
		return name
	}
	d := message.ParseDestination(name, message.Queue)
	if d.IsTopic() {
		return "/topic/" + d.Name
	}
	return "/queue/" + d.Name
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
