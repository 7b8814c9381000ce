package admin

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"baton/broker"
	"baton/broker/admin/api"
	"baton/protocol/message"
)

// orders are the values of a list's sort parameter. Each puts the highest first; "" is the default.
type orders[T any] map[string]func(*T) int64

// page filters, sorts and cuts a list. The filter is looked for in an item's text, which also breaks ties.
func page[T any](q *query, items []T, text func(*T) string, by orders[T]) api.Page[T] {
	rank, known := by[q.text("sort")]
	if !known && q.text("sort") != "" && q.text("sort") != "name" {
		delete(by, "")
		q.err = invalid("sort must be one of: %s", strings.Join(append(slices.Sorted(maps.Keys(by)), "name"), ", "))
	}
	type row struct {
		item *T
		text string
		rank int64
	}
	compare := func(a, b row) int {
		if a.rank != b.rank {
			return cmp.Compare(b.rank, a.rank)
		}
		return strings.Compare(a.text, b.text)
	}
	offset, limit := q.window()
	filter, needed := strings.ToLower(strings.TrimSpace(q.text("filter"))), offset+limit
	var result api.Page[T]
	// Only the first rows are kept and sorted. Once some have been cut, rows[needed] is a bar for the rest.
	var rows []row
	cut := false
	for i := range items {
		r := row{item: &items[i], text: text(&items[i])}
		if filter != "" && !strings.Contains(strings.ToLower(r.text), filter) {
			continue
		}
		if result.Total++; rank != nil {
			r.rank = rank(r.item)
		}
		if cut && compare(r, rows[needed]) >= 0 {
			continue
		}
		if rows = append(rows, r); len(rows) > 2*needed+1 {
			slices.SortFunc(rows, compare)
			rows, cut = rows[:needed+1], true
		}
	}
	slices.SortFunc(rows, compare)
	for _, r := range rows[min(offset, len(rows)):min(needed, len(rows))] {
		result.Items = append(result.Items, *r.item)
	}
	return result
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func countsOf(c *broker.Counts) api.Counts {
	return api.Counts{Size: c.Size(), InFlight: c.InFlight, Enqueued: c.Enqueued, Dequeued: c.Dequeued, Expired: c.Expired, Discarded: c.Discarded}
}

// kinds are the values of the kind parameter.
var kinds = map[string]func(message.Destination) bool{
	"":         func(d message.Destination) bool { return !d.IsAdvisory() },
	"queue":    message.Destination.IsQueue,
	"topic":    func(d message.Destination) bool { return d.IsTopic() && !d.IsAdvisory() },
	"advisory": message.Destination.IsAdvisory,
}

func listDestinations(b *broker.Broker, q *query) (api.Page[api.Destination], error) {
	wanted := kinds[q.text("kind")]
	if wanted == nil {
		return api.Page[api.Destination]{}, invalid("kind must be queue, topic or advisory")
	}
	var name message.Destination
	if text := q.text("destination"); text != "" {
		name, wanted = api.ParseDestination(text), func(message.Destination) bool { return true }
	}
	type status = destinationStatus
	all := slices.DeleteFunc(b.Destinations(name), func(d status) bool { return !wanted(d.Name) })
	found := page(q, all, func(d *status) string { return d.Name.Name }, orders[status]{
		"size":      func(d *status) int64 { return d.Size() },
		"inFlight":  func(d *status) int64 { return d.InFlight },
		"enqueued":  func(d *status) int64 { return d.Enqueued },
		"dequeued":  func(d *status) int64 { return d.Dequeued },
		"consumers": func(d *status) int64 { return int64(d.Consumers) },
	})
	result := api.Page[api.Destination]{Total: found.Total}
	for _, d := range found.Items {
		result.Items = append(result.Items, api.Destination{
			Destination: d.Name.String(), Name: d.Name.Name, Counts: countsOf(&d.Counts), Consumers: d.Consumers, Producers: d.Producers, Paused: d.Paused,
		})
	}
	return result, nil
}

func listConnections(b *broker.Broker, q *query) (api.Page[api.Connection], error) {
	var all []api.Connection
	for _, c := range b.Connections() {
		all = append(all, api.Connection{
			ID: c.ID, ClientID: c.ClientID, User: c.User, Protocol: c.Protocol, Connector: c.Connector, Remote: c.Remote,
			Network: c.Network, Since: c.Since, Producers: c.Producers, Consumers: len(c.Consumers), Blocked: c.Blocked,
		})
	}
	text := func(c *api.Connection) string { return c.ClientID + " " + c.User + " " + c.Remote + " " + c.ID }
	return page(q, all, text, orders[api.Connection]{
		"":          func(c *api.Connection) int64 { return flag(c.Blocked != "") },
		"consumers": func(c *api.Connection) int64 { return int64(c.Consumers) },
	}), nil
}

// covers reports whether a subscription's name, pattern or composite takes from a destination.
func covers(subscribed, name message.Destination) bool {
	return slices.ContainsFunc(subscribed.Parts(), func(part message.Destination) bool { return part.Matches(name) })
}

func listConsumers(b *broker.Broker, q *query) (api.Page[api.Consumer], error) {
	only := api.ParseDestination(q.text("destination"))
	var all []api.Consumer
	for _, connection := range b.Connections() {
		for _, c := range connection.Consumers {
			if only.Name == "" && !c.Destination.IsAdvisory() || only.Name != "" && covers(c.Destination, only) {
				all = append(all, api.Consumer{
					ID: c.ID, Connection: connection.ID, ClientID: connection.ClientID, Remote: connection.Remote,
					Destination: c.Destination.String(), Selector: c.Selector, Subscription: c.SubscriptionName,
					Exclusive: c.Exclusive, Browser: c.Browser, Prefetch: c.Prefetch, InFlight: c.InFlight,
					Dispatched: c.Dispatched, Acknowledged: c.Acknowledged, Pending: c.Pending, SlowSince: c.SlowSince, Stalled: c.Stalled,
				})
			}
		}
	}
	text := func(c *api.Consumer) string { return c.Destination + " " + c.ClientID + " " + c.Remote + " " + c.ID }
	return page(q, all, text, orders[api.Consumer]{
		"":         func(c *api.Consumer) int64 { return 2*flag(!c.SlowSince.IsZero()) + flag(c.Stalled != "") },
		"inFlight": func(c *api.Consumer) int64 { return int64(c.InFlight) },
	}), nil
}

func listSubscriptions(b *broker.Broker, q *query) (api.Page[api.Subscription], error) {
	only := api.ParseDestination(q.text("destination"))
	var all []api.Subscription
	for _, s := range b.Durables() {
		if only.Name == "" || covers(s.Destination, only) {
			all = append(all, api.Subscription{
				SubscriptionKey: api.SubscriptionKey{ClientID: s.Key.ClientID, Name: s.Key.Name},
				Destination:     s.Destination.String(), Selector: s.Selector,
				Connection: s.Connection, OfflineSince: s.OfflineSince, Counts: countsOf(&s.Counts),
			})
		}
	}
	text := func(s *api.Subscription) string { return s.Name + " " + s.ClientID + " " + s.Destination }
	return page(q, all, text, orders[api.Subscription]{"size": func(s *api.Subscription) int64 { return s.Size }}), nil
}

func listJobs(b *broker.Broker, q *query) (api.Page[api.Job], error) {
	result := api.Page[api.Job]{Total: b.JobCount()}
	offset, limit := q.window()
	for job := range b.Jobs(offset, limit) {
		item := api.Job{
			ID: job.ID, Destination: job.Message.Destination.String(), Due: instant(job.Due),
			PeriodMillis: job.Period, Repeat: job.Repeat, Cron: job.Cron,
		}
		if operatorOf(q.Request).mayRead(b, job.Message.Destination) == nil {
			item.Message = new(describe(job.Message, previewBytes))
		}
		result.Items = append(result.Items, item)
	}
	return result, nil
}

func (s *Server) listBridges(_ *broker.Broker, q *query) (api.Page[api.Bridge], error) {
	return page(q, s.bridges(), func(b *api.Bridge) string { return b.Name + " " + b.Remote + " " + b.Broker }, nil), nil
}

// lastInstant is the end of the year 9999, beyond which JSON has no form for a time.
const lastInstant = 253402300799999

// instant reads epoch milliseconds that a client may have set to anything. It takes 0 for no time.
func instant(millis int64) time.Time {
	if millis <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(min(millis, lastInstant)).UTC()
}
