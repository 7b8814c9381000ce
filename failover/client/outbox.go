package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-stomp/stomp/v3/frame"
	"github.com/hashicorp/go-hclog"

	"baton/internal/change"
)

// OutboxOptions describe a local store for sends. A send returns once it is synced there, and is
// forwarded in order, also by a later run of the program.
type OutboxOptions struct {
	// Directory is made if need be. One client can use it at a time.
	Directory string
	// Limit is how many bytes may wait to be forwarded before sends wait too: 1 GiB by default.
	Limit int64
	// Refused hears of a message that the broker refuses, and reports whether to drop it. Otherwise,
	// and by default, it is tried again each second while all later ones wait behind it.
	Refused func(Message, error) (drop bool)
}

const (
	// batchBytes bounds what is gathered for one sync, or for one transaction.
	batchBytes = 4 << 20
	// retryInterval is the pause after a broker has refused a message of the outbox.
	retryInterval = time.Second
)

// outbox forwards its messages in transactions, so that a refusal lets none overtake another. It
// syncs its position after each, so that a restart resends no more than the broker recognises.
type outbox struct {
	options  OutboxOptions
	log      hclog.Logger
	position *position // belongs to forward
	spool    *spool
	writing  sync.WaitGroup

	mu      sync.Mutex
	changed change.Signal
	// These are the newest sequence numbers that add has given out, that are on disk, and that a
	// broker has confirmed.
	added, synced, forwarded uint64
	// next is the number to give out.
	next uint64
	// unwritten holds the records from firstUnwritten on, and receipt is theirs.
	unwritten      []byte
	firstUnwritten uint64
	receipt        *Receipt
	bytes          int64 // not yet forwarded
	sealed         bool
	err            error
}

func openOutbox(options OutboxOptions, log hclog.Logger) (*outbox, error) {
	if options.Limit = cmp.Or(options.Limit, 1<<30); options.Limit < 0 {
		return nil, errors.New("the outbox's limit is negative")
	}
	p, err := openPosition(options.Directory)
	if err != nil {
		return nil, err
	}
	o := &outbox{options: options, log: log, position: p, forwarded: p.forwarded}
	if o.spool, o.synced, o.bytes, err = openSpool(options.Directory, p.forwarded); err == nil && o.bytes == 0 {
		// Only a resend needs the old name. Copies of a directory, as in a machine image, must not
		// share one: the broker would know resends only among the numbers of the copy that started last.
		err = p.rename()
	}
	if err != nil {
		p.close()
		return nil, err
	}
	o.added = o.synced
	// A directory that was restored from a backup must not use its numbers again: the broker would
	// take new messages for resends.
	o.next = max(o.synced+1, uint64(time.Now().UnixNano()))
	o.writing.Go(o.write)
	return o, nil
}

func (o *outbox) add(ctx context.Context, f *frame.Frame) (*Receipt, error) {
	if len(f.Body) > maxRecordBody {
		return nil, fmt.Errorf("the outbox takes messages of up to %d MiB", maxRecordBody>>20)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	err := o.changed.Await(ctx, &o.mu, func() bool {
		return o.err != nil || o.sealed || o.bytes < o.options.Limit && len(o.unwritten) < batchBytes
	})
	switch {
	case o.sealed || o.err != nil:
		return nil, cmp.Or(o.err, ErrClosed)
	case err != nil:
		return nil, fmt.Errorf("the outbox is full: %w", err)
	case o.receipt == nil:
		o.receipt, o.firstUnwritten = newReceipt(), o.next
		o.changed.Notify()
	}
	before := len(o.unwritten)
	o.unwritten = appendRecord(o.unwritten, numbered{o.next, f})
	o.bytes += int64(len(o.unwritten) - before)
	o.added, o.next = o.next, o.next+1
	return o.receipt, nil
}

// write syncs all that waits at once, until the outbox is sealed.
func (o *outbox) write() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for {
		_ = o.changed.Await(context.Background(), &o.mu, func() bool { return o.receipt != nil || o.sealed })
		if o.receipt == nil {
			return
		}
		records, first, last, receipt, err := o.unwritten, o.firstUnwritten, o.added, o.receipt, o.err
		o.unwritten, o.receipt = nil, nil
		if err == nil {
			o.mu.Unlock()
			err = o.spool.append(first, records)
			o.mu.Lock()
		}
		if o.err = cmp.Or(o.err, err); err == nil {
			o.synced = last
		}
		receipt.settle(err)
		o.changed.Notify()
	}
}

// forward passes messages on until ctx ends or the outbox fails.
func (o *outbox) forward(ctx context.Context, c *Client) {
	var err error
	for err == nil {
		var batch []numbered
		if batch, err = o.nextBatch(ctx); err == nil {
			err = o.deliver(ctx, c, batch)
		}
	}
	o.mu.Lock()
	stopped := o.sealed
	o.err = cmp.Or(o.err, err)
	o.changed.Notify()
	o.mu.Unlock()
	if !stopped {
		o.log.Error("the outbox has stopped, and keeps its messages", "cause", err)
	}
}

func (o *outbox) nextBatch(ctx context.Context) ([]numbered, error) {
	o.mu.Lock()
	err := o.changed.Await(ctx, &o.mu, func() bool { return o.synced > o.forwarded })
	after, upTo := o.forwarded, o.synced
	o.mu.Unlock()
	if err != nil {
		return nil, ErrClosed
	}
	return o.spool.read(after, upTo)
}

// deliver halves a batch that is refused, until it has found the message at fault.
func (o *outbox) deliver(ctx context.Context, c *Client, batch []numbered) error {
	for {
		err := c.sendBatch(ctx, batch)
		_, refused := errors.AsType[*RefusedError](err)
		switch {
		case err == nil:
			return o.advance(batch)
		case ctx.Err() != nil:
			return ErrClosed
		case !refused && c.failed():
			return err
		case !refused: // the URL's timeout has passed
		case len(batch) > 1:
			if err := o.deliver(ctx, c, batch[:len(batch)/2]); err != nil {
				return err
			}
			batch = batch[len(batch)/2:]
		case o.options.Refused != nil && o.options.Refused(messageOf(batch[0].frame), err):
			return o.advance(batch)
		default:
			o.log.Error("a message in the outbox was refused, and later ones wait behind it", "cause", err)
			pause(ctx, retryInterval, nil)
		}
	}
}

func (c *Client) failed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err != nil
}

func (o *outbox) advance(batch []numbered) error {
	last := batch[len(batch)-1].sequence
	if err := o.position.save(last); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.forwarded = last
	for _, m := range batch {
		o.bytes -= recordSize(m)
	}
	o.changed.Notify()
	return nil
}

func (o *outbox) flush(ctx context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	target := o.added
	err := o.changed.Await(ctx, &o.mu, func() bool { return o.forwarded >= target || o.err != nil })
	if o.forwarded >= target {
		return nil
	}
	return fmt.Errorf("the outbox still holds messages: %w", cmp.Or(o.err, err))
}

// seal refuses further sends, and returns once the earlier ones are on disk.
func (o *outbox) seal() error {
	o.mu.Lock()
	o.sealed = true
	o.changed.Notify()
	o.mu.Unlock()
	o.writing.Wait()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.synced < o.added {
		return o.err
	}
	return nil
}

// sealIfEmpty refuses further sends if all earlier ones were forwarded, and reports whether so.
func (o *outbox) sealIfEmpty() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.forwarded < o.added {
		return false
	}
	o.sealed, o.err = true, errRetired
	o.changed.Notify()
	return true
}

// close follows the end of forward.
func (o *outbox) close() {
	_ = o.seal() // Close has reported it
	o.spool.close()
	o.position.close()
}
