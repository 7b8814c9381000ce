package broker

// Counts are the figures of a destination or a subscription, since the start of the term.
type Counts struct {
	// Waiting messages have no consumer yet; those InFlight are delivered and not acknowledged.
	Waiting  int64
	InFlight int64
	// Cached counts the waiting messages that are in memory.
	Cached      int64
	CachedBytes int64

	Enqueued      int64
	EnqueuedBytes int64
	Dispatched    int64
	// Dequeued counts all messages that have left, Expired and Discarded ones too.
	Dequeued  int64
	Expired   int64
	Discarded int64

	// The milliseconds from arrival to acknowledgement, over the Consumed messages.
	Consumed                    int64
	TotalTime, MinTime, MaxTime int64
}

// Size is the number of messages that have not been acknowledged.
func (c *Counts) Size() int64 { return c.Waiting + c.InFlight }

// AverageSize is the mean size of the messages enqueued, in bytes.
func (c *Counts) AverageSize() int64 { return c.EnqueuedBytes / max(c.Enqueued, 1) }

// AverageTime is the mean time from arrival to acknowledgement, in milliseconds.
func (c *Counts) AverageTime() float64 { return float64(c.TotalTime) / float64(max(c.Consumed, 1)) }

func (c *Counts) depart(outcome outcome, took int64) {
	c.Dequeued++
	switch outcome {
	case consumed:
		c.addTimes(1, took, took, took)
	case expired:
		c.Expired++
	case discarded:
		c.Discarded++
	}
}

func (c *Counts) addTimes(count, total, least, most int64) {
	if count > 0 {
		if c.Consumed == 0 || least < c.MinTime {
			c.MinTime = least
		}
		c.Consumed, c.TotalTime, c.MaxTime = c.Consumed+count, c.TotalTime+total, max(c.MaxTime, most)
	}
}

// addHistory adds what a subscription has done with its messages.
func (c *Counts) addHistory(other Counts) {
	c.Dispatched += other.Dispatched
	c.Dequeued += other.Dequeued
	c.Expired += other.Expired
	c.Discarded += other.Discarded
	c.addTimes(other.Consumed, other.TotalTime, other.MinTime, other.MaxTime)
}

// addState is addHistory with the messages that the subscription holds.
func (c *Counts) addState(other Counts) {
	c.addHistory(other)
	c.Waiting += other.Waiting
	c.InFlight += other.InFlight
	c.Cached += other.Cached
	c.CachedBytes += other.CachedBytes
}

func (c *Counts) add(other Counts) {
	c.addState(other)
	c.Enqueued += other.Enqueued
	c.EnqueuedBytes += other.EnqueuedBytes
}
