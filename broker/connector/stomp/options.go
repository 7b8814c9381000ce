// Package stomp serves STOMP 1.0, 1.1 and 1.2 in ActiveMQ's dialect. It only translates between
// frames and calls of the broker, which holds every rule of delivery.
package stomp

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"baton/protocol/stomp"
)

// Options holds the STOMP settings of one connector.
type Options struct {
	// PersistentByDefault decides about a SEND that has no persistent header.
	PersistentByDefault bool
	// DefaultHeartBeat stands in for the heart-beat header of a client that sends none.
	DefaultHeartBeat HeartBeat
	// GraceMultiplier stretches the interval at which a client has promised to beat.
	GraceMultiplier float64
	// MaxDataLength limits a body and MaxFrameSize a whole frame, in bytes. A MaxFrameSize of 0 adds no limit.
	MaxDataLength, MaxFrameSize int
}

// HeartBeat is a client's offer: how often it will send, and how often it wants to receive. 0 is never.
type HeartBeat struct{ Send, Receive time.Duration }

// DefaultOptions returns the settings of a connector whose URI has no options.
func DefaultOptions() Options {
	return Options{PersistentByDefault: true, GraceMultiplier: 1, MaxDataLength: stomp.DefaultMaxBody}
}

// The intervals of heart-beats are kept within these bounds, in milliseconds.
const shortestBeat, longestBeat = 10, 1 << 31

// ParseHeartBeat reads two intervals in milliseconds, such as "10000,10000".
func ParseHeartBeat(text string) (HeartBeat, error) {
	var intervals [2]time.Duration
	send, receive, _ := strings.Cut(text, ",")
	for i, part := range []string{send, receive} {
		milliseconds, err := strconv.ParseInt(strings.TrimSpace(part), 10, 64)
		if err != nil {
			return HeartBeat{}, fmt.Errorf("invalid heart-beat %.40q: expected two numbers of milliseconds, such as 10000,10000", text)
		}
		if milliseconds > 0 {
			intervals[i] = time.Duration(min(max(milliseconds, shortestBeat), longestBeat)) * time.Millisecond
		}
	}
	return HeartBeat{Send: intervals[0], Receive: intervals[1]}, nil
}
