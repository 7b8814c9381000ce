// Package tools holds the work behind `baton store`: inspecting, verifying, salvaging and copying
// stores that either broker wrote. Nothing here changes the store that it reads.
package tools

import (
	"context"

	"baton/persistence"
	"baton/protocol/message"
)

// Contents is a store opened for reading.
type Contents struct {
	// Destinations is sorted by name.
	Destinations []*Destination
	// Prepared holds the transactions in doubt. Their removes name messages by ID only.
	Prepared []*persistence.Batch
	// Directories describes the journals of a KahaDB store.
	Directories []*Directory
	// Problems lists what is damaged. Reading messages adds to it.
	Problems []error

	closers []func()
}

// Destination is a stored queue, or a topic with durable subscriptions.
type Destination struct {
	Name message.Destination
	// Messages may count too few for a topic in a database, which knows only each backlog.
	Messages      int64
	Subscriptions []Subscription

	// each visits the intact messages in order, as the adds that would store them.
	each func(visit func(persistence.Add) error) error
}

// Subscription is a durable subscription with the length of its backlog.
type Subscription struct {
	persistence.Subscription
	Messages int64
}

// Progress is told of each stage of a command and its size, in bytes or in messages. It returns a
// function to call with each amount that is done.
type Progress func(stage string, total int64, bytes bool) func(done int64)

// Close releases the store.
func (c *Contents) Close() {
	for _, release := range c.closers {
		release()
	}
}

// Messages returns the number of messages in all destinations.
func (c *Contents) Messages() (total int64) {
	for _, d := range c.Destinations {
		total += d.Messages
	}
	return total
}

// eachMessage visits every intact message, one destination after another, and counts them.
func (c *Contents) eachMessage(ctx context.Context, stage string, progress Progress, visit func(persistence.Add) error) (count int64, err error) {
	advance := progress(stage, c.Messages(), false)
	for _, d := range c.Destinations {
		err := d.each(func(add persistence.Add) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			count++
			advance(1)
			return visit(add)
		})
		if err != nil {
			return count, err
		}
	}
	return count, nil
}

// Verify decodes every message, adds what is wrong to Problems, and returns how many are intact.
func (c *Contents) Verify(ctx context.Context, progress Progress) (int64, error) {
	return c.eachMessage(ctx, "Verifying", progress, func(add persistence.Add) error {
		if add.Message.Destination == persistence.JobQueue {
			if _, err := persistence.UnwrapJob(add.Message); err != nil {
				c.Problems = append(c.Problems, err)
			}
		}
		return nil
	})
}
