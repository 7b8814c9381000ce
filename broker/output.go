package broker

import (
	"slices"

	"baton/persistence"
	"baton/protocol/message"
)

// Output is one thing for a connector to write.
//
// With a Consumer it is a delivery; or, without a Message, the end of a browse or of a pull that
// found nothing; or, with Err, word that the broker has removed the consumer. Without a Consumer it
// answers Token. A failure is reported even if the token was nil.
type Output struct {
	Consumer *Consumer
	Message  *message.Message
	// Tag numbers the consumer's deliveries from 1.
	Tag uint64
	// Redeliveries is how often the message has been delivered before.
	Redeliveries int32
	// GroupFirst is set if the message's group has just been given to the consumer.
	GroupFirst bool

	Token any
	Err   error

	size int32
}

const (
	// outputWindow is how many bytes of deliveries may wait for a socket.
	outputWindow = 1 << 20
	// maxOutputs is how many answers may wait for a socket before its reader is held back.
	maxOutputs = 1 << 16
	// stubSize is the size from which a stored message gives up its body once it is written.
	stubSize = 16 << 10
)

// Ready fires when Take has something.
func (c *Connection) Ready() <-chan struct{} { return c.ready }

// unlock releases mu, and wakes the writer if there is output.
func (c *Connection) unlock() {
	wake := !c.woken && len(c.outputs) > 0
	c.woken = c.woken || wake
	c.mu.Unlock()
	if wake {
		signal(c.ready)
	}
}

// Post puts a token straight into the output. Any goroutine may call it.
func (c *Connection) Post(token any) {
	c.mu.Lock()
	defer c.unlock()
	if !c.closed {
		c.outputs = append(c.outputs, Output{Token: token})
	}
}

// Take returns all that waits to be written, which stays valid until Written. It waits for
// nothing but the store. Once the connection is closed and all has been taken, open is false.
func (c *Connection) Take() (outputs []Output, open bool) {
	c.mu.Lock()
	outputs, c.outputs = c.outputs, c.spare[:0]
	c.spare, c.woken = outputs, false
	open = !c.closed || len(outputs) > 0
	if c.closed && open {
		signal(c.ready)
	}
	if len(outputs) >= maxOutputs {
		c.changed.Broadcast()
	}
	var stubs []flight
	for i := range outputs {
		if o := &outputs[i]; o.Message != nil {
			o.Consumer.takenTag = o.Tag
			if int(o.size) > o.Message.Size() {
				stubs = append(stubs, o.Consumer.flightCopy(o.Tag))
			}
		}
	}
	c.mu.Unlock()
	if len(stubs) > 0 {
		outputs = c.fetchBodies(outputs, stubs)
	}
	return outputs, open
}

func (c *Consumer) flightCopy(tag uint64) flight {
	if i := c.flightByTag(tag); i >= 0 {
		return c.flights.slots[i].value
	}
	return flight{}
}

// fetchBodies replaces the stubs among the outputs, and drops those that have left the store.
func (c *Connection) fetchBodies(outputs []Output, stubs []flight) []Output {
	kept := outputs[:0]
	for _, o := range outputs {
		if o.Message != nil && int(o.size) > o.Message.Size() {
			var stored persistence.Stored
			if f := stubs[0]; f.queue != nil {
				stored = f.queue.fetch(f.position.Seq)
			}
			stubs = stubs[1:]
			if stored.Message == nil {
				c.abandon(o)
				continue
			}
			o.Message = stored.Message
		}
		kept = append(kept, o)
	}
	return kept
}

// abandon gives up a delivery whose message has been deleted meanwhile.
func (c *Connection) abandon(o Output) {
	w := c.broker.newWork(c)
	c.mu.Lock()
	c.outputBytes -= int64(o.size)
	if i := o.Consumer.flightByTag(o.Tag); i >= 0 && c.broker.running() {
		w.settle(o.Consumer, o.Consumer.land(i), consumed)
	}
	c.mu.Unlock()
	w.submit()
}

// Written reports that what Take returned has reached the socket. That frees the output window, and
// consumes the deliveries of consumers with AutoAck.
func (c *Connection) Written(outputs []Output) {
	var w *work
	c.mu.Lock()
	c.writes++
	for i := range outputs {
		o := &outputs[i]
		if o.Message == nil {
			continue
		}
		consumer := o.Consumer
		c.outputBytes -= int64(o.size)
		consumer.writtenTag = o.Tag
		if !consumer.autoAck && o.size < stubSize {
			continue
		}
		switch at := consumer.flightByTag(o.Tag); {
		case at < 0:
		case consumer.autoAck:
			if w == nil {
				w = c.broker.newWork(c)
			}
			w.settle(consumer, consumer.land(at), consumed)
		default:
			c.dropBody(consumer, &consumer.flights.slots[at].value)
		}
	}
	if w != nil {
		for _, consumer := range w.refills {
			consumer.flights.tidy()
		}
		// Counted under this hold of the lock, so that whoever waits for the writer sees it.
		c.enter(w)
	}
	c.changed.Broadcast()
	c.mu.Unlock()
	clear(c.spare) // or an idle connection would keep its last messages, which no limit counts
	if w != nil {
		w.submit()
	}
	c.unblock()
}

// dropBody frees the body of a large message in flight. The store has it, should it be needed again.
func (c *Connection) dropBody(consumer *Consumer, f *flight) {
	if !f.stored() || f.stub() || f.state == enlisted {
		return
	}
	stub := f.message.Clone()
	stub.Body, stub.Properties = nil, slices.Clone(stub.Properties)
	freed := int64(len(f.message.Body))
	f.message = stub
	consumer.addHeld(-freed)
	if !consumer.Info.Browser {
		c.broker.memory.Add(-freed)
	}
}

// unblock refills the consumers that have waited for the socket or for memory.
func (c *Connection) unblock() {
	c.mu.Lock()
	blocked := c.blocked
	c.blocked = nil
	for _, consumer := range blocked {
		consumer.blocked = false
	}
	c.mu.Unlock()
	// The first has just had its turn at the window.
	for i := range blocked {
		c.refill(blocked[(i+1)%len(blocked)])
	}
}
