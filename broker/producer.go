package broker

import (
	"baton/broker/auth"
	"baton/protocol/message"
	"baton/protocol/openwire"
)

// AddProducer announces a producer. A client need not do so before it sends.
func (c *Connection) AddProducer(info *openwire.ProducerInfo) error {
	b := c.broker
	var list []message.Destination
	if !info.Destination.IsZero() {
		var err error
		if list, err = parts(info.Destination); err != nil {
			return err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.producers[info.ProducerID] != nil {
		return nil
	}
	if len(c.producers) >= MaxPerConnection {
		return refuse(ErrLimit, "the connection has %d producers", MaxPerConnection)
	}
	cost := producerCost(info)
	if err := c.accounts.holdings.check(cost); err != nil {
		return err
	}
	for _, part := range list {
		if err := c.authorize(auth.Write, part); err != nil {
			return err
		}
		if !part.IsTemporary() && b.serviceAt(part) == nil {
			if _, err := c.open(part, false); err != nil {
				return err
			}
		}
	}
	c.producers[info.ProducerID] = info
	c.accounts.holdings.add(cost)
	b.countProducer(info, 1)
	b.adviseProducer(info, info, nil)
	return nil
}

// RemoveProducer ends a producer.
func (c *Connection) RemoveProducer(id message.ProducerID) {
	c.broker.mu.Lock()
	defer c.broker.mu.Unlock()
	c.removeProducer(id)
}

func (c *Connection) removeProducer(id message.ProducerID) {
	if info := c.producers[id]; info != nil {
		delete(c.producers, id)
		c.accounts.holdings.add(-producerCost(info))
		c.broker.countProducer(info, -1)
		c.broker.adviseProducer(info, &openwire.RemoveInfo{ObjectID: id, LastDeliveredSequenceID: DeliveredAll}, nil)
	}
}

func (b *Broker) countProducer(info *openwire.ProducerInfo, change int) {
	for _, part := range info.Destination.Parts() {
		if d := b.destinations[part]; d != nil {
			d.producers = max(d.producers+change, 0)
		}
	}
}
