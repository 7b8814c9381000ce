package openwire

import (
	"errors"
	"fmt"
	"math"
	"time"

	"baton/protocol/message"
)

// The versions of OpenWire that this package speaks. StoreVersion is the one that stores write.
const (
	MinVersion   = 6
	StoreVersion = 11
	MaxVersion   = 12
)

// Magic follows the size and the type in the first frame of every connection.
const Magic = "ActiveMQ"

// largestCache is the size that Java takes when a peer asks for a cache and names no size.
const largestCache = math.MaxInt16 / 2

// Format is what one end of a connection asks for, or what both have agreed on.
type Format struct {
	Version     int32
	Tight       bool
	StackTraces bool
	// CacheSize is the number of slots in each direction; 0 is no cache.
	CacheSize int
	// MaxFrameSize bounds the frames that are read, in bytes; 0 leaves only the protocol's 2 GiB.
	MaxFrameSize int64
	// MaxInactivity is how long a peer may be silent; 0 is for ever. InitialDelay comes on top at the start.
	MaxInactivity time.Duration
	InitialDelay  time.Duration
}

// DefaultFormat returns what ActiveMQ's stock configuration asks for.
func DefaultFormat() Format {
	return Format{
		Version: MaxVersion, Tight: true, StackTraces: true, CacheSize: 1024, MaxFrameSize: 100 << 20,
		MaxInactivity: 30 * time.Second, InitialDelay: 10 * time.Second,
	}
}

// WireFormatInfo is the first frame in each direction. It is always loose and uncached.
type WireFormatInfo struct {
	Version int32
	Options message.Properties
}

func (*WireFormatInfo) code() byte { return typeWireFormatInfo }

func (v *WireFormatInfo) fields(c *coder) {
	if !c.reading {
		c.data = append(c.data, Magic...)
	} else if string(c.span(len(Magic))) != Magic {
		c.fail(errors.New("the greeting is not OpenWire's"))
	}
	c.int32(&v.Version)
	c.block((*[]byte)(&v.Options))
}

const (
	optionTight        = "TightEncodingEnabled"
	optionStackTraces  = "StackTraceEnabled"
	optionCache        = "CacheEnabled"
	optionCacheSize    = "CacheSize"
	optionMaxFrameSize = "MaxFrameSize"
	optionInactivity   = "MaxInactivityDuration"
	optionInitialDelay = "MaxInactivityDurationInitalDelay" // ActiveMQ's spelling
)

// Info returns the greeting that asks for f. It never offers to drop the size prefix, which is
// what lets a reader refuse a frame before reading it.
func (f Format) Info() *WireFormatInfo {
	return &WireFormatInfo{Version: f.Version, Options: message.NewProperties(map[string]any{
		optionTight:          f.Tight,
		optionStackTraces:    f.StackTraces,
		optionCache:          f.CacheSize > 0,
		optionCacheSize:      int32(f.CacheSize),
		optionMaxFrameSize:   lower(f.MaxFrameSize, math.MaxInt64),
		optionInactivity:     f.MaxInactivity.Milliseconds(),
		optionInitialDelay:   f.InitialDelay.Milliseconds(),
		"SizePrefixDisabled": false,
		"TcpNoDelayEnabled":  true,
		"ProviderName":       "Baton",
	})}
}

// Negotiate returns the format that holds once one end has asked for f and the other has sent peer.
func (f Format) Negotiate(peer *WireFormatInfo) (Format, error) {
	if err := peer.Options.Validate(); err != nil {
		return Format{}, err
	}
	if f.Version = lower(f.Version, peer.Version); f.Version < MinVersion {
		return Format{}, fmt.Errorf("OpenWire version %d is too old: Baton speaks %d to %d", f.Version, MinVersion, MaxVersion)
	}
	f.Tight = f.Tight && option[bool](peer, optionTight)
	f.StackTraces = f.StackTraces && option[bool](peer, optionStackTraces)
	f.MaxFrameSize = lower(f.MaxFrameSize, option[int64](peer, optionMaxFrameSize))
	f.MaxInactivity = shorter(f.MaxInactivity, option[int64](peer, optionInactivity))
	f.InitialDelay = shorter(f.InitialDelay, option[int64](peer, optionInitialDelay))
	switch size := int(option[int32](peer, optionCacheSize)); {
	case f.CacheSize == 0 || !option[bool](peer, optionCache):
		f.CacheSize = 0
	case size == 0:
		f.CacheSize = largestCache
	case size < 2: // a local transaction's id takes two slots at once
		return Format{}, fmt.Errorf("a cache of %d slots is too small", size)
	default:
		f.CacheSize = min(f.CacheSize, size)
	}
	return f, nil
}

func option[T any](info *WireFormatInfo, name string) T {
	value, _ := info.Options.Get(name)
	typed, _ := value.(T)
	return typed
}

// lower returns the lower of two limits, where one that is not positive is no limit.
func lower[T int32 | int64](a, b T) T {
	if a <= 0 || b > 0 && b < a {
		return b
	}
	return a
}

func shorter(own time.Duration, milliseconds int64) time.Duration {
	return time.Duration(max(0, min(own.Milliseconds(), milliseconds))) * time.Millisecond
}
