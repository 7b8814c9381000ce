package broker

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"baton/persistence"
	"baton/protocol/message"
)

// The properties that schedule a message, and the one that names its job on delivery.
const (
	scheduledPrefix = "AMQ_SCHEDULED_"
	delayProperty   = scheduledPrefix + "DELAY"
	periodProperty  = scheduledPrefix + "PERIOD"
	repeatProperty  = scheduledPrefix + "REPEAT"
	cronProperty    = scheduledPrefix + "CRON"
	jobIDProperty   = "scheduledJobId"
)

func isScheduled(m *message.Message) bool {
	p := m.Properties
	return len(p) > 0 && p.HasPrefix(scheduledPrefix) &&
		(p.Has(delayProperty) || p.Has(periodProperty) || p.Has(cronProperty)) && !p.Has(jobIDProperty)
}

// wholeNumber reads a property that a client may give as any integer type or as text; absent is 0.
func wholeNumber(p message.Properties, name string) (int64, error) {
	value, ok := p.Get(name)
	if !ok || value == nil {
		return 0, nil
	}
	text := strings.TrimSpace(fmt.Sprint(value))
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s must be a whole number, not %q", name, text)
	}
	return n, nil
}

// schedule is what a message's properties ask for.
type schedule struct {
	delay, period, repeat int64
	cron                  string
}

func readSchedule(p message.Properties) (s schedule, err error) {
	for name, number := range map[string]*int64{delayProperty: &s.delay, periodProperty: &s.period, repeatProperty: &s.repeat} {
		if *number, err = wholeNumber(p, name); err != nil {
			return s, err
		}
		// Sums of these and the time must not overflow.
		*number = min(max(*number, -1), math.MaxInt64/4)
	}
	if value, _ := p.Get(cronProperty); value != nil {
		s.cron = strings.TrimSpace(fmt.Sprint(value))
	}
	s.period = max(s.period, 0)
	return s, nil
}

// firstWait is the time to the first delivery: the delay or, without one, a period.
func (s schedule) firstWait() int64 {
	if s.delay > 0 {
		return s.delay
	}
	return s.period
}

var cronParser = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)

// nextCron returns the first time after now that a cron entry names, in the broker's time zone.
func nextCron(entry string, now int64) (int64, error) {
	fields := strings.Fields(entry)
	if len(fields) != 5 || strings.Contains(entry, "=") {
		return 0, fmt.Errorf("%s needs five fields (minute, hour, day, month, weekday), not %q", cronProperty, entry)
	}
	// As in crontab, Sunday is 7 as well as 0.
	days := strings.Split(fields[4], ",")
	for i, day := range days {
		if day == "7" {
			days[i] = "0"
		} else if first, ok := strings.CutSuffix(day, "-7"); ok {
			days[i] = first + "-6,0"
		}
	}
	fields[4] = strings.Join(days, ",")
	parsed, err := cronParser.Parse(strings.Join(fields, " "))
	if err != nil {
		return 0, fmt.Errorf("%s %q: %w", cronProperty, entry, err)
	}
	next := parsed.Next(time.UnixMilli(now))
	if next.IsZero() {
		return 0, fmt.Errorf("%s %q names no time in the next five years", cronProperty, entry)
	}
	return next.UnixMilli(), nil
}

// jobFor returns the job for a message that asks to be scheduled, else nil. Its Due is the wait
// from the moment that it is stored; see work.schedule.
func (b *Broker) jobFor(m *message.Message) (*persistence.Job, error) {
	if !b.options.Scheduler || !isScheduled(m) {
		return nil, nil
	}
	s, err := readSchedule(m.Properties)
	if err != nil {
		return nil, err
	}
	if s.repeat > int64(b.options.MaxRepeat) {
		return nil, refuse(ErrLimit, "%s is %d, above the broker's maxSchedulerRepeatAllowed of %d", repeatProperty, s.repeat, b.options.MaxRepeat)
	}
	if s.repeat < 0 && s.period == 0 {
		return nil, refuse(ErrLimit, "an endless %s needs an %s", repeatProperty, periodProperty)
	}
	if s.cron != "" {
		if _, err := nextCron(s.cron, m.BrokerInTime); err != nil {
			return nil, err
		}
	}
	return &persistence.Job{Due: s.firstWait(), Period: s.period, Repeat: int(s.repeat), Cron: s.cron, Message: m}, nil
}

// schedule starts a job whose Due is still relative.
func (w *work) schedule(job *persistence.Job, id message.ID, audited bool) {
	job.ID, job.Start = id.String(), w.clock()
	job.Due += job.Start
	if job.Cron != "" {
		next, _ := nextCron(job.Cron, job.Start) // jobFor has checked it
		if job.Repeat == 0 {
			next += job.Due - job.Start
		}
		job.Due = next
	}
	w.addJob(job, id, audited)
}

func (w *work) addJob(job *persistence.Job, id message.ID, audited bool) {
	m := job.Wrap(id)
	w.arrivals = append(w.arrivals, arrival{message: m, add: int32(len(w.batch.Adds))})
	w.batch.Adds = append(w.batch.Adds, persistence.Add{Message: m, Audited: audited})
	w.bytes += int64(m.Size())
}

// fire adds to a work what a job that is due does: a delivery, and the job's next turn.
func (w *work) fire(job *persistence.Job) {
	b, now := w.broker, w.clock()
	s, _ := readSchedule(job.Message.Properties)
	if job.Cron != "" && job.Repeat != 0 {
		// Each time that the entry names starts a series of its own.
		w.schedule(&persistence.Job{Due: s.firstWait(), Period: job.Period, Repeat: job.Repeat, Message: job.Message}, b.newMessageID(), false)
	} else {
		m := job.Message.Clone()
		if s.repeat != 0 || s.cron != "" {
			m.ID = b.newMessageID()
		}
		m.Properties = m.Properties.Without(delayProperty, periodProperty, repeatProperty, cronProperty).With(jobIDProperty, job.ID)
		if m.Timestamp > 0 && m.Expiration > m.Timestamp && now > m.Timestamp {
			m.Timestamp, m.Expiration = now, now+m.Expiration-m.Timestamp
		}
		w.send(m)
	}
	switch {
	case job.Cron != "":
		next, err := nextCron(job.Cron, now)
		if err != nil {
			b.log.Warn("a scheduled job has ended", "job", job.ID, "error", err)
			return
		}
		job.Due = next
	case job.Repeat == 0:
		return
	default:
		// Turns that were missed while no master served are not made up in a burst.
		if job.Due += job.Period; job.Due < now {
			job.Due = now + job.Period
		}
		job.Repeat = max(job.Repeat-1, -1)
	}
	w.addJob(job, b.newMessageID(), false)
}
