package client

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/go-stomp/stomp/v3/frame"
)

// link is one connection to one broker.
//
// It runs on go-stomp's frames, not on its Conn. That allows one unconfirmed send at a time, cannot
// confirm an acknowledgement, closes at any ERROR, and is wedged by a late receipt or a slow consumer.
type link struct {
	endpoint endpoint
	conn     net.Conn
	reader   *frame.Reader
	// numbered tells that the broker recognises resends.
	numbered bool
	// beat is how often the broker must hear from the client, and patience the reverse; 0 is never.
	beat, patience time.Duration
	wake           chan struct{}

	// The Client's mutex guards the rest.
	outgoing []*frame.Frame
	// answers holds what to do with each receipt, by its id. They run under the mutex.
	answers     map[string]func(error)
	lastReceipt uint64
	// leaving tells that DISCONNECT is on its way, which nothing may follow.
	leaving bool
}

const bufferSize = 64 << 10

// openLink connects and logs in.
func openLink(ctx context.Context, e endpoint, options *Options, producer string) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, options.ConnectTimeout)
	defer cancel()
	conn, err := options.Dial(ctx, "tcp", e.address)
	if err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(e.address)
	l := &link{endpoint: e, conn: conn, wake: make(chan struct{}, 1), answers: map[string]func(error){}}
	if e.secure {
		config := cmp.Or(options.TLS, &tls.Config{}).Clone()
		config.ServerName = cmp.Or(config.ServerName, host)
		l.conn = tls.Client(conn, config)
	}
	l.reader = frame.NewReaderSize(l, bufferSize)
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err = l.login(options, cmp.Or(options.VirtualHost, host), producer)
	if !stop() {
		err = errors.New("no answer to CONNECT in time")
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("%s: %w", e, err)
	}
	return l, nil
}

func (l *link) login(options *Options, host, producer string) error {
	offer := max(options.HeartBeat, 0)
	connect := frame.New(frame.CONNECT, frame.AcceptVersion, "1.2", frame.Host, host, producerHeader, producer,
		frame.HeartBeat, fmt.Sprintf("%d,%[1]d", offer.Milliseconds()))
	if options.User != "" {
		connect.Header.Add(frame.Login, options.User)
		connect.Header.Add(frame.Passcode, options.Password)
	}
	if options.ClientID != "" {
		connect.Header.Add("client-id", options.ClientID)
	}
	if err := frame.NewWriter(l.conn).Write(connect); err != nil {
		return err
	}
	answer, err := l.next()
	switch {
	case err != nil:
		return fmt.Errorf("no STOMP answer to CONNECT: %w", err)
	case answer.Command != frame.CONNECTED:
		return refusal(answer)
	}
	l.numbered = answer.Header.Get(producerHeader) == producer
	sends, wants, err := frame.ParseHeartBeat(cmp.Or(answer.Header.Get(frame.HeartBeat), "0,0"))
	if offer > 0 && wants > 0 {
		l.beat = max(offer, wants) / 2
	}
	if offer > 0 && sends > 0 {
		l.patience = 2*max(offer, sends) + time.Second
	}
	return err
}

// Read renews the deadline for each piece, so that a large frame may take its time.
func (l *link) Read(buffer []byte) (int, error) {
	if l.patience > 0 {
		_ = l.conn.SetReadDeadline(time.Now().Add(l.patience)) // Read reports a closed connection
	}
	return l.conn.Read(buffer)
}

// next returns the next frame that is not a heart-beat.
func (l *link) next() (*frame.Frame, error) {
	for {
		if f, err := l.reader.Read(); f != nil || err != nil {
			return f, err
		}
	}
}

// request queues a frame, and has answer called with its outcome. It leaves f as it is.
func (l *link) request(f *frame.Frame, answer func(error)) {
	l.lastReceipt++
	id := strconv.FormatUint(l.lastReceipt, 10)
	l.answers[id] = answer
	asking := &frame.Frame{Command: f.Command, Header: f.Header.Clone(), Body: f.Body}
	asking.Header.Add(frame.Receipt, id)
	l.queue(asking)
}

func (l *link) queue(f *frame.Frame) {
	l.outgoing = append(l.outgoing, f)
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// leave closes the link once the broker has dealt with all that was queued.
func (l *link) leave() {
	if !l.leaving {
		l.leaving = true
		l.request(frame.New(frame.DISCONNECT), func(error) { l.conn.Close() })
	}
}

// write sends what take returns, in one piece, until ctx ends. It leaves a failure to the reader,
// which may have the broker's reason yet to read.
func (l *link) write(ctx context.Context, take func() []*frame.Frame) {
	buffer := bufio.NewWriterSize(l.conn, bufferSize)
	// go-stomp flushes after each frame, and would adopt the buffer if it could see its type.
	writer := frame.NewWriter(struct{ io.Writer }{buffer})
	var beats <-chan time.Time
	if l.beat > 0 {
		beats = time.Tick(l.beat)
	}
	for buffer.Flush() == nil {
		frames := []*frame.Frame{nil} // a heart-beat
		select {
		case <-ctx.Done():
			return
		case <-beats:
		case <-l.wake:
			frames = take()
		}
		for _, f := range frames {
			_ = writer.Write(f) // the buffer keeps the error
		}
	}
}
