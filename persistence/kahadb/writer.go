package kahadb

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"baton/persistence/internal/intake"
	"baton/persistence/kahadb/journal"
)

const (
	// groupSize is where the writer stops adding waiting batches to one write.
	groupSize = 2 << 20
	// restDelay is how soon after a write the writer syncs what was lazy, and leaves a stamp which
	// testifies to the last sync, in case nothing else follows.
	restDelay = 200 * time.Millisecond
	// freshCheck is how long a look at the lock also serves for the next write. No confirmation
	// rests on that one: it only keeps a master that wakes from a freeze out of ActiveMQ's files.
	freshCheck = time.Millisecond
)

var errTooLarge = errors.New("a transaction is larger than the 1 GiB that one journal batch can hold")

// writer takes all batches that wait, writes them as one batch of the journal and syncs once.
// It changes the catalog as it encodes, ahead of the disk. A failure therefore is final.
type writer struct {
	*Store
	changes
	appender *journal.Appender
	at       mark      // the end of what is written
	synced   uint32    // how much of the file is durable
	dirty    bool      // changes have been written since the last sync
	checked  time.Time // just before the last look at the lock
	failure  error

	chores  chan func()
	rest    *time.Timer
	resting bool // rest is set
	stopped chan struct{}
	// steps rises as the writer starts and ends work that needs the disk, so it is odd meanwhile.
	steps atomic.Uint64
}

// newWriter starts the term's own file after the one that ends at previous.
func newWriter(s *Store, previous journal.Position) (*writer, error) {
	w := &writer{Store: s, at: mark{Position: previous}, chores: make(chan func()), rest: time.NewTimer(time.Hour), stopped: make(chan struct{})}
	w.rest.Stop()
	w.encoder.catalog = s.catalog
	err := w.startFile()
	if err == nil {
		// Whoever reuses the id of a transaction that ActiveMQ left open must not inherit its changes.
		err = w.append(func() {
			for id, tx := range s.catalog.transactions {
				if tx.preparedIn == 0 {
					w.rollback(id)
				}
			}
		})
	}
	if err != nil {
		w.abandon()
		return nil, err
	}
	return w, nil
}

func (w *writer) run() {
	defer close(w.stopped)
	for open := true; open; {
		select {
		case <-w.intake.Ready():
			var requests []intake.Request
			for requests, open = w.intake.Take(); len(requests) > 0; {
				requests = requests[w.serve(requests):]
			}
		case chore := <-w.chores:
			chore()
		case <-w.rest.C:
			w.resting = false
			w.attempt(w.testify)
		}
	}
	w.rest.Stop()
	w.intake.Finish()
}

// attempt runs a step unless an earlier one has failed.
func (w *writer) attempt(step func() error) {
	if w.failure != nil {
		return
	}
	w.steps.Add(1)
	defer w.steps.Add(1)
	if err := step(); err != nil {
		w.failure = fmt.Errorf("writing the journal in %s: %w", w.dir.Path(""), err)
	}
}

// do runs a step on the writer's goroutine, where the catalog stands exactly at w.at.
func (w *writer) do(step func() error) error {
	result := make(chan error)
	w.chores <- func() {
		w.attempt(step)
		result <- w.failure
	}
	return <-result
}

// serve answers the first requests, and returns how many.
func (w *writer) serve(requests []intake.Request) int {
	count := len(requests)
	w.attempt(func() (err error) {
		count, err = w.commit(requests)
		return err
	})
	for _, request := range requests[:count] {
		request.Done(w.failure)
	}
	return count
}

// commit makes as many requests durable as fit into one write.
func (w *writer) commit(requests []intake.Request) (count int, err error) {
	size, awaited := estimate(requests[0].Batch), false
	if size > maxBatchSize {
		return 1, errTooLarge
	}
	if size > 0 && w.at.Offset > journal.HeaderSize && int64(w.at.Offset)+size > w.options.MaxFileLength {
		if err := w.roll(); err != nil {
			return 1, err
		}
	}
	room := min(groupSize, w.options.MaxFileLength-int64(w.at.Offset))
	for count = 1; count < len(requests); count++ {
		more := estimate(requests[count].Batch)
		if size+more > room {
			break
		}
		size += more
	}
	err = w.append(func() {
		w.batch = slices.Grow(w.batch, int(size)+len(journal.EndMark))
		for _, request := range requests[:count] {
			w.encode(request.Batch)
			awaited = awaited || !request.Batch.Lazy
		}
	})
	if err != nil || !awaited {
		return count, err
	}
	return count, w.confirm(w.dirty && w.options.Sync == SyncAlways)
}

// append writes whatever encode emits as one batch.
func (w *writer) append(encode func()) error {
	w.begin(w.at.Offset, w.synced)
	w.mutex.Lock()
	w.table.mutex.Lock()
	encode()
	w.table.mutex.Unlock()
	w.mutex.Unlock()
	switch {
	case w.encoder.failure != nil || w.empty():
		return w.encoder.failure
	case len(w.batch) > maxBatchSize:
		return errTooLarge
	}
	if w.dirty = true; !w.resting && w.options.Sync != SyncNever {
		w.resting = true
		w.rest.Reset(w.restDelay())
	}
	return w.write()
}

func (w *writer) restDelay() time.Duration {
	if w.options.Sync == SyncPeriodic {
		return w.options.SyncInterval
	}
	return restDelay
}

// write appends the encoder's batch to the file.
func (w *writer) write() error {
	journal.FinishBatch(w.batch)
	if err := w.mayWrite(); err != nil {
		return err
	}
	if err := w.withReserve(func() error { return w.appender.Append(w.batch) }); err != nil {
		return err
	}
	w.mirror.Appended(w.at.Position, w.batch)
	w.at.Offset, w.at.last = uint32(w.appender.End()), batchHeader(w.batch)
	w.size.Add(int64(len(w.batch)))
	if cap(w.batch) > 2*groupSize {
		w.batch, w.message = nil, nil
	}
	return nil
}

func (w *writer) checkLock() error {
	w.checked = time.Now()
	return w.term.Check()
}

func (w *writer) mayWrite() error {
	select {
	case <-w.term.Done():
	default:
		if time.Since(w.checked) < freshCheck {
			return nil
		}
	}
	return w.checkLock()
}

// withReserve tries a step again if the disk was full, in the room that the reserve gives up.
func (w *writer) withReserve(step func() error) error {
	err := step()
	if isFull(err) && w.cleaner.spendReserve() {
		if again := step(); again != nil {
			return errors.Join(err, again)
		}
		return nil
	}
	return err
}

func (w *writer) sync() error {
	if err := w.appender.Sync(); err != nil {
		return err
	}
	w.synced, w.dirty = w.at.Offset, false
	return nil
}

// confirm returns once all that is written may be acted on. The lock is checked last: a successor
// wins it before reading, so if it is still ours, any successor will find these bytes.
func (w *writer) confirm(sync bool) error {
	if sync {
		if err := w.sync(); err != nil {
			return err
		}
	}
	w.steps.Add(1)
	err := w.mirror.Wait()
	if w.steps.Add(1); err != nil {
		return err
	}
	if err := w.checkLock(); err != nil {
		return err
	}
	w.mutex.Lock()
	w.confirmed = w.at.Position
	w.mutex.Unlock()
	return nil
}

// settle is confirm with a sync, whatever the options say.
func (w *writer) settle() error { return w.confirm(w.synced < w.at.Offset) }

// testify syncs, and then writes a stamp that says so.
func (w *writer) testify() error {
	if w.dirty {
		if err := w.sync(); err != nil {
			return err
		}
	}
	w.begin(w.at.Offset, w.synced)
	return w.write()
}

// seal ends the file.
func (w *writer) seal() error {
	if err := w.term.Check(); err != nil {
		return err
	}
	appender := w.appender
	w.appender = nil
	w.table.length = int64(w.at.Offset) + int64(len(journal.EndMark))
	w.size.Add(int64(len(journal.EndMark)))
	return appender.Seal()
}

func (w *writer) roll() error {
	if err := w.seal(); err != nil {
		return err
	}
	w.cleaner.sealed(w.table.file, w.table.length)
	return w.startFile()
}

// startFile makes the next file. That fails if another master has made it first.
func (w *writer) startFile() error {
	file, header := w.at.File+1, newHeader(0, w.at.Offset)
	err := w.term.Check()
	if err == nil {
		err = w.withReserve(func() (err error) {
			w.appender, err = journal.Create(w.dir, file)
			return err
		})
	}
	if err != nil {
		return err
	}
	w.table, w.at, w.synced, w.dirty = newTable(file, header), mark{Position: journal.Position{File: file}, salt: header.Salt}, 0, false
	w.shelf.set(file, w.table)
	if w.confirmed.File == 0 {
		w.confirmed = w.at.Position // nobody reads yet
	}
	w.batch = journal.AppendHeader(w.batch[:0], header)
	return w.write()
}

// finish ends the file after the writer has stopped.
func (w *writer) finish() error {
	defer w.abandon()
	if err := w.testify(); err != nil {
		return err
	}
	return w.seal()
}

// abandon closes the file as it is.
func (w *writer) abandon() {
	if w.appender != nil {
		_ = w.appender.Close() // nothing that was confirmed depends on it
	}
}
