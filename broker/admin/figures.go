package admin

import (
	"baton/broker"
	"baton/broker/admin/api"
)

// figure is one number about a destination, under ActiveMQ's name for it. Jolokia and the metrics both show each.
type figure struct {
	attribute, help string
	of              func(*destinationStatus) int64
}

type destinationStatus = broker.DestinationStatus

var figures = []figure{
	{"QueueSize", "Messages that are not acknowledged.", func(d *destinationStatus) int64 { return d.Size() }},
	{"InFlightCount", "Messages that consumers hold.", func(d *destinationStatus) int64 { return d.InFlight }},
	{"ConsumerCount", "Consumers.", func(d *destinationStatus) int64 { return int64(d.Consumers) }},
	{"ProducerCount", "Producers that name the destination.", func(d *destinationStatus) int64 { return int64(d.Producers) }},
	{"EnqueueCount", "Messages that arrived in this term.", func(d *destinationStatus) int64 { return d.Enqueued }},
	{"DequeueCount", "Messages that left in this term.", func(d *destinationStatus) int64 { return d.Dequeued }},
	{"DispatchCount", "Deliveries in this term.", func(d *destinationStatus) int64 { return d.Dispatched }},
	{"ExpiredCount", "Messages that expired in this term.", func(d *destinationStatus) int64 { return d.Expired }},
	{"MemoryUsageByteCount", "Bytes of waiting messages in memory.", func(d *destinationStatus) int64 { return d.CachedBytes }},
	{"MemoryPercentUsage", "Those bytes, in percent of the limit.", func(d *destinationStatus) int64 {
		return percent(api.Usage{Used: d.CachedBytes, Limit: d.MemoryLimit})
	}},
	{"AverageMessageSize", "Mean bytes of a message.", func(d *destinationStatus) int64 { return d.AverageSize() }},
	{"AverageEnqueueTime", "Mean milliseconds from arrival to acknowledgement.", func(d *destinationStatus) int64 { return int64(d.AverageTime() + 0.5) }},
	{"MinEnqueueTime", "Least milliseconds from arrival to acknowledgement.", func(d *destinationStatus) int64 { return d.MinTime }},
	{"MaxEnqueueTime", "Most milliseconds from arrival to acknowledgement.", func(d *destinationStatus) int64 { return d.MaxTime }},
}

func percent(u api.Usage) int64 { return int64(100 * u.Ratio()) }
