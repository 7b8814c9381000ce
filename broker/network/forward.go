package network

import (
	"errors"
	"math"
	"sync"

	"baton/broker"
	"baton/broker/ledger"
	"baton/protocol/message"
	wire "baton/protocol/openwire"
)

// forwarder sends the carriers' messages without waiting, and acknowledges each when the far broker
// has confirmed it.
type forwarder struct {
	// durables holds the topics that have a durable carrier.
	durables topicSet

	// The writer uses these again for each message.
	command wire.Message
	message message.Message
	extra   message.Extra

	mu          sync.Mutex
	lastCommand int32
	flights     map[int32]flight
	// A topic's message can come from several carriers, and goes once: underWay has the command of
	// those that are not answered yet, and crossed those that are confirmed.
	underWay map[topicMessage]int32
	crossed  ledger.Ledger
}

func newForwarder() forwarder {
	return forwarder{
		durables:    topicSet{names: map[message.Destination]bool{}},
		lastCommand: loginCommand, flights: map[int32]flight{}, underWay: map[topicMessage]int32{},
	}
}

type topicMessage struct {
	destination message.Destination
	id          message.ID
}

// flight is a message that awaits the far broker's answer.
type flight struct {
	topicMessage
	delivery
	// copies are the deliveries of the same message by other carriers.
	copies []delivery
}

type delivery struct {
	tap      *tap
	consumer *broker.Consumer
	tag      uint64
}

// frameOverhead is what a frame may take beyond a message's Size, for its ids, destinations and path.
const frameOverhead = 2 << 10

// maxSize returns the Size of the largest message that the far broker takes; 0 is any.
func (b *bridge) maxSize() int {
	limit := min(b.socket.MaxFrameSize(), math.MaxInt32)
	return int(max(limit-frameOverhead, limit/2))
}

var errTooLarge = errors.New("a message is larger than the wireFormat.maxFrameSize of the bridge or of the far listener")

// Write implements openwire.Bridge.
func (b *bridge) Write(output *broker.Output, send func(wire.Command)) (handled bool) {
	if output.Consumer == nil {
		return false
	}
	t, ok := output.Consumer.Attachment.(*tap)
	if !ok {
		return false
	}
	switch m, limit := output.Message, b.maxSize(); {
	case m == nil:
		b.refuse(t, output.Consumer.Info.Destination, output.Err)
		go b.closeUnlocked(t) // the writer must never wait for a reader
	case limit > 0 && m.Size() > limit:
		b.report(m.Destination, errTooLarge)
		b.connection.AckNow(output.Consumer, broker.Ack{Kind: broker.Rejected, Tag: output.Tag, Cause: errTooLarge.Error()})
	default:
		if id, crossed := b.launch(m, delivery{t, output.Consumer, output.Tag}); crossed {
			b.connection.AckNow(output.Consumer, broker.Ack{Tag: output.Tag})
		} else if id != 0 {
			b.send(output, id, send)
		}
	}
	return true
}

// launch returns the id of the command that is to carry a message, or 0 if none is.
func (b *bridge) launch(m *message.Message, d delivery) (id int32, crossed bool) {
	key := topicMessage{m.Destination, m.ID}
	b.mu.Lock()
	defer b.mu.Unlock()
	topic := m.Destination.IsTopic()
	if crossed = topic && b.crossed.Has(m.Destination, m.ID); crossed || d.tap.closing {
		return 0, crossed
	}
	d.tap.pending++
	if first, ok := b.underWay[key]; ok {
		f := b.flights[first]
		f.copies = append(f.copies, d)
		b.flights[first] = f
		return 0, false
	}
	b.lastCommand = max(b.lastCommand+1, loginCommand+1)
	if b.flights[b.lastCommand] = (flight{topicMessage: key, delivery: d}); topic {
		b.underWay[key] = b.lastCommand
	}
	return b.lastCommand, false
}

func (b *bridge) send(output *broker.Output, id int32, send func(wire.Command)) {
	path := b.extra.BrokerPath[:0]
	b.message, b.extra = *output.Message, *output.Message.Extras()
	b.extra.BrokerPath = append(append(path, b.extra.BrokerPath...), b.id)
	b.extra.Producer, b.extra.TargetConsumer = b.producer, nil
	b.message.Extra, b.message.Redeliveries = &b.extra, output.Redeliveries
	b.command = wire.Message{Header: wire.Header{CommandID: id, ResponseRequired: true}, Message: &b.message}
	send(&b.command)
	b.message = message.Message{} // an idle bridge must not keep a large body alive
}

// answered settles a flight by the far broker's answer.
func (b *bridge) answered(id int32, refusal error) {
	b.mu.Lock()
	f, ok := b.flights[id]
	delete(b.flights, id)
	if ok && f.destination.IsTopic() {
		if delete(b.underWay, f.topicMessage); refusal == nil {
			b.crossed.Add(f.destination, f.id)
		}
	}
	b.mu.Unlock()
	if !ok {
		return
	}
	if refusal == nil {
		b.link.forwarded.Add(1)
	}
	b.settle(f.delivery, f.destination, refusal)
	for _, d := range f.copies {
		b.settle(d, f.destination, refusal)
	}
}

func (b *bridge) settle(d delivery, to message.Destination, refusal error) {
	ack := broker.Ack{Tag: d.tag}
	switch {
	case refusal == nil:
		b.connection.Ack(d.consumer, ack, nil, nil)
	case to.IsTemporary() || to.IsTopic() && !d.tap.carrier.key.durable:
		// It has nowhere to wait: the requester has gone, or the subscription keeps nothing.
		b.report(to, refusal)
		ack.Kind, ack.Cause = broker.Rejected, refusal.Error()
		b.connection.Ack(d.consumer, ack, nil, nil)
	default:
		b.refuse(d.tap, to, refusal)
	}
	b.mu.Lock()
	d.tap.pending--
	done := d.tap.closing && d.tap.pending == 0
	b.mu.Unlock()
	if done {
		b.closeUnlocked(d.tap)
	}
}

// refuse makes a tap give its messages back, and try again later. Other carriers go on.
func (b *bridge) refuse(t *tap, d message.Destination, cause error) {
	b.report(d, cause)
	b.mu.Lock()
	defer b.mu.Unlock()
	t.closing, t.refused = true, true
}
