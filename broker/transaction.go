package broker

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"baton/persistence"
	"baton/protocol/message"
)

// Transaction gathers sends and acknowledgements in memory, and makes them one store batch at its
// commit. An XA transaction may pass from one connection to another.
type Transaction struct {
	id     message.TransactionID
	broker *Broker
	// owner is the connection whose end rolls the transaction back, unless it is prepared.
	owner *Connection
	// accounts are those of the connection that began it, and cost is its charge apart from its sends.
	accounts *accounts
	cost     int64

	mu    sync.Mutex
	state txState
	sends []txSend
	acks  []txAck
	// bytes is the size of the sends, and volume that of all their copies.
	bytes, volume int64
	// doomed is why the transaction can only be rolled back.
	doomed error
	// incomplete is why it can only be rolled back, unless it repeats a branch that was prepared before.
	incomplete error
	// work holds the changes of a prepared transaction.
	work *work
}

type txState uint8

const (
	open txState = iota
	prepared
	ended
)

type txSend struct {
	route   *route
	message *message.Message
	job     *persistence.Job
}

type txAck struct {
	// consumer is nil in a transaction that an earlier master prepared.
	consumer *Consumer
	flight   flight
	kind     AckKind
	cause    string
}

// Begin starts a transaction, or returns the one with that id.
func (c *Connection) Begin(id message.TransactionID) (*Transaction, error) {
	b := c.broker
	b.txMu.Lock()
	defer b.txMu.Unlock()
	if tx := c.findTransaction(id); tx != nil {
		return tx, nil
	}
	if len(c.transactions) >= MaxPerConnection {
		return nil, refuse(ErrLimit, "the connection has %d open transactions", MaxPerConnection)
	}
	tx := &Transaction{id: id, broker: b, owner: c, accounts: c.accounts, cost: transactionCost(id)}
	if err := c.accounts.holdings.check(tx.cost); err != nil {
		return nil, err
	}
	c.accounts.holdings.add(tx.cost)
	c.transactions[id] = tx
	if id.XA {
		b.branches[id] = tx
	}
	return tx, nil
}

func (c *Connection) findTransaction(id message.TransactionID) *Transaction {
	if id.XA {
		return c.broker.branches[id]
	}
	return c.transactions[id]
}

// Transaction returns a transaction that has begun and not ended.
func (c *Connection) Transaction(id message.TransactionID) (*Transaction, error) {
	c.broker.txMu.Lock()
	defer c.broker.txMu.Unlock()
	if tx := c.findTransaction(id); tx != nil {
		return tx, nil
	}
	return nil, unknownTransaction(id)
}

func unknownTransaction(id message.TransactionID) error {
	return refuse(ErrUnknownTransaction, "Transaction '%s' has not been started", id)
}

// InDoubt lists the prepared transactions.
func (c *Connection) InDoubt() (ids []message.TransactionID) {
	b := c.broker
	b.txMu.Lock()
	defer b.txMu.Unlock()
	for id, tx := range b.branches {
		if tx.owner == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// addSend keeps a message for the commit. Open transactions cannot page, so they share a limit.
func (tx *Transaction) addSend(s txSend, volume int64) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.state != open || tx.doomed != nil {
		// A client that reconnects replays even a prepared transaction.
		return nil
	}
	if tx.volume += volume; tx.volume > maxVolume {
		return errVolume
	}
	size := int64(s.message.Size())
	if err := tx.accounts.uncommitted.check(size); err != nil {
		return err
	}
	tx.accounts.uncommitted.add(size)
	tx.bytes += size
	tx.sends = append(tx.sends, s)
	return nil
}

// SendFailed keeps a transaction from committing without a message that its client may count on: one
// that found no space, or whose sender did not ask for an answer.
func (tx *Transaction) SendFailed(err error, answered bool) {
	if errors.Is(err, ErrNoSpace) || !answered {
		tx.Fail(err)
	}
}

// Fail makes an open transaction roll back when it is asked to commit or prepare.
func (tx *Transaction) Fail(cause error) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.doom(cause)
}

// FailUnlessRepeated is Fail, but spares a branch that turns out to have been prepared before.
func (tx *Transaction) FailUnlessRepeated(cause error) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.incomplete = cause
}

// Prepared reports whether the transaction is in doubt.
func (tx *Transaction) Prepared() bool {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	return tx.state == prepared
}

func (tx *Transaction) doom(cause error) {
	if tx.state == open && tx.doomed == nil {
		tx.doomed = fmt.Errorf("%w: %v", ErrRolledBack, cause) //nolint:errorlint // the kind is the rollback alone
		tx.dropSends()
	}
}

func (tx *Transaction) dropSends() {
	tx.accounts.uncommitted.add(-tx.bytes)
	tx.sends, tx.bytes = nil, 0
}

// build adds the transaction's changes to a work.
func (tx *Transaction) build(w *work) {
	// A STOMP client that numbers its messages repeats a transaction whose commit went unanswered.
	var resend *Connection
	if c := w.connection; c != nil && c.client.Info.FaultTolerant && c.client.Protocol == "stomp" {
		resend = c
	}
	for _, s := range tx.sends {
		(&sending{work: w, message: s.message, resend: resend}).dispatch(s.route, s.job)
	}
	for _, ack := range tx.acks {
		if ack.kind == Rejected {
			w.kill(ack.consumer, ack.flight, ack.kind, ack.cause)
		} else if !ack.consumer.Info.Browser {
			w.depart(departure{ack.flight.entry, ack.flight.queue, consumed, true})
		}
	}
}

// end forgets the transaction. Its acknowledged messages leave their consumers at a commit. At a
// rollback they stay with them, or wait again if their consumer has gone.
func (tx *Transaction) end(commit bool, w *work) {
	tx.state = ended
	tx.accounts.holdings.add(-tx.cost)
	tx.dropSends()
	tx.disown(true)
	returned := map[*queue][]entry{}
	for _, ack := range tx.acks {
		held := ack.consumer != nil && ack.consumer.resolve(ack.flight.tag, commit)
		switch {
		case held && commit:
			w.refill(ack.consumer)
		case !held && !commit && (ack.consumer == nil || !ack.consumer.Info.Browser):
			ack.flight.redeliveries++
			returned[ack.flight.queue] = append(returned[ack.flight.queue], ack.flight.entry)
		}
	}
	for q, entries := range returned {
		q.mu.Lock()
		q.giveBack(entries)
		q.unlock()
	}
	tx.acks, tx.work = nil, nil
}

// disown frees the transaction from its connection and, with forget, from the broker.
func (tx *Transaction) disown(forget bool) {
	b := tx.broker
	b.txMu.Lock()
	defer b.txMu.Unlock()
	if tx.owner != nil {
		delete(tx.owner.transactions, tx.id)
		tx.owner = nil
	}
	if forget {
		delete(b.branches, tx.id)
	}
}

// resolve ends the enlistment of a flight, and reports whether the consumer still had it.
func (c *Consumer) resolve(tag uint64, commit bool) bool {
	c.connection.mu.Lock()
	defer c.connection.mu.Unlock()
	i := c.flightByTag(tag)
	switch {
	case i < 0:
	case commit:
		c.land(i)
		c.acknowledged++
		c.flights.tidy()
	default:
		c.flights.slots[i].value.state = received
	}
	return i >= 0
}

// Commit commits a transaction, prepared or not. Its answer, or its failure, comes as the Output for
// token once the changes are durable.
func (c *Connection) Commit(tx *Transaction, token any) {
	c.inTurn(tx, func() { c.commit(tx, token) })
}

// End answers token once the transaction has all the work that this connection has given it, so
// that another connection may prepare it.
func (c *Connection) End(tx *Transaction, token any) {
	c.inTurn(tx, func() { c.currentWork().reply(token, nil) })
}

// inTurn takes a step under c.input, once flow control holds none of the transaction's sends.
func (c *Connection) inTurn(tx *Transaction, step func()) {
	c.input.Lock()
	defer c.input.Unlock()
	if slices.ContainsFunc(c.held, func(s send) bool { return s.tx == tx }) {
		c.hold(send{tx: tx, step: step})
	} else {
		step()
	}
}

func (c *Connection) commit(tx *Transaction, token any) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.incomplete != nil {
		tx.doom(tx.incomplete)
	}
	switch {
	case tx.state == ended:
		c.currentWork().reply(token, unknownTransaction(tx.id))
	case tx.doomed != nil:
		tx.end(false, nil)
		c.currentWork().reply(token, tx.doomed)
	case tx.state == open:
		if c.currentWork().bytes+tx.volume > maxStoringBytes {
			c.submitWork()
		}
		w := c.currentWork()
		tx.build(w)
		tx.end(true, w)
		w.reply(token, nil)
	default:
		c.submitWork()
		w := tx.work
		w.connection, w.batch.Phase = c, persistence.Commit
		for i := range w.arrivals {
			if a := &w.arrivals[i]; a.destination != nil && a.destination.queue == nil {
				var keys []persistence.SubscriptionKey
				if a.owed, keys = a.destination.owed(a.message); a.add >= 0 {
					w.batch.Adds[a.add].Subscriptions = keys
				}
			}
		}
		tx.end(true, w)
		w.reply(token, nil)
		w.submit()
	}
}

// Prepare makes an XA transaction durable without committing it. Its answer, or its failure, comes as
// the Output for token; or for readOnly, if the transaction changes nothing and so has ended.
func (c *Connection) Prepare(tx *Transaction, token, readOnly any) {
	c.inTurn(tx, func() { c.prepare(tx, token, readOnly) })
}

func (c *Connection) prepare(tx *Transaction, token, readOnly any) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	switch {
	case tx.state == prepared:
		c.currentWork().ordered = true // the first prepare may still be on its way to the store
		c.currentWork().reply(token, nil)
		return
	case tx.state == ended || !tx.id.XA:
		c.currentWork().reply(token, unknownTransaction(tx.id))
		return
	}
	if err := c.broker.storable.CheckTransaction(tx.id); err != nil {
		tx.doom(err)
	}
	w := c.broker.newWork(nil)
	w.batch.Phase, w.batch.XID = persistence.Prepare, tx.id
	if tx.doomed == nil {
		tx.build(w)
	}
	if c.client.Info.FailoverReconnect && w.repeated() {
		w.arrive(false)
		w.arrivals, w.batch.Adds = nil, nil
	} else if tx.incomplete != nil {
		tx.doom(tx.incomplete)
	}
	if tx.doomed != nil || len(tx.sends)+len(tx.acks) == 0 {
		w.arrive(false)
		tx.end(false, nil)
		if tx.doomed == nil {
			token = readOnly
		}
		c.currentWork().reply(token, tx.doomed)
		return
	}
	if tx.work = w; c.client.Info.FaultTolerant {
		w.audit()
	}
	tx.state = prepared
	tx.disown(false)
	c.submitWork()
	step := tx.step(c, persistence.Prepare)
	step.reply(token, nil)
	step.submit()
}

// repeated reports whether the work is that of a branch which has been prepared before: a client that
// misses the answer to a commit repeats the whole branch. One known message proves that. Not all need
// be known, since the audit forgets old ones, and a crash those that were not stored.
func (w *work) repeated() bool {
	b := w.broker
	b.auditMu.Lock()
	defer b.auditMu.Unlock()
	return slices.ContainsFunc(w.arrivals, func(a arrival) bool {
		return a.message.ID.Producer.Connection != b.id && b.audit.Seen(a.message.Destination, a.message.ID)
	})
}

// audit records the sends of a branch that is being prepared.
func (w *work) audit() {
	for _, a := range w.arrivals {
		w.broker.seenBefore(a.message.Destination, a.message.ID, false)
	}
	for i := range w.batch.Adds {
		w.batch.Adds[i].Audited = true
	}
}

// step returns the work for a phase of a prepared transaction that changes no queue.
func (tx *Transaction) step(c *Connection, phase persistence.Phase) *work {
	w, batch := tx.broker.newWork(c), &tx.work.batch
	w.batch = persistence.Batch{Phase: phase, XID: tx.id, Adds: slices.Clone(batch.Adds), Removes: slices.Clone(batch.Removes)}
	return w
}

// Rollback ends a transaction without its changes.
func (c *Connection) Rollback(tx *Transaction) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	switch tx.state {
	case ended:
		return unknownTransaction(tx.id)
	case prepared:
		if err := tx.step(nil, persistence.Rollback).await(); err != nil {
			return c.unanswerable(err)
		}
		tx.work.arrive(false)
	}
	tx.end(false, nil)
	return nil
}

// abandon rolls back a transaction whose connection has ended, unless it has been prepared.
func (tx *Transaction) abandon() {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.state == open {
		tx.end(false, nil)
	}
}
