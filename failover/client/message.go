package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-stomp/stomp/v3/frame"
)

// Errors that calls may wrap.
var (
	// ErrBadURL is the error of a URL that cannot be read.
	ErrBadURL = errors.New("bad broker URL")
	// ErrClosed follows Close. A send that fails with it may or may not have been stored.
	ErrClosed = errors.New("the client is closed")
	// ErrUnreachable means that no broker answered within the URL's timeout or its attempts. A send
	// that had already left may or may not have been stored.
	ErrUnreachable = errors.New("no broker can be reached")
	// ErrInterrupted means that the connection ended before an acknowledgement was confirmed, so the
	// message may be delivered again, or in the middle of browsing.
	ErrInterrupted = errors.New("the connection to the broker was lost")
)

// RefusedError is a broker's refusal of a login or a request, which then had no effect.
type RefusedError struct {
	Reason string
	// Denied tells a wrong login or a missing permission from other reasons.
	Denied bool
}

func (e *RefusedError) Error() string { return "the broker refused: " + strconv.Quote(e.Reason) }

// denial matches the words of both brokers; STOMP has no error codes.
var denial = regexp.MustCompile(`^User .*(is not authorized to|or password is invalid)`)

func refusal(f *frame.Frame) error {
	reason := f.Header.Get(frame.Message)
	return &RefusedError{reason, denial.MatchString(reason)}
}

// Message is what is sent and received.
type Message struct {
	// Destination is /queue/NAME or /topic/NAME.
	Destination string
	// Headers are STOMP headers, such as priority, expires or the application's own. A message is
	// persistent unless they say persistent:false.
	Headers map[string]string
	Body    []byte
	// Text makes it a TextMessage to Java clients, and not a BytesMessage.
	Text bool
}

const (
	producerHeader = "baton.producer"
	sequenceHeader = "baton.sequence"
	// These are the limits of both Baton and ActiveMQ, less room for the client's own headers.
	maxHeaderLine = 10<<10 - 2
	maxHeaders    = 990
)

// ownHeaders are the client's to set. Those of a received message are left out when it is sent on.
var ownHeaders = []string{frame.Destination, frame.ContentLength, frame.Receipt, frame.Transaction, frame.Ack, sequenceHeader}

// frame returns the SEND frame, which shares no memory with the message.
func (m Message) frame() (*frame.Frame, error) {
	if strings.TrimSpace(m.Destination) == "" {
		return nil, errors.New("the message has no destination")
	}
	f := frame.New(frame.SEND, frame.Destination, m.Destination)
	f.Body = bytes.Clone(m.Body)
	if !m.Text || bytes.IndexByte(m.Body, 0) >= 0 {
		f.Header.Add(frame.ContentLength, strconv.Itoa(len(m.Body)))
		if m.Text {
			f.Header.Add("amq-msg-type", "text")
		}
	}
	if _, given := m.Headers["persistent"]; !given {
		f.Header.Add("persistent", "true")
	}
	return f, addHeaders(f, m.Headers)
}

// addHeaders refuses what would make the broker close the connection.
func addHeaders(f *frame.Frame, headers map[string]string) error {
	if len(headers) > maxHeaders {
		return fmt.Errorf("there are %d headers, and the limit is %d", len(headers), maxHeaders)
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if !slices.Contains(ownHeaders, name) {
			f.Header.Add(name, headers[name])
		}
	}
	for i := range f.Header.Len() {
		switch name, value := f.Header.GetAt(i); {
		case name == "":
			return errors.New("a header has no name")
		case escapedLength(name)+escapedLength(value) > maxHeaderLine:
			return fmt.Errorf("the header %.40q is longer than 10 KiB", name)
		}
	}
	return nil
}

func escapedLength(text string) int {
	return len(text) + strings.Count(text, ":") + strings.Count(text, `\`) + strings.Count(text, "\n") + strings.Count(text, "\r")
}

func messageOf(f *frame.Frame) Message {
	m := Message{Destination: f.Header.Get(frame.Destination), Headers: make(map[string]string, f.Header.Len()), Body: f.Body}
	for i := f.Header.Len() - 1; i >= 0; i-- { // of a repeated header, the first counts
		name, value := f.Header.GetAt(i)
		m.Headers[name] = value
	}
	_, sized := m.Headers[frame.ContentLength]
	m.Text = !sized || m.Headers["amq-msg-type"] == "text"
	for _, name := range ownHeaders {
		delete(m.Headers, name)
	}
	delete(m.Headers, frame.Subscription)
	return m
}

// Receipt is the outcome of a request that is under way.
type Receipt struct {
	done chan struct{}
	err  error
}

func newReceipt() *Receipt { return &Receipt{done: make(chan struct{})} }

// settle sets the outcome, unless there is one. Its callers share a lock.
func (r *Receipt) settle(err error) {
	if !r.settled() {
		r.err = err
		close(r.done)
	}
}

func (r *Receipt) settled() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// Wait returns nil once the request is confirmed. If ctx ends first, the request still goes on.
func (r *Receipt) Wait(ctx context.Context) error {
	select {
	case <-r.done:
	case <-ctx.Done():
		if !r.settled() {
			return context.Cause(ctx)
		}
	}
	return r.err
}
