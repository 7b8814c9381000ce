package broker

import (
	"baton/persistence"
	"baton/protocol/message"
	"baton/protocol/openwire"
)

// What a budget is charged for each thing, in bytes. These are estimates from above, with room for
// what the store and the connector keep; TestChargesCoverTheHeap holds them to that.
const (
	entryCost      = 2048
	attachmentCost = 512
	// backlogCost is for a durable subscription on one topic.
	backlogCost = 1536
	// textCopies is the cost of a byte of a name, and selectorGrowth that of a byte of a parsed selector.
	textCopies     = 4
	selectorGrowth = 64
	partCost       = 64
)

func destinationCost(name message.Destination) int64 {
	return entryCost + textCopies*int64(len(name.Name))
}

func subscriptionCost(text int, name message.Destination, selector string) int64 {
	return int64(entryCost + textCopies*text + partCost*len(name.Parts()) + selectorGrowth*len(selector))
}

func consumerCost(info *openwire.ConsumerInfo, attachmentSize int) int64 {
	return subscriptionCost(encodedSize(info)+attachmentSize, info.Destination, info.Selector)
}

func durableCost(key persistence.SubscriptionKey, name message.Destination, selector string) int64 {
	return subscriptionCost(len(key.ClientID)+len(key.Name)+len(name.Name), name, selector)
}

func producerCost(info *openwire.ProducerInfo) int64 {
	return int64(entryCost/2 + textCopies*encodedSize(info))
}

func transactionCost(id message.TransactionID) int64 {
	return int64(entryCost/2 + textCopies*(len(id.Connection)+len(id.Global)+len(id.Branch)))
}

// encodedSize measures all that a client has put in a command.
func encodedSize(command openwire.Command) int {
	return len(openwire.NewEncoder(openwire.Format{Version: openwire.MaxVersion}).Append(nil, command))
}

// checkCost says whether a consumer of so many destinations is within the limits. The caller holds b.mu.
func (c *Consumer) checkCost(targets int) error {
	accounts, key := c.connection.accounts, c.subscriptionKey()
	if key.Name != "" {
		// To resume a subscription as it is costs nothing more.
		if sub := c.connection.broker.durables[key]; sub == nil || !sub.suits(c) {
			if err := accounts.creations.check(durableCost(key, c.Info.Destination, c.Info.Selector) + backlogCost*int64(targets)); err != nil {
				return err
			}
		}
	}
	return accounts.holdings.check(c.cost + attachmentCost*int64(targets))
}

// mayWiden reports whether a wildcard consumer can have one more destination, and ends it if not.
// The caller holds b.mu.
func (b *Broker) mayWiden(c *Consumer) bool {
	err := c.connection.accounts.holdings.check(attachmentCost)
	if err != nil {
		delete(b.patterns, c)
		b.spawn(func() { c.connection.evict(c, err) })
	}
	return err == nil
}

// chargeTo moves the destination's cost to an account, or with nil refunds it.
func (d *destination) chargeTo(payer *account) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.recharge(payer)
}

// recharge is chargeTo for a caller that holds d.mu.
func (d *destination) recharge(payer *account) {
	if d.payer != nil {
		d.payer.add(-d.charged)
	}
	if d.payer, d.charged = payer, destinationCost(d.name); d.history.retained != nil {
		d.charged += int64(d.history.retained.Size())
	}
	if payer != nil {
		payer.add(d.charged)
	}
}
