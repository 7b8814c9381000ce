package admin

import (
	"cmp"
	"encoding/xml"
	"net/http"
	"slices"

	"baton/broker"
	"baton/protocol/message"
)

// The three XML pages of ActiveMQ's console, which Telegraf and Datadog read. A slave's are empty, since
// Telegraf fails unless all three answer 200.

type xmlDestination struct {
	XMLName xml.Name
	Name    string `xml:"name,attr"`
	Stats   struct {
		Size      int64 `xml:"size,attr"`
		Consumers int   `xml:"consumerCount,attr"`
		Enqueued  int64 `xml:"enqueueCount,attr"`
		Dequeued  int64 `xml:"dequeueCount,attr"`
	} `xml:"stats"`
}

type xmlSubscriber struct {
	XMLName     xml.Name `xml:"subscriber"`
	ClientID    string   `xml:"clientId,attr"`
	Name        string   `xml:"subscriptionName,attr"`
	Connection  string   `xml:"connectionId,attr"`
	Destination string   `xml:"destinationName,attr"`
	Selector    string   `xml:"selector,attr"`
	Active      string   `xml:"active,attr"`
	Stats       struct {
		Pending    int64 `xml:"pendingQueueSize,attr"`
		InFlight   int64 `xml:"dispatchedQueueSize,attr"`
		Dispatched int64 `xml:"dispatchedCounter,attr"`
		Enqueued   int64 `xml:"enqueueCounter,attr"`
		Dequeued   int64 `xml:"dequeueCounter,attr"`
	} `xml:"stats"`
}

func (s *Server) routeXML(mux *http.ServeMux) {
	mux.Handle("GET /admin/xml/queues.jsp", xmlPage(s, "queues", xmlDestinations(message.Queue, "queue", "")))
	// ActiveMQ ends a topic's name with a space, which is by now in the tags of people's stored series.
	mux.Handle("GET /admin/xml/topics.jsp", xmlPage(s, "topics", xmlDestinations(message.Topic, "topic", " ")))
	mux.Handle("GET /admin/xml/subscribers.jsp", xmlPage(s, "subscribers", xmlSubscribers))
}

func xmlPage[T any](s *Server, root string, list func(*broker.Broker) []T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		var document struct{ Items []T }
		if b := s.options.Node.State().Broker; b != nil {
			document.Items = list(b)
		}
		w.Header().Set("Content-Type", "text/xml;charset=UTF-8")
		_ = xml.NewEncoder(w).EncodeElement(document, xml.StartElement{Name: xml.Name{Local: root}}) // fails only if the client has gone
	}
}

func xmlDestinations(kind message.DestinationKind, element, suffix string) func(*broker.Broker) []xmlDestination {
	return func(b *broker.Broker) (items []xmlDestination) {
		for _, d := range b.Destinations(message.Destination{}) {
			if d.Name.Kind == kind {
				item := xmlDestination{XMLName: xml.Name{Local: element}, Name: d.Name.Name + suffix}
				item.Stats.Size, item.Stats.Consumers, item.Stats.Enqueued, item.Stats.Dequeued = d.Size(), d.Consumers, d.Enqueued, d.Dequeued
				items = append(items, item)
			}
		}
		slices.SortFunc(items, func(a, b xmlDestination) int { return cmp.Compare(a.Name, b.Name) })
		return items
	}
}

func xmlSubscribers(b *broker.Broker) (items []xmlSubscriber) {
	for _, d := range b.Durables() {
		item := xmlSubscriber{ClientID: d.Key.ClientID, Name: d.Key.Name, Connection: d.Connection, Destination: d.Destination.Name, Selector: d.Selector, Active: "yes"}
		if d.Connection == "" {
			item.Connection, item.Active = "NOTSET", "no"
		}
		stats := &item.Stats
		stats.Pending, stats.InFlight, stats.Dispatched, stats.Enqueued, stats.Dequeued = d.Waiting, d.InFlight, d.Dispatched, d.Enqueued, d.Dequeued
		items = append(items, item)
	}
	return items
}
