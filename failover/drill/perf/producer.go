package perf

import (
	"math"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"baton/failover/drill/session"
	"baton/protocol/stomp"
)

// writeSize is how much a producer gathers before it writes, if nothing makes it write sooner.
const writeSize = 64 << 10

// producer sends units, each a message or a transaction, and keeps a window of them unconfirmed.
type producer struct {
	*run
	*session.Session
	number uint32
	quota  int64
	// sent counts the messages queued for writing, confirmed those that the broker has answered for.
	sent, confirmed atomic.Int64
	latency         histogram

	// waiting holds the unconfirmed units, in a ring.
	waiting         []unit
	units, receipts int64
	// At a fixed rate, origin starts the schedule and awake is when the producer last had time to spare.
	origin, awake time.Duration
}

type unit struct {
	sent time.Duration
	end  int64 // messages sent, with this unit
}

func (r *run) newProducer(s *session.Session, number int) *producer {
	p := &producer{run: r, Session: s, number: uint32(number), quota: math.MaxInt64, latency: newHistogram()}
	if r.Messages > 0 {
		p.quota = (r.Messages + int64(number)) / int64(r.Producers)
	}
	p.waiting = make([]unit, r.Outstanding)
	return p
}

func (r *run) prepareSends() {
	sends := r.Mix.Sends
	if len(sends) == 0 {
		sends = [][]string{nil}
	}
	for _, headers := range sends {
		r.heads = append(r.heads, session.AppendHead(nil, stomp.Send, merge(headers, "destination", r.Destination,
			"persistent", strconv.FormatBool(r.Persistent), "content-length", strconv.Itoa(r.Size))...))
	}
	filler := make([]byte, r.Size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(filler) // a store that compresses gains nothing
	r.tail = stomp.AppendBody(nil, filler)
}

// appendHead starts a message. The producers begin at different places in the turn.
func (p *producer) appendHead(sequence int64) []byte {
	offset := len(p.heads) * int(p.number) / p.Producers
	return append(p.Pending, p.heads[(sequence+int64(offset))%int64(len(p.heads))]...)
}

func (p *producer) produce() error {
	for now := p.now(); ; {
		more := p.sent.Load() < p.quota && !p.stopping.Load()
		unconfirmed := p.units - p.receipts
		var err error
		switch due := p.due(now); {
		case more && due <= now && (p.Outstanding == 0 || unconfirmed < int64(p.Outstanding)):
			if p.queueUnit(due); len(p.Pending) >= writeSize {
				err, now = p.Flush(), p.now()
			}
		case unconfirmed > 0:
			err, now = p.readReceipt(), p.ReadAt.Sub(p.began)
		case more:
			err = p.Flush()
			time.Sleep(min(due-p.now(), 100*time.Millisecond))
			now = p.now()
			p.awake = now
		default:
			return p.finish()
		}
		if err != nil {
			return err
		}
	}
}

// due is when the next unit should leave. At a fixed rate latency counts from then, so that a stall
// in the broker is charged to every message that it delays. The producer's own oversleeping is not.
func (p *producer) due(now time.Duration) time.Duration {
	if p.Rate == 0 {
		return now
	}
	place := p.sent.Load()*int64(p.Producers) + int64(p.number)
	return max(p.origin+time.Duration(float64(place)/float64(p.Rate)*float64(time.Second)), p.awake)
}

func (p *producer) queueUnit(sent time.Duration) {
	first := p.sent.Load()
	count := min(int64(max(p.Transaction, 1)), p.quota-first)
	p.sent.Store(first + count)
	if p.Transaction == 0 {
		p.Pending = p.appendReceipt(p.appendHead(first))
		p.queueBody(first, sent)
	} else {
		p.Pending = stomp.AppendBody(p.appendTransaction(stomp.AppendCommand(p.Pending, stomp.Begin)), "")
		for i := range count {
			p.Pending = p.appendTransaction(p.appendHead(first + i))
			p.queueBody(first+i, sent)
		}
		p.Pending = stomp.AppendBody(p.appendReceipt(p.appendTransaction(stomp.AppendCommand(p.Pending, stomp.Commit))), "")
	}
	if p.Outstanding > 0 {
		p.waiting[p.units%int64(p.Outstanding)] = unit{sent, first + count}
	} else {
		p.receipts++
	}
	p.units++
}

func (p *producer) appendTransaction(frame []byte) []byte {
	return stomp.AppendNumber(frame, "transaction", p.units)
}

func (p *producer) appendReceipt(frame []byte) []byte {
	if p.Outstanding == 0 {
		return frame
	}
	return stomp.AppendNumber(frame, "receipt", p.units)
}

func (p *producer) queueBody(sequence int64, sent time.Duration) {
	s := stamp{p.id, p.number, sequence, sent}
	if p.Size < stampSize {
		p.Pending = append(s.appendHeader(p.Pending), p.tail...)
		return
	}
	p.Pending = append(p.Pending, p.tail...)
	s.put(p.Pending[len(p.Pending)-len(stomp.End)-p.Size:])
}

// readReceipt credits the oldest unit, as brokers confirm a connection's sends in order.
func (p *producer) readReceipt() error {
	frame, err := p.Next()
	if err != nil || frame.Command != stomp.Receipt {
		return err
	}
	oldest := p.waiting[p.receipts%int64(p.Outstanding)]
	p.receipts++
	p.confirmed.Store(oldest.end)
	if p.measuring.Load() {
		p.latency.record(p.ReadAt.Sub(p.began) - oldest.sent)
	}
	return nil
}

func (p *producer) finish() error {
	// The run watches for a stall; a broker may rightly take long over what its socket holds.
	if err := p.Disconnect(24 * time.Hour); err != nil {
		return err
	}
	p.confirmed.Store(p.sent.Load())
	return nil
}
