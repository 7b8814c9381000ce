package broker

import "baton/protocol/message"

// AckKind is what a client says of messages that it was given.
type AckKind uint8

// The kinds of acknowledgement.
const (
	// Consumed removes the messages.
	Consumed AckKind = iota
	// Delivered keeps them, but frees their share of the prefetch.
	Delivered
	// Rejected makes them dead letters.
	Rejected
	// Redelivered says that the client delivers them again by itself; it changes nothing.
	Redelivered
	// Expired says that they expired while the client held them.
	Expired
)

// Ack names one message in flight, or a range that ends with it.
type Ack struct {
	Kind AckKind
	// Tag is the Output.Tag of the last message. If it is 0, Last names the message, and
	// Destination, if set, tells it from copies with the same id.
	Tag         uint64
	Last        message.ID
	Destination message.Destination
	// Cumulative covers all from First on, or from the oldest if that is zero.
	Cumulative bool
	First      message.ID
	// Count, if set, is how many messages the client means. A range with more is refused: after a
	// failover it could hold messages that the client has not seen.
	Count int
	// Exact makes an unknown message an error even on a topic, where nothing is at stake.
	Exact bool
	// Cause says why the messages are rejected.
	Cause string
}

// Ack acknowledges messages, in a transaction or in none. Its answer, or its failure, comes as the
// Output for token. One that fails changes nothing.
func (c *Connection) Ack(consumer *Consumer, ack Ack, tx *Transaction, token any) {
	c.input.Lock()
	defer c.input.Unlock()
	w := c.currentWork()
	if ack.Kind == Delivered || ack.Kind == Redelivered || ack.Kind == Expired {
		tx = nil
	}
	if tx != nil {
		tx.mu.Lock()
		defer tx.mu.Unlock()
	}
	dying, err := c.acknowledge(w, consumer, &ack, tx)
	if err != nil && tx != nil && ack.Tag == 0 && (ack.Count > 0 || c.client.Info.FaultTolerant) {
		// The client will commit without waiting to hear of this.
		tx.doom(err)
	}
	for _, f := range dying {
		w.kill(consumer, f, ack.Kind, ack.Cause)
	}
	w.reply(token, err)
}

// acknowledge returns the flights that have ended badly, which need more than can be done under c.mu.
func (c *Connection) acknowledge(w *work, consumer *Consumer, ack *Ack, tx *Transaction) (dying []flight, err error) {
	if ack.Kind == Redelivered || tx != nil && tx.state != open {
		return nil, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	first, last, err := consumer.flightRange(ack)
	if err != nil {
		if ack.Kind == Delivered || ack.Kind == Expired || !ack.Exact && consumer.Info.Destination.IsTopic() && consumer.Info.SubscriptionName == "" {
			// These come late after a failover, and there is nothing to lose.
			return nil, nil
		}
		return nil, err
	}
	w.refill(consumer)
	for i := first; i <= last; i++ {
		slot := &consumer.flights.slots[i]
		f := &slot.value
		switch {
		case slot.hole || f.state == enlisted:
		case ack.Kind == Delivered:
			consumer.setState(f, received)
		case tx != nil:
			consumer.setState(f, enlisted)
			tx.acks = append(tx.acks, txAck{consumer, *f, ack.Kind, ack.Cause})
		case ack.Kind == Consumed:
			consumer.consumedTag = max(consumer.consumedTag, f.tag)
			w.settle(consumer, consumer.land(i), consumed)
		default:
			consumer.acknowledged++
			dying = append(dying, consumer.land(i))
		}
	}
	consumer.flights.tidy()
	return dying, nil
}

// flightRange returns the indexes of the first and the last flight that an acknowledgement covers.
func (c *Consumer) flightRange(ack *Ack) (first, last int, err error) {
	if ack.Tag != 0 {
		if last = c.flightByTag(ack.Tag); last < 0 || c.flights.slots[last].value.state == enlisted {
			return 0, 0, refuse(ErrUnknownMessage, "delivery %d is not awaiting acknowledgement on %s: it was acknowledged before", ack.Tag, c.Info.Destination)
		}
	} else if last = c.flightByID(ack.Last, ack.Destination); last < 0 {
		if last = c.flightByID(ack.Last, message.Destination{}); last < 0 {
			return 0, 0, c.unknown(ack.Last)
		}
	}
	if !ack.Cumulative {
		return last, last, nil
	}
	// Walking back from the end touches only the range, however much lies before it.
	slots, count, found := c.flights.slots, 0, ack.First == message.ID{}
	for first = last; first >= c.flights.head; first-- {
		f := &slots[first].value
		if slots[first].hole || f.state == enlisted {
			continue
		}
		if ack.Kind == Delivered && f.state != sent {
			break
		}
		count++
		if f.message.ID == ack.First && (ack.Count == 0 || count >= ack.Count) {
			found = true
			break
		}
		found = found || f.message.ID == ack.First
	}
	first = max(first, c.flights.head)
	switch {
	case ack.Kind == Delivered || !c.keepsMessages():
	case !found && ack.Count == 0:
		return 0, 0, c.unknown(ack.First)
	case ack.Count > 0 && count > ack.Count:
		return 0, 0, refuse(ErrUnknownMessage, "an acknowledgement of %d messages up to %s covers %d on %s; none is acknowledged",
			ack.Count, ack.Last, count, c.Info.Destination)
	}
	return first, last, nil
}

// keepsMessages reports whether what the consumer leaves unacknowledged is delivered again.
func (c *Consumer) keepsMessages() bool {
	return !c.Info.Browser && (c.Info.Destination.IsQueue() || c.Info.SubscriptionName != "")
}

func (c *Consumer) unknown(id message.ID) error {
	return refuse(ErrUnknownMessage, "message %s is not awaiting acknowledgement on %s: it was acknowledged before, or delivered on an earlier connection",
		id, c.Info.Destination)
}

// Holder returns the connection's consumer that has a message in flight, or nil.
func (c *Connection) Holder(id message.ID) *Consumer {
	c.mu.Lock()
	defer c.mu.Unlock()
	for consumer := range c.consumers {
		if !consumer.autoAck && consumer.flightByID(id, message.Destination{}) >= 0 {
			return consumer
		}
	}
	return nil
}
