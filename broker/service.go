package broker

import (
	"iter"
	"math"
	"strings"

	"baton/broker/auth"
	"baton/persistence"
	"baton/protocol/message"
)

// serviceAt returns the function that answers a name, if it is one of the broker's own.
func (b *Broker) serviceAt(name message.Destination) func(*Connection, *message.Message) error {
	switch {
	case name.IsTemporary(): // Anyone may write to those, unless the permissions say otherwise.
	case b.options.Scheduler && strings.EqualFold(name.Name, managementTopic):
		return (*Connection).manageJobs
	case b.options.Plugins.Statistics && strings.HasPrefix(name.Name, statisticsPrefix):
		return (*Connection).answerStatistics
	}
	return nil
}

// managementTopic takes requests to list and remove jobs.
const managementTopic = "ActiveMQ.Scheduler.Management"

// manageJobs carries out a management request, on the jobs for destinations that its sender may use.
func (c *Connection) manageJobs(request *message.Message) error {
	s, p := c.broker.scheduler, request.Properties
	from, to := int64(math.MinInt64), int64(math.MaxInt64)
	if p.Has("ACTION_START_TIME") && p.Has("ACTION_END_TIME") {
		var err error
		if from, err = wholeNumber(p, "ACTION_START_TIME"); err != nil {
			return err
		}
		if to, err = wholeNumber(p, "ACTION_END_TIME"); err != nil {
			return err
		}
	}
	inRange := func(a appointment) bool { return from <= a.due && a.due <= to }
	removable := func(job *persistence.Job) bool { return c.allowsAll(auth.Write, job.Message.Destination) }
	switch action, _ := p.Get("AMQ_SCHEDULER_ACTION"); action {
	case "BROWSE":
		return c.browseJobs(inRange, request.ReplyTo)
	case "REMOVEALL":
		return s.remove(inRange, removable)
	case "REMOVE":
		value, _ := p.Get(jobIDProperty)
		id, _ := value.(string)
		return s.removeByID(id, removable)
	default:
		return refuse(ErrInvalidDestination, "a message to %s needs AMQ_SCHEDULER_ACTION: BROWSE, REMOVE or REMOVEALL", managementTopic)
	}
}

func (c *Connection) browseJobs(wanted func(appointment) bool, replyTo message.Destination) error {
	b := c.broker
	return c.answer(replyTo, func(yield func(*message.Message) bool) {
		for job := range b.scheduler.jobs(wanted) {
			if !c.maySee(job.Message.Destination) {
				continue
			}
			m := job.Message
			m.EditExtra().OriginalDestination = m.Destination
			m.ID, m.Persistent, m.Implied, m.Type = b.newMessageID(), false, false, "Advisory"
			m.Properties = m.Properties.With(jobIDProperty, job.ID)
			if !yield(m) {
				return
			}
		}
	})
}

// answer sends the broker's replies to a request, with the requester's own permissions.
// The caller holds c.input.
func (c *Connection) answer(replyTo message.Destination, replies iter.Seq[*message.Message]) error {
	if replyTo.IsZero() {
		return refuse(ErrInvalidDestination, "the request needs a reply-to destination")
	}
	r, err := c.routeTo(replyTo)
	if err != nil {
		return err
	}
	for m := range replies {
		w := c.currentWork()
		if s, d := c.broker.shortageOn(r.hops, m, w.bytes); d != nil {
			return refuse(ErrNoSpace, "cannot reply to %s: %s", d.name, s)
		}
		m.Destination, m.BrokerSequence, m.BrokerInTime = replyTo, c.broker.sequence.Add(1), w.clock()
		(&sending{work: w, message: m}).follow(r.hops)
		if w.bytes > pageBytes {
			c.syncLocked()
		}
	}
	return nil
}
