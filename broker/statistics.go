package broker

import (
	"strings"

	"baton/broker/auth"
	"baton/protocol/message"
)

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

// DestinationStatus describes a destination. A topic's counts sum up the subscriptions that are to
// it alone.
type DestinationStatus struct {
	Name message.Destination
	Counts
	Consumers   int
	Producers   int
	MemoryLimit int64
}

// status describes a destination. The caller holds b.mu.
func (b *Broker) status(d *destination) DestinationStatus {
	s := DestinationStatus{Name: d.name, Consumers: len(d.consumers), Producers: d.producers, MemoryLimit: b.options.Limits.Memory}
	if own := d.policy.Load().MemoryLimit; own > 0 {
		s.MemoryLimit = own
	}
	if d.queue != nil {
		s.Counts = d.queue.snapshot()
		return s
	}
	d.mu.Lock()
	s.Counts = d.counts
	d.mu.Unlock()
	for _, q := range d.queues() {
		if q.name == d.name {
			s.addState(q.snapshot())
		}
	}
	return s
}

// Destinations describes the destinations that a name or pattern covers, or all for a zero one.
func (b *Broker) Destinations(name message.Destination) (list []DestinationStatus) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if !name.IsZero() {
		for _, d := range b.matching(name.Parts()) {
			list = append(list, b.status(d))
		}
		return list
	}
	for _, d := range b.destinations {
		list = append(list, b.status(d))
	}
	return list
}

// Usage is how much of each of the Limits is in use, in bytes.
type Usage struct{ Memory, Store, Temp int64 }

// Usage returns the use of the limits.
func (b *Broker) Usage() Usage { return Usage{b.memoryUsed(), b.store.Size(), b.spill.Used()} }

// The statistics plugin answers messages to these names.
const (
	statisticsPrefix = "ActiveMQ.Statistics."
	endOfList        = statisticsPrefix + "Destination.List.End.With.Null"
)

func (c *Connection) answerStatistics(request *message.Message) error {
	var answers []map[string]any
	switch name := request.Destination.Name[len(statisticsPrefix):]; {
	case strings.HasPrefix(name, "Destination"):
		query := strings.TrimPrefix(name[len("Destination"):], ".")
		pattern := strings.Replace(query, endOfList, "", 1)
		answers = c.destinationStatistics(message.Destination{Kind: request.Destination.Kind, Name: pattern})
		if pattern != query || request.Properties.Has(endOfList) {
			answers = append(answers, map[string]any{})
		}
	case strings.HasPrefix(name, "Broker"):
		answers = append(answers, c.broker.brokerStatistics())
	case strings.HasPrefix(name, "Subscription"):
		answers = c.subscriptionStatistics()
	default:
		return refuse(ErrInvalidDestination, "the statistics plugin answers %sBroker, .Destination.NAME and .Subscription", statisticsPrefix)
	}
	return c.answer(request.ReplyTo, func(yield func(*message.Message) bool) {
		for _, values := range answers {
			m := c.broker.newMessage(request.ReplyTo)
			m.Kind, m.Type, m.Priority, m.CorrelationID = message.Map, "Advisory", message.DefaultPriority, request.CorrelationID
			if m.Body = message.NewProperties(values); !yield(m) {
				return
			}
		}
	})
}

func percent(used, limit int64) int32 {
	if limit <= 0 {
		return 0
	}
	return int32(100 * float64(used) / float64(limit))
}

func (b *Broker) statisticsOf(s DestinationStatus, memory int64) map[string]any {
	return map[string]any{
		"brokerName": b.options.Name, "brokerId": b.id,
		"size": s.Size(), "enqueueCount": s.Enqueued, "dequeueCount": s.Dequeued, "dispatchCount": s.Dispatched,
		"expiredCount": s.Expired, "inflightCount": s.InFlight, "messagesCached": s.Cached,
		"averageMessageSize": s.AverageSize(), "consumerCount": int64(s.Consumers), "producerCount": int64(s.Producers),
		"memoryUsage": memory, "memoryLimit": s.MemoryLimit, "memoryPercentUsage": percent(memory, s.MemoryLimit),
		"averageEnqueueTime": s.AverageTime(), "minEnqueueTime": float64(s.MinTime), "maxEnqueueTime": float64(s.MaxTime),
	}
}

func (c *Connection) destinationStatistics(name message.Destination) (answers []map[string]any) {
	for _, s := range c.broker.Destinations(name) {
		if c.allows(auth.Read, s.Name) || c.allows(auth.Write, s.Name) {
			values := c.broker.statisticsOf(s, s.CachedBytes)
			values["destinationName"] = s.Name.String()
			answers = append(answers, values)
		}
	}
	return answers
}

func (b *Broker) brokerStatistics() map[string]any {
	limits, usage := b.options.Limits, b.Usage()
	total := DestinationStatus{MemoryLimit: limits.Memory}
	for _, s := range b.Destinations(message.Destination{}) {
		total.add(s.Counts)
		total.Consumers += s.Consumers
		total.Producers += s.Producers
	}
	values := b.statisticsOf(total, usage.Memory)
	values["storeUsage"], values["storeLimit"], values["storePercentUsage"] = usage.Store, limits.Store, percent(usage.Store, limits.Store)
	values["tempUsage"], values["tempLimit"], values["tempPercentUsage"] = usage.Temp, limits.Temp, percent(usage.Temp, limits.Temp)
	values["dataDirectory"], values["vm"] = b.options.DataDirectory, ""
	for key, scheme := range map[string]string{"openwire": "tcp", "stomp": "stomp", "ssl": "ssl", "stomp+ssl": "stomp+ssl"} {
		values[key] = b.urlFor(scheme)
	}
	return values
}

// urlFor returns the URL of the first listener whose scheme starts so.
func (b *Broker) urlFor(scheme string) string {
	for _, url := range b.options.URLs {
		if strings.HasPrefix(url, scheme+"://") {
			return url
		}
	}
	return ""
}

func (c *Connection) subscriptionStatistics() (answers []map[string]any) {
	for _, conn := range c.broker.connectionList() {
		for _, consumer := range conn.consumerList() {
			info := consumer.Info
			if !c.allowsAll(auth.Read, info.Destination) {
				continue
			}
			conn.mu.Lock()
			answers = append(answers, map[string]any{
				"destinationName": info.Destination.Name, "clientId": conn.client.Info.ClientID,
				"connectionId": conn.id, "sessionId": info.ConsumerID.Session, "selector": info.Selector,
				"enqueueCounter": int64(consumer.tag), "dispatchedCounter": int64(consumer.tag),
				"dequeueCounter": consumer.acknowledged, "dispatchedQueueSize": int32(consumer.flights.live),
				"prefetchSize": int32(consumer.prefetch), "maximumPendingMessageLimit": info.MaximumPendingMessageLimit,
				"exclusive": info.Exclusive, "retroactive": info.Retroactive, "slowConsumer": !consumer.slow.since.IsZero(),
			})
			conn.mu.Unlock()
		}
	}
	return answers
}
