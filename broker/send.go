package broker

import (
	"errors"

	"baton/persistence"
	"baton/protocol/message"
)

// maxVolume bounds a message or a transaction, counting each copy for another destination, so that
// it fits in a store batch with room to spare.
const maxVolume = persistence.MaxBatchBytes * 2 / 3

var errVolume = refuse(ErrNoSpace, "a message or transaction may take %d MiB at most, with its copies for other destinations", maxVolume>>20)

// Send takes over a message, in a transaction or in none. Its answer, or its failure, comes as the
// Output for token. Outside a transaction, an answer means that the message is durable.
func (c *Connection) Send(m *message.Message, tx *Transaction, token any) {
	c.input.Lock()
	defer c.input.Unlock()
	request := send{message: m, tx: tx, token: token}
	if len(c.held) > 0 || !c.trySend(&request) {
		c.hold(request)
	}
}

// send is a client's request to send a message or, without one, to take a step in a transaction.
type send struct {
	message *message.Message
	step    func()
	tx      *Transaction
	token   any
	// heldAt is when flow control first held the request back, in epoch milliseconds.
	heldAt int64
}

// trySend carries a send out, or fails it; it reports false if that must wait for space.
// The caller holds c.input.
func (c *Connection) trySend(request *send) bool {
	m, tx := request.message, request.tx
	r, err := c.routeTo(m.Destination)
	if err == nil && r.service != nil {
		// Such a request sees what was sent before it, and takes no part in a transaction.
		c.syncLocked()
		err = r.service(c, m)
		c.currentWork().reply(request.token, err)
		return true
	}
	if err == nil {
		var wait bool
		if wait, err = c.checkSpace(r, request); wait {
			return false
		}
	}
	if err == nil {
		err = c.accept(r, m, tx)
	}
	// A reply to a requester that has gone is no reason to do the request again.
	if err != nil && tx != nil && (!m.Destination.IsTemporary() || !errors.Is(err, ErrInvalidDestination)) {
		tx.SendFailed(err, request.token != nil)
	}
	c.currentWork().reply(request.token, err)
	return true
}

func (c *Connection) accept(r *route, m *message.Message, tx *Transaction) error {
	b, w := c.broker, c.currentWork()
	c.stamp(m, w.clock())
	job, err := b.jobFor(m)
	if err != nil {
		return err
	}
	if err := b.storable.CheckProducer(m.ID.Producer); err != nil {
		return err
	}
	volume := int64(m.Size()) * copies(r.hops)
	if payer := &c.accounts.creations; !payer.admits(volume) && m.Destination.IsTopic() && asksToRetain(m) && !emptyBody(m) {
		return refuse(ErrLimit, "cannot retain the message: %v", payer.refusal())
	}
	if tx != nil {
		return tx.addSend(txSend{r, m, job}, volume)
	}
	if volume > maxVolume {
		return errVolume
	}
	if w.bytes+volume > maxStoringBytes {
		c.submitWork()
		w = c.currentWork()
	}
	s := sending{work: w, message: m}
	if c.client.Info.FaultTolerant || c.client.Network {
		s.resend = c
	}
	s.dispatch(r, job)
	return nil
}

// dispatch sends a message along its route, or to the scheduler if it has a job.
func (s *sending) dispatch(r *route, job *persistence.Job) {
	switch {
	case job == nil:
		s.follow(r.hops)
	case s.resend != nil && s.resend.isDuplicate(persistence.JobQueue, s.message):
		s.work.ordered = true
	default:
		s.work.schedule(job, s.message.ID, s.resend != nil)
	}
}

// stamp sets the fields that are the broker's to set.
func (c *Connection) stamp(m *message.Message, now int64) {
	b := c.broker
	m.BrokerSequence, m.BrokerInTime = b.sequence.Add(1), now
	if force := b.options.Plugins.ForcePersistent; force != nil {
		m.Persistent, m.Implied = *force, false
	}
	if plugin := b.options.Plugins.Timestamp; plugin != nil {
		plugin.restamp(m, now)
	}
	if b.options.PopulateUserID && (!c.client.Network || m.Extras().UserID == "") {
		m.EditExtra().UserID = c.userName()
	}
}

func (p *TimestampPlugin) restamp(m *message.Message, now int64) {
	if m.Timestamp <= 0 || !p.ProcessNetworkMessages && len(m.Extras().BrokerPath) > 0 {
		return
	}
	timeToLive := p.ZeroExpirationOverride.Milliseconds()
	if m.Expiration > 0 {
		timeToLive = m.Expiration - m.Timestamp
	}
	if ceiling := p.TTLCeiling.Milliseconds(); ceiling > 0 {
		timeToLive = min(timeToLive, ceiling)
	}
	if p.FutureOnly && now+timeToLive <= m.Expiration {
		return
	}
	if m.Timestamp = now; timeToLive > 0 {
		m.Expiration = now + timeToLive
	}
}

// isDuplicate records that a message goes to a destination, and reports whether it has before.
func (c *Connection) isDuplicate(d message.Destination, m *message.Message) bool {
	if c.client.Network {
		return c.broker.crossedBefore(d, m)
	}
	// A client resends in order, however much.
	seen := c.broker.seenBefore(d, m.ID, c.client.Info.FailoverReconnect)
	if seen && c.broker.mayWarn("resend") {
		c.broker.log.Info("confirmed a resent message without storing it again", "destination", d.String(), "id", m.ID.String(), "client", c.client.Remote)
	}
	return seen
}

func (b *Broker) seenBefore(d message.Destination, id message.ID, inOrder bool) bool {
	b.auditMu.Lock()
	defer b.auditMu.Unlock()
	if inOrder && b.audit.Reached(d, id) || !inOrder && b.audit.Seen(d, id) {
		return true
	}
	b.audit.Record(d, id)
	return false
}

// Reply answers a token once everything before it on the connection is durable, but for the sends
// that flow control holds back.
func (c *Connection) Reply(token any, err error) {
	c.input.Lock()
	defer c.input.Unlock()
	c.currentWork().reply(token, err)
}

func (c *Connection) currentWork() *work {
	if c.work == nil {
		c.work = c.broker.newWork(c)
	}
	return c.work
}

func (c *Connection) submitWork() {
	if w := c.work; w != nil {
		c.work = nil
		w.submit()
	}
}

// sync waits until all that the connection has sent so far has taken effect, held sends apart.
func (c *Connection) sync() {
	c.input.Lock()
	defer c.input.Unlock()
	c.syncLocked()
}

// syncSends is sync, but does not wait for the store on account of acknowledgements alone.
func (c *Connection) syncSends() {
	c.input.Lock()
	defer c.input.Unlock()
	c.submitWork()
	c.mu.Lock()
	sending := c.storingBytes > 0
	c.mu.Unlock()
	if sending {
		c.syncLocked()
	}
}

func (c *Connection) syncLocked() {
	c.submitWork()
	c.mu.Lock()
	busy := c.storing > 0
	c.mu.Unlock()
	if busy {
		_ = c.broker.newWork(c).await() // a failure ends the term
	}
}
