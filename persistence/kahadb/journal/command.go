package journal

import (
	"encoding/binary"

	"baton/protocol/message"
)

// Kind is the type of a Command. The values are KahaDB's.
type Kind uint8

// The commands, each with the fields of Command that it uses.
const (
	Trace             Kind = iota // Payload
	Add                           // Transaction, Destination, MessageID, Payload (the message), Priority, Prioritized
	Remove                        // Transaction, Destination, MessageID, Payload (the ack, optional), Key (topics)
	Prepare                       // Transaction
	Commit                        // Transaction
	Rollback                      // Transaction
	RemoveDestination             // Destination
	Subscription                  // Destination, Key, Retroactive, Payload (SubscriptionInfo; nil unsubscribes)
	ProducerAudit                 // Payload
	AckFileMap                    // Payload
	Update                        // as Add
	AddJob                        // Job (Scheduler, ID, Start, Cron, Delay, Period, Repeat, Next), Payload
	RescheduleJob                 // Job (Scheduler, ID, Due, Next, Count)
	RemoveJob                     // Job (Scheduler, ID, Due)
	RemoveJobs                    // Job (Scheduler, Start, End)
	DestroyScheduler              // Job (Scheduler)
	Rewritten                     // Source, RewriteType, SkipIfSourceExists
)

// Command is any of KahaDB's journal commands. After decoding, its slices alias the record.
type Command struct {
	Kind        Kind
	Prioritized bool
	Retroactive bool
	Priority    int32
	Transaction message.TransactionID
	Destination message.Destination
	MessageID   []byte
	Key         string // clientId:name
	Payload     []byte

	Source             uint32
	RewriteType        int32
	SkipIfSourceExists bool

	Job *Job
}

// Job holds the fields of the scheduler's commands. Times are epoch milliseconds.
type Job struct {
	Scheduler, ID, Cron   string
	Start, End, Due, Next int64
	Delay, Period         int64
	Repeat, Count         int32
}

// field is the meaning of one protobuf field.
type field uint8

const (
	transaction field = iota
	destination
	messageID
	payload
	optionalPayload
	key
	wrappedAdd
	scheduler
	jobID
	jobCron
	// The fields from here on are varints; those above are length-delimited.
	priority
	prioritized
	retroactive
	source
	rewriteType
	skipIfSourceExists
	jobStart
	jobEnd
	jobDue
	jobNext
	jobDelay
	jobPeriod
	jobRepeat
	jobCount
)

// layouts lists the fields of each command by their protobuf number, from 1.
var layouts = [...][]field{
	Trace:             {payload},
	Add:               {transaction, destination, messageID, payload, priority, prioritized},
	Remove:            {transaction, destination, messageID, optionalPayload, key},
	Prepare:           {transaction},
	Commit:            {transaction},
	Rollback:          {transaction},
	RemoveDestination: {destination},
	Subscription:      {destination, key, retroactive, optionalPayload},
	ProducerAudit:     {payload},
	AckFileMap:        {payload},
	Update:            {wrappedAdd},
	AddJob:            {scheduler, jobID, jobStart, jobCron, jobDelay, jobPeriod, jobRepeat, payload, jobNext},
	RescheduleJob:     {scheduler, jobID, jobDue, jobNext, jobCount},
	RemoveJob:         {scheduler, jobID, jobDue},
	RemoveJobs:        {scheduler, jobStart, jobEnd},
	DestroyScheduler:  {scheduler},
	Rewritten:         {source, rewriteType, skipIfSourceExists},
}

// Protobuf's wire types.
const (
	wireVarint = 0
	wireBytes  = 2
)

// AppendCommand appends the record of a command.
func AppendCommand(dst []byte, c *Command) []byte {
	start := len(dst)
	dst = append(dst, 0, 0, 0, 0, typeCommand, byte(c.Kind))
	dst, body := openLength(dst, len(c.Payload)+len(c.MessageID)+len(c.Destination.Name))
	dst = closeLength(c.appendFields(dst, c.Kind), body)
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start))
	return dst
}

func (c *Command) appendFields(dst []byte, kind Kind) []byte {
	for i, f := range layouts[kind] {
		number := byte(i + 1)
		switch f {
		case transaction:
			if !c.Transaction.IsZero() {
				dst = appendTransaction(dst, number, &c.Transaction)
			}
		case destination:
			var body span
			dst, body = openMessage(dst, number, len(c.Destination.Name))
			dst = appendVarint(dst, 1, int64(c.Destination.Kind-message.Queue))
			dst = closeLength(appendBytes(dst, 2, c.Destination.Name), body)
		case messageID:
			dst = appendBytes(dst, number, c.MessageID)
		case payload, optionalPayload:
			if f == payload || c.Payload != nil {
				dst = appendBytes(dst, number, c.Payload)
			}
		case key:
			if c.Key != "" {
				dst = appendBytes(dst, number, c.Key)
			}
		case wrappedAdd:
			var body span
			dst, body = openMessage(dst, number, len(c.Payload))
			dst = closeLength(c.appendFields(dst, Add), body)
		case scheduler, jobID, jobCron:
			dst = appendBytes(dst, number, *c.Job.text(f))
		default:
			dst = appendVarint(dst, number, c.number(f))
		}
	}
	return dst
}

// appendTransaction writes a local id with field 1 twice, as ActiveMQ's schema has it.
func appendTransaction(dst []byte, number byte, id *message.TransactionID) []byte {
	dst, outer := openMessage(dst, number, 0)
	var inner span
	if id.XA {
		dst, inner = openMessage(dst, 2, 0)
		dst = appendBytes(appendBytes(appendVarint(dst, 1, int64(id.Format)), 2, id.Branch), 3, id.Global)
	} else {
		dst, inner = openMessage(dst, 1, 0)
		dst = appendVarint(appendBytes(dst, 1, id.Connection), 1, id.Value)
	}
	return closeLength(closeLength(dst, inner), outer)
}

func (j *Job) text(f field) *string {
	switch f {
	case scheduler:
		return &j.Scheduler
	case jobID:
		return &j.ID
	default:
		return &j.Cron
	}
}

// variable returns the address of a varint field.
func (c *Command) variable(f field) (flag *bool, narrow *int32, wide *int64) {
	switch f {
	case priority:
		narrow = &c.Priority
	case prioritized:
		flag = &c.Prioritized
	case retroactive:
		flag = &c.Retroactive
	case rewriteType:
		narrow = &c.RewriteType
	case skipIfSourceExists:
		flag = &c.SkipIfSourceExists
	case jobStart:
		wide = &c.Job.Start
	case jobEnd:
		wide = &c.Job.End
	case jobDue:
		wide = &c.Job.Due
	case jobNext:
		wide = &c.Job.Next
	case jobDelay:
		wide = &c.Job.Delay
	case jobPeriod:
		wide = &c.Job.Period
	case jobRepeat:
		narrow = &c.Job.Repeat
	case jobCount:
		narrow = &c.Job.Count
	}
	return flag, narrow, wide
}

func (c *Command) number(f field) int64 {
	switch flag, narrow, wide := c.variable(f); {
	case f == source:
		return int64(c.Source)
	case narrow != nil:
		return int64(*narrow)
	case wide != nil:
		return *wide
	case *flag:
		return 1
	}
	return 0
}

func (c *Command) setNumber(f field, value int64) {
	switch flag, narrow, wide := c.variable(f); {
	case f == source:
		c.Source = uint32(value)
	case narrow != nil:
		*narrow = int32(value)
	case wide != nil:
		*wide = value
	default:
		*flag = value != 0
	}
}
