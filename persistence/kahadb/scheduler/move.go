package scheduler

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/lock"
	"baton/persistence"
	"baton/persistence/kahadb/journal"
	"baton/protocol/message"
)

// retryInterval is the pause after a term that ended during an import.
const retryInterval = time.Second

// page is how much is read from the store, or written to it, at a time.
var page = persistence.Limit{Messages: 1000, Bytes: 4 << 20}

// Importing returns an adapter that begins each term by taking the jobs that ActiveMQ has in the
// scheduler directory, which need not exist.
func Importing(adapter persistence.Adapter, directory string, logger hclog.Logger) persistence.Adapter {
	return &importing{adapter, directory, logger}
}

type importing struct {
	adapter   persistence.Adapter
	directory string
	logger    hclog.Logger
}

// Acquire implements persistence.Adapter.
func (a *importing) Acquire(ctx context.Context) (persistence.Store, lock.Term, error) {
	for {
		store, term, err := a.adapter.Acquire(ctx)
		if _, missing := os.Stat(a.directory); err != nil || errors.Is(missing, fs.ErrNotExist) {
			return store, term, err
		}
		during, stop := lock.During(ctx, term)
		queue := &jobQueue{Store: store}
		err = queue.importFrom(during, a.directory, a.logger)
		stop()
		if err == nil && queue.state == nil {
			return store, term, nil
		} else if err == nil {
			return queue, term, nil
		}
		passing := queue.failed || term.Check() != nil
		_, _ = store.Close(), term.Release()
		if !passing || ctx.Err() != nil {
			return nil, nil, errors.Join(ctx.Err(), fmt.Errorf("cannot take the delayed messages in %s (to start without them, move that directory away): %w", a.directory, err))
		}
		a.logger.Warn("the term ended while taking ActiveMQ's delayed messages", "error", err)
		_ = lock.Sleep(ctx, retryInterval)
	}
}

// jobQueue is a store seen as the keeper of jobs. Its Recover includes the jobs that it has added.
type jobQueue struct {
	persistence.Store
	state *persistence.State
	// failed is set if an error came from the store, where a new term may cure it.
	failed bool
}

// Recover implements persistence.Store.
func (q *jobQueue) Recover() (_ *persistence.State, err error) {
	if q.state == nil {
		q.state, err = q.Store.Recover()
	}
	return q.state, q.note(err)
}

func (q *jobQueue) note(err error) error {
	q.failed = q.failed || err != nil
	return err
}

func (q *jobQueue) apply(batch *persistence.Batch) error {
	done := make(chan error, 1)
	q.Apply(batch, func(err error) { done <- err })
	return q.note(<-done)
}

func (q *jobQueue) importFrom(ctx context.Context, path string, logger hclog.Logger) (err error) {
	d, err := openDirectory(ctx, path, logger)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.close()) }()
	if err := q.receive(d); err != nil {
		return err
	}
	if emptied, err := endsEmptied(d.journal); err != nil || emptied || len(d.journal.Files) == 0 {
		return err
	}
	jobs, err := readJobs(path, d.journal)
	if err != nil {
		return err
	}
	// Even with no jobs, this leaves the mark that the next term stops at.
	if err := d.withdraw(jobs); err != nil {
		return err
	}
	if len(jobs) == 0 {
		return d.discard(transitFile)
	}
	logger.Info("taking ActiveMQ's delayed messages; `baton store handback` returns them", "directory", path, "count", len(jobs))
	return q.receive(d)
}

// receive adds the jobs in transit that the queue lacks, and deletes the transit file.
func (q *jobQueue) receive(d *directory) error {
	if !d.has(transitFile) {
		return nil
	}
	known := map[string]bool{}
	if err := q.each(func(_ persistence.Stored, job *persistence.Job) error { known[job.ID] = true; return nil }); err != nil {
		return err
	}
	id := message.ID{Producer: message.ProducerID{Connection: "ID:import-" + rand.Text()}}
	batch, size := &persistence.Batch{}, 0
	err := d.eachInTransit(func(c *journal.Command) error {
		job, err := jobOf(c)
		if err != nil || known[job.ID] {
			return err
		}
		id.Sequence++
		// Prioritized fixes the level under which the store counts the message.
		batch.Adds = append(batch.Adds, persistence.Add{Message: job.Wrap(id), Prioritized: true})
		if size += len(c.Payload); size >= page.Bytes {
			err, batch, size = q.add(batch), &persistence.Batch{}, 0
		}
		return err
	})
	if err == nil {
		err = q.add(batch)
	}
	if err != nil {
		return err
	}
	return d.discard(transitFile)
}

// add stores a batch of jobs and counts them in the recovered state.
func (q *jobQueue) add(batch *persistence.Batch) error {
	if err := q.apply(batch); err != nil || len(batch.Adds) == 0 {
		return err
	}
	at := slices.IndexFunc(q.state.Destinations, func(d persistence.DestinationState) bool { return d.Destination == persistence.JobQueue })
	if at < 0 {
		at, q.state.Destinations = len(q.state.Destinations), append(q.state.Destinations, persistence.DestinationState{Destination: persistence.JobQueue})
	}
	queue := &q.state.Destinations[at]
	for _, add := range batch.Adds {
		queue.Last = max(queue.Last, add.Seq)
		queue.Count[add.Message.Level()]++
	}
	return nil
}

func (q *jobQueue) each(visit func(persistence.Stored, *persistence.Job) error) error {
	if _, err := q.Recover(); err != nil {
		return err
	}
	for cursor := (persistence.Cursor{Destination: persistence.JobQueue, Priority: persistence.AnyPriority}); ; {
		found, err := q.Read(cursor, page)
		if err != nil {
			return q.note(err)
		}
		for _, stored := range found.Messages {
			// A message that is no job was put there by a client of ActiveMQ, and stays.
			if job, err := persistence.UnwrapJob(stored.Message); err == nil {
				if err := visit(stored, job); err != nil {
					return err
				}
			}
			cursor.After = stored.Seq
		}
		if found.End {
			return nil
		}
	}
}

// HandBack moves the jobs of a freshly opened store into ActiveMQ's scheduler directory, beside any
// that are there, and returns their number.
func HandBack(ctx context.Context, store persistence.Store, path string, logger hclog.Logger) (moved int, err error) {
	d, err := openDirectory(ctx, path, logger)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, d.close()) }()
	queue := &jobQueue{Store: store}
	if _, err := readJobs(path, d.journal); err != nil {
		return 0, err
	}
	if err := queue.receive(d); err != nil {
		return 0, err
	}
	var removes []persistence.Remove
	err = d.write(transitFile, func(emit func(*journal.Command) error) error {
		return queue.each(func(stored persistence.Stored, job *persistence.Job) error {
			removes = append(removes, persistence.Remove{Destination: persistence.JobQueue, Seq: stored.Seq, ID: stored.Message.ID})
			return emit(commandOf(job))
		})
	})
	if err != nil {
		return 0, err
	}
	if len(removes) == 0 {
		return 0, d.discard(transitFile)
	}
	for part := range slices.Chunk(removes, page.Messages) {
		if err := queue.apply(&persistence.Batch{Removes: part}); err != nil {
			return 0, err
		}
	}
	return len(removes), d.appendToJournal(transitFile)
}
