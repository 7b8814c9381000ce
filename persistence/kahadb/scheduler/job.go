package scheduler

import (
	"fmt"
	"strconv"

	"baton/persistence"
	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/replay"
	"baton/protocol/message"
	"baton/protocol/openwire"
)

// jobOf reads a command that adds a job.
func jobOf(c *journal.Command) (*persistence.Job, error) {
	m, err := replay.Parse(openwire.ParseMessageVersion, c.Payload, 0) // the store records no version
	if err != nil {
		return nil, err
	}
	return &persistence.Job{
		ID: c.Job.ID, Start: c.Job.Start, Due: c.Job.Next,
		Period: c.Job.Period, Repeat: int(c.Job.Repeat), Cron: c.Job.Cron, Message: m,
	}, nil
}

// commandOf is the reverse of jobOf.
func commandOf(job *persistence.Job) *journal.Command {
	stored := &journal.Job{
		Scheduler: schedulerName, ID: job.ID, Start: job.Start, Next: job.Due, Cron: job.Cron,
		Delay: number(job.Message, "AMQ_SCHEDULED_DELAY"), Period: job.Period, Repeat: int32(job.Repeat),
	}
	if job.Cron != "" {
		// ActiveMQ starts each round from these fields, where Baton looks at the message.
		stored.Period, stored.Repeat = number(job.Message, "AMQ_SCHEDULED_PERIOD"), int32(number(job.Message, "AMQ_SCHEDULED_REPEAT"))
	}
	return &journal.Command{Kind: journal.AddJob, Job: stored, Payload: openwire.AppendMessage(nil, job.Message)}
}

// number reads a property that may be a number or, from STOMP, its text. It is 0 if absent.
func number(m *message.Message, name string) int64 {
	value, _ := m.Properties.Get(name)
	n, _ := strconv.ParseInt(fmt.Sprint(value), 10, 64)
	return n
}
