package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/hashicorp/go-hclog"

	"baton/failover/client"
	"baton/protocol/message"
	"baton/protocol/stomp"
)

type sendCommand struct {
	Destination destination `arg:"" help:"A queue's name, or topic://NAME."`
	Body        *string     `arg:"" optional:"" help:"The body. Without one, standard input is sent."`
	brokers
	login
	Lines      bool              `help:"Send each line of standard input that is not empty as a message."`
	Header     map[string]string `short:"H" mapsep:"none" placeholder:"NAME=VALUE" help:"A property, or a header such as correlation-id or reply-to. May be repeated."`
	Bytes      bool              `help:"Send bytes messages. Otherwise a body is text if it is UTF-8 with no NUL."`
	Persistent bool              `default:"true" negatable:"" help:"Whether the message outlasts a failover, as it does unless told."`
	Priority   *uint8            `placeholder:"0-9" help:"The priority: 4 unless set."`
	TTL        time.Duration     `placeholder:"DURATION" help:"Let the message expire after this long."`
	Delay      time.Duration     `placeholder:"DURATION" help:"Deliver the message only after this long."`
}

// Validate is called by the parser.
func (c *sendCommand) Validate() error {
	switch {
	case c.Lines && c.Body != nil:
		return usageErrorf("--lines reads standard input, and takes no body")
	case slices.ContainsFunc(c.Destination.Parts(), message.Destination.IsPattern):
		return usageErrorf("a message cannot be sent to a wildcard; name its destination")
	case c.Priority != nil && *c.Priority > 9:
		return usageErrorf("--priority must be from 0 to 9")
	case c.TTL < 0 || c.Delay < 0:
		return usageErrorf("--ttl and --delay must not be negative")
	}
	return nil
}

func (c *sendCommand) Run(ctx context.Context, log hclog.Logger) error {
	broker, err := c.dial(ctx, c.login, client.Options{}, log)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// One goroutine sends while this one takes the outcomes, so that many messages share a sync.
	receipts := make(chan *client.Receipt, 256)
	var sendErr error
	go func() {
		defer close(receipts)
		sendErr = c.eachBody(ctx, func(body []byte) error {
			bounded, cancel := c.bound(ctx)
			defer cancel()
			receipt, err := broker.SendAsync(bounded, c.message(body))
			if err == nil {
				receipts <- receipt
			}
			return err
		})
	}()
	confirmed, told := 0, time.Now()
	patient, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	for receipt := range receipts {
		bounded, cancel := c.bound(patient)
		outcome := receipt.Wait(bounded)
		if cancel(); outcome == nil {
			confirmed++
		} else if stop(); bounded.Err() == context.DeadlineExceeded {
			giveUp()
		}
		if err = cmp.Or(err, outcome); time.Since(told) > progressInterval {
			log.Info("sending", "confirmed", confirmed)
			told = time.Now()
		}
	}
	if patient.Err() == nil {
		_ = c.close(broker) // each send has had its outcome
	}
	if err = cmp.Or(err, sendErr); err != nil {
		return fmt.Errorf("stopped with %s confirmed: %w", english.Plural(confirmed, "message", ""), err)
	}
	_, err = fmt.Println("sent", english.Plural(confirmed, "message", ""))
	return err
}

var errTooLarge = usageErrorf("a body may have at most %s", humanize.IBytes(stomp.DefaultMaxBody))

func (c *sendCommand) eachBody(ctx context.Context, send func([]byte) error) error {
	if c.Body != nil {
		return send([]byte(*c.Body))
	}
	if isTerminal(os.Stdin) {
		fmt.Fprintln(os.Stderr, "Reading standard input; end it with Ctrl-D.")
	}
	input := interruptible(ctx, os.Stdin)
	if !c.Lines {
		body, err := io.ReadAll(io.LimitReader(input, stomp.DefaultMaxBody+1))
		if len(body) > stomp.DefaultMaxBody {
			err = errTooLarge
		}
		if err != nil {
			return err
		}
		return send(body)
	}
	lines := bufio.NewScanner(input)
	lines.Buffer(nil, stomp.DefaultMaxBody)
	// After a failed read, a Scanner gives the start of a line as if it were whole.
	for mark := "\ufeff"; lines.Scan() && lines.Err() == nil; mark = "" {
		if body := bytes.TrimPrefix(lines.Bytes(), []byte(mark)); len(body) > 0 {
			if err := send(body); err != nil {
				return err
			}
		}
	}
	if lines.Err() == bufio.ErrTooLong { //nolint:errorlint // It is never wrapped.
		return errTooLarge
	}
	return lines.Err()
}

func (c *sendCommand) message(body []byte) client.Message {
	headers := map[string]string{"persistent": strconv.FormatBool(c.Persistent)}
	if c.Priority != nil {
		headers["priority"] = strconv.Itoa(int(*c.Priority))
	}
	if c.TTL > 0 {
		headers["expires"] = strconv.FormatInt(time.Now().Add(c.TTL).UnixMilli(), 10)
	}
	if c.Delay > 0 {
		headers["AMQ_SCHEDULED_DELAY"] = strconv.FormatInt(c.Delay.Milliseconds(), 10)
	}
	maps.Copy(headers, c.Header)
	text := !c.Bytes && utf8.Valid(body) && bytes.IndexByte(body, 0) < 0
	return client.Message{Destination: c.Destination.stomp(), Headers: headers, Body: body, Text: text}
}
