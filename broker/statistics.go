package broker

import (
	"strings"

	"baton/broker/auth"
	"baton/protocol/message"
)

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
		"brokerName": b.options.Name, "brokerId": b.ID(),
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
