package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"baton/persistence"
	"baton/protocol/message"
)

// ErrDamaged says that a store has Problems.
var ErrDamaged = errors.New("the store is damaged")

// CopyTo stores everything that is intact in a target that has just been opened and holds nothing,
// and returns the number of messages. Unless salvage is set, it stops at the first problem.
func (c *Contents) CopyTo(ctx context.Context, target persistence.Store, salvage bool, progress Progress) (int64, error) {
	if err := c.checkTarget(target); err != nil {
		return 0, err
	}
	w := &copier{target: target, placed: map[storedID]persistence.Seq{}}
	for _, prepared := range c.Prepared {
		for _, remove := range prepared.Removes {
			w.placed[storedID{remove.Destination, remove.ID}] = 0
		}
	}
	for _, d := range c.Destinations {
		if d.Name.IsQueue() {
			w.batch.Create = append(w.batch.Create, d.Name)
		}
		for _, subscription := range d.Subscriptions {
			w.batch.Subscribe = append(w.batch.Subscribe, subscription.Subscription)
		}
	}
	check := func() error {
		if salvage || len(c.Problems) == 0 {
			return nil
		}
		return fmt.Errorf("%w: %w", ErrDamaged, c.Problems[0])
	}
	count, err := c.eachMessage(ctx, "Copying", progress, func(add persistence.Add) error { return cmp.Or(check(), w.add(add)) })
	if err == nil {
		err = cmp.Or(check(), w.flush())
	}
	for _, prepared := range c.Prepared {
		if err == nil {
			err = w.prepare(prepared)
		}
	}
	if err != nil {
		return count, fmt.Errorf("%w; the target is incomplete, so empty it before another try", err)
	}
	return count, nil
}

// checkTarget refuses one that is not empty, or that cannot hold every name.
func (c *Contents) checkTarget(target persistence.Store) error {
	state, err := target.Recover()
	if err != nil {
		return err
	}
	for _, d := range state.Destinations {
		if d.Count.Total() > 0 || len(d.Subscriptions) > 0 {
			return fmt.Errorf("the target is not empty: it holds %s", d.Destination)
		}
	}
	if len(state.Prepared) > 0 {
		return errors.New("the target is not empty: it holds a prepared transaction")
	}
	if state.Limits == nil {
		return nil
	}
	return c.checkNames(state.Limits)
}

func (c *Contents) checkNames(limits persistence.Limits) error {
	for _, d := range c.Destinations {
		if err := limits.CheckDestination(d.Name); err != nil {
			return fmt.Errorf("the target cannot hold %q: %w", d.Name, err)
		}
		for _, subscription := range d.Subscriptions {
			if err := limits.CheckSubscription(subscription.Subscription); err != nil {
				return fmt.Errorf("the target cannot hold subscription %q of %q: %w", subscription.Key, d.Name, err)
			}
		}
	}
	return nil
}

type storedID struct {
	destination message.Destination
	id          message.ID
}

// copier gathers adds into batches.
type copier struct {
	target persistence.Store
	batch  persistence.Batch
	bytes  int
	// placed notes where the target has put the messages that prepared transactions acknowledge.
	placed map[storedID]persistence.Seq
}

func (w *copier) add(add persistence.Add) error {
	// The audit lets the new store recognise a message that a client sends again.
	add.Audited = true
	w.batch.Adds = append(w.batch.Adds, add)
	if w.bytes += add.Message.Size(); w.bytes < page.Bytes && len(w.batch.Adds) < page.Messages {
		return nil
	}
	return w.flush()
}

func (w *copier) flush() error {
	batch, done := w.batch, make(chan error, 1)
	w.batch, w.bytes = persistence.Batch{}, 0
	w.target.Apply(&batch, func(err error) { done <- err })
	if err := <-done; err != nil {
		return err
	}
	for _, add := range batch.Adds {
		id := storedID{add.Message.Destination, add.Message.ID}
		if _, wanted := w.placed[id]; wanted && batch.Phase == persistence.Immediate {
			w.placed[id] = add.Seq
		}
	}
	return nil
}

func (w *copier) prepare(prepared *persistence.Batch) error {
	w.batch = persistence.Batch{Phase: persistence.Prepare, XID: prepared.XID, Adds: prepared.Adds}
	for _, remove := range prepared.Removes {
		if remove.Seq = w.placed[storedID{remove.Destination, remove.ID}]; remove.Seq != 0 {
			w.batch.Removes = append(w.batch.Removes, remove)
		}
	}
	return w.flush()
}
