package takeover

import (
	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/replay"
	"baton/protocol/message"
)

// emitter receives the commands of the patch. Each is valid until it returns.
type emitter func(*journal.Command) error

// records emits the patch: what it removes, the messages, and the transactions in doubt.
func (p *Plan) records(emit emitter) error {
	if err := p.emitDestinations(emit); err != nil {
		return err
	}
	for _, d := range p.Restated {
		if err := p.emitMessages(d, emit); err != nil {
			return err
		}
	}
	return p.emitTransactions(emit)
}

// emitDestinations leaves each restated destination empty, with its subscriptions.
func (p *Plan) emitDestinations(emit emitter) error {
	commands := []journal.Command{{Kind: journal.Trace, Payload: []byte("TAKEN OVER by Baton")}}
	for _, name := range p.revived {
		commands = append(commands, journal.Command{Kind: journal.RemoveDestination, Destination: name})
	}
	for _, d := range p.Restated {
		commands = append(commands, journal.Command{Kind: journal.RemoveDestination, Destination: d.Name})
		if d.Name.IsQueue() {
			// No command only creates a queue, but the remove of an unknown message does so.
			commands = append(commands, journal.Command{Kind: journal.Remove, Destination: d.Name, MessageID: []byte("ID:none:0:0:0")})
		}
		for _, subscription := range d.Subscriptions() {
			commands = append(commands, journal.Command{Kind: journal.Subscription, Destination: d.Name, Key: subscription.Key, Payload: subscription.Info})
		}
	}
	for i := range commands {
		if err := emit(&commands[i]); err != nil {
			return err
		}
	}
	return nil
}

// emitMessages adds each message, and acknowledges it for the subscriptions that are not owed it.
func (p *Plan) emitMessages(d *replay.Destination, emit emitter) error {
	subscriptions := d.Subscriptions()
	var add, remove journal.Command
	return d.Each(func(entry *replay.Entry) error {
		if err := p.store.Journal.ReadMessage(entry, &add); err != nil {
			return err
		}
		add.Kind, add.Transaction = journal.Add, message.TransactionID{}
		err := emit(&add)
		for _, subscription := range subscriptions {
			if err == nil && !subscription.Owed(entry) {
				remove = journal.Command{Kind: journal.Remove, Destination: d.Name, MessageID: add.MessageID, Key: subscription.Key}
				err = emit(&remove)
			}
		}
		return err
	})
}

// emitTransactions rolls back every transaction, and then prepares those in doubt again.
func (p *Plan) emitTransactions(emit emitter) error {
	for _, transaction := range p.open {
		if err := emit(&journal.Command{Kind: journal.Rollback, Transaction: transaction.ID}); err != nil {
			return err
		}
	}
	var command journal.Command
	for _, transaction := range p.store.Prepared() {
		for _, operation := range transaction.Operations {
			if err := p.store.Journal.Read(operation.Location, &command); err != nil {
				return err
			}
			if err := emit(&command); err != nil {
				return err
			}
		}
		if err := emit(&journal.Command{Kind: journal.Prepare, Transaction: transaction.ID}); err != nil {
			return err
		}
	}
	return nil
}
