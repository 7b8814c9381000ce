package admin

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"baton/broker"
	"baton/broker/admin/api"
	"baton/broker/admin/jolokia"
	"baton/protocol/message"
)

const (
	jolokiaPath = "/api/jolokia"
	// maxBulk bounds the questions in one request.
	maxBulk = 10_000
)

func (s *Server) serveJolokia(w http.ResponseWriter, r *http.Request) {
	requests, bulk := []jolokia.Request{jolokia.ParsePath(cmp.Or(r.URL.Query().Get("p"), strings.TrimPrefix(r.URL.Path, jolokiaPath)))}, false
	if r.Method == http.MethodPost {
		data, err := body(w, r)
		if err == nil {
			requests, bulk, err = jolokia.ParseBody(data)
		}
		if len(requests) > maxBulk {
			err = fmt.Errorf("a request may have at most %d questions", maxBulk)
		}
		if err != nil {
			reply(w, jolokia.Malformed(err), nil)
			return
		}
	}
	registry := jolokia.Registry(s.newBeans().matching)
	answer := func(request jolokia.Request) jolokia.Response {
		if ignore := r.URL.Query().Get("ignoreErrors"); ignore != "" && request.Config == nil {
			request.Config = map[string]any{"ignoreErrors": ignore}
		}
		return registry.Answer(request)
	}
	if !bulk {
		reply(w, answer(requests[0]), nil)
		return
	}
	// Each answer is written before the next is made. Writing fails only if the client has gone.
	w.Header().Set("Content-Type", "application/json")
	out := jsontext.NewEncoder(w, api.Lenient)
	_ = out.WriteToken(jsontext.BeginArray)
	for _, request := range requests {
		if r.Context().Err() != nil || json.MarshalEncode(out, answer(request)) != nil {
			return
		}
	}
	_ = out.WriteToken(jsontext.EndArray)
}

// beans shows a node as ActiveMQ's JMX beans, for one request. It asks the broker only for what is read,
// so that a question about one queue costs the same however many there are.
type beans struct {
	root jolokia.Name
	name string
	// broker is nil on a slave.
	broker      *broker.Broker
	snapshot    func() *snapshot
	subscribers func() *subscribers
}

// jmxPart encodes a value in an object name as ActiveMQ does.
var jmxPart = strings.NewReplacer(":", "_", ",", "_", "'", "_", `"`, "_", "?", "&qe;", "=", "&amp;", "*", "&ast;").Replace

var jmxTypes = map[message.DestinationKind]string{
	message.Queue: "Queue", message.Topic: "Topic", message.TempQueue: "TempQueue", message.TempTopic: "TempTopic",
}

func (s *Server) newBeans() *beans {
	b := &beans{name: s.options.Node.Group().Name, broker: s.options.Node.State().Broker, snapshot: sync.OnceValue(s.snapshot)}
	b.root = jolokia.Name{Domain: "org.apache.activemq"}.With("type", "Broker", "brokerName", jmxPart(b.name))
	b.subscribers = sync.OnceValue(func() *subscribers { return subscribersOf(b.broker) })
	return b
}

func (b *beans) matching(pattern *jolokia.Pattern) iter.Seq[jolokia.Bean] {
	all := []jolokia.Bean{{Name: b.root, Attributes: b.ofBroker}, {Name: b.root.With("service", "Health"), Attributes: b.ofHealth}}
	if b.broker == nil {
		return slices.Values(all)
	}
	all = append(all, jolokia.Bean{Name: b.root.With("service", "JobScheduler", "name", "JMS"), Attributes: func() map[string]any {
		return map[string]any{"ScheduledMessageCount": b.broker.JobCount()}
	}})
	if pattern.Allows("endpoint") {
		for _, s := range b.subscribers().all {
			all = append(all, jolokia.Bean{Name: b.subscriberName(s), Attributes: s.attributes})
		}
	}
	if pattern.Allows("destinationName") {
		found := b.candidates(pattern)
		for i := range found {
			all = append(all, jolokia.Bean{Name: b.destinationName(found[i].Name), Attributes: func() map[string]any { return b.ofDestination(&found[i]) }})
		}
	}
	return slices.Values(all)
}

// candidates returns at least the destinations that a pattern covers.
func (b *beans) candidates(pattern *jolokia.Pattern) []destinationStatus {
	name, literal := pattern.Literal("destinationName")
	jmxType, _ := pattern.Literal("destinationType")
	for kind, text := range jmxTypes {
		if literal && text == jmxType {
			// A name that was changed by its encoding is not found so.
			if found := b.broker.Destinations(message.Destination{Kind: kind, Name: name}); len(found) > 0 {
				return found
			}
		}
	}
	return b.snapshot().destinations
}

func (b *beans) destinationName(d message.Destination) jolokia.Name {
	return b.root.With("destinationType", jmxTypes[d.Kind], "destinationName", jmxPart(d.Name))
}

func (b *beans) subscriberName(s *subscriber) jolokia.Name {
	id := s.ID
	if s.durable {
		id = "Durable(" + s.clientID + ":" + s.SubscriptionName + ")"
	}
	return b.destinationName(s.Destination).With("endpoint", "Consumer", "clientId", jmxPart(s.clientID), "consumerId", jmxPart(id))
}

func (b *beans) ofBroker() map[string]any {
	n := b.snapshot()
	attributes := map[string]any{
		"BrokerName": b.name, "BrokerVersion": n.Version, "Slave": n.Totals == nil, "UptimeMillis": time.Since(n.Since).Milliseconds(),
	}
	if n.Totals == nil || b.broker == nil {
		return attributes
	}
	attributes["BrokerId"], attributes["CurrentConnectionsCount"] = b.broker.ID(), n.Totals.Connections
	for _, total := range n.totals() {
		attributes["Total"+total.name+"Count"] = total.value
	}
	for _, u := range n.usages() {
		name := strings.ToUpper(u.name[:1]) + u.name[1:]
		attributes[name+"PercentUsage"], attributes[name+"Limit"] = percent(u.Usage), u.Limit
	}
	for attribute, kind := range map[string]message.DestinationKind{
		"Queues": message.Queue, "Topics": message.Topic, "TemporaryQueues": message.TempQueue, "TemporaryTopics": message.TempTopic,
	} {
		attributes[attribute] = func() any {
			links := []any{}
			for i := range n.destinations {
				if name := n.destinations[i].Name; name.Kind == kind {
					links = append(links, b.destinationName(name).Link())
				}
			}
			return links
		}
	}
	for attribute, wanted := range map[string]func(*subscriber) bool{
		"QueueSubscribers":                func(s *subscriber) bool { return s.Destination.Kind == message.Queue },
		"TopicSubscribers":                func(s *subscriber) bool { return s.Destination.Kind == message.Topic && !s.durable },
		"DurableTopicSubscribers":         func(s *subscriber) bool { return s.durable && s.active() },
		"InactiveDurableTopicSubscribers": func(s *subscriber) bool { return !s.active() },
	} {
		attributes[attribute] = func() any { return b.links(b.subscribers().all, wanted) }
	}
	return attributes
}

func (b *beans) links(list []*subscriber, wanted func(*subscriber) bool) []any {
	links := []any{}
	for _, s := range list {
		if wanted(s) {
			links = append(links, b.subscriberName(s).Link())
		}
	}
	return links
}

func (b *beans) ofHealth() map[string]any {
	if faults := b.snapshot().faults; len(faults) > 0 {
		return map[string]any{"CurrentStatus": "Getting Worried { " + strings.Join(faults, "; ") + " }"}
	}
	return map[string]any{"CurrentStatus": "Good"}
}

func (b *beans) ofDestination(d *destinationStatus) map[string]any {
	attributes := map[string]any{"Name": d.Name.Name, "Paused": d.Paused, "MemoryLimit": d.MemoryLimit}
	for _, f := range figures {
		attributes[f.attribute] = f.of(d)
	}
	attributes["Subscriptions"] = func() any {
		s := b.subscribers()
		return b.links(slices.Concat(s.direct[d.Name], s.wide), func(s *subscriber) bool { return covers(s.Destination, d.Name) })
	}
	return attributes
}
