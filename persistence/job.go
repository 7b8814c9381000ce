package persistence

import (
	"fmt"

	"baton/protocol/message"
	"baton/protocol/openwire"
)

// JobQueue is the internal queue that holds scheduled messages, so that they fail over with any
// store. To ActiveMQ it is an ordinary queue whose messages never expire.
var JobQueue = message.NewQueue("Baton.Scheduler.Jobs")

// Job is a scheduled message with what is left of its schedule.
type Job struct {
	// ID is the scheduledJobId that the deliveries carry.
	ID string
	// Start is when the job was accepted and Due when it fires next, in epoch milliseconds.
	Start int64
	Due   int64
	// Period is the milliseconds between firings, and Repeat how many follow the next; -1 is no end.
	Period int64
	Repeat int
	// Cron, if set, starts the message's delay, period and repeat afresh at each time that it names.
	Cron string
	// Message is as it was sent, with its destination and its AMQ_SCHEDULED properties.
	Message *message.Message
}

// Wrap returns the job as a message of JobQueue: its properties hold the schedule, and its body
// the scheduled message in stored form. No other live message of JobQueue may have the same id.
func (j *Job) Wrap(id message.ID) *message.Message {
	properties := message.Properties(nil).
		With("due", j.Due).With("job", j.ID).With("start", j.Start).
		With("period", j.Period).With("repeat", int64(j.Repeat)).With("cron", j.Cron)
	return &message.Message{
		ID:          id,
		Destination: JobQueue,
		Timestamp:   j.Start,
		Kind:        message.Bytes,
		Priority:    message.DefaultPriority,
		Persistent:  true,
		Properties:  properties,
		Body:        openwire.AppendMessage(nil, j.Message),
	}
}

// UnwrapJob reads a message that Wrap made.
func UnwrapJob(m *message.Message) (*Job, error) {
	scheduled, err := openwire.ParseMessage(m.Body)
	if err != nil {
		return nil, fmt.Errorf("message %s in %s is not a scheduled job: %w", m.ID, JobQueue, err)
	}
	return &Job{
		ID:      property[string](m, "job"),
		Start:   property[int64](m, "start"),
		Due:     property[int64](m, "due"),
		Period:  property[int64](m, "period"),
		Repeat:  int(property[int64](m, "repeat")),
		Cron:    property[string](m, "cron"),
		Message: scheduled,
	}, nil
}

// PeekJob returns the ID and Due of a message that Wrap made, without reading its body.
func PeekJob(m *message.Message) (id string, due int64) {
	return property[string](m, "job"), property[int64](m, "due")
}

func property[T any](m *message.Message, name string) T {
	value, _ := m.Properties.Get(name)
	typed, _ := value.(T)
	return typed
}
