package admin_test

import (
	"encoding/json/v2"
	"encoding/xml"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"baton/internal/testenv"
)

const (
	brokerBean = "org.apache.activemq:type=Broker,brokerName=single"
	ordersBean = brokerBean + ",destinationType=Queue,destinationName=orders"
	oddName    = `a:b/c?d=e*f'g"<h>`
)

type object = map[string]any

func decoded[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &value))
	return value
}

// valueOf checks the status in a Jolokia answer.
func valueOf(t *testing.T, answer object) any {
	t.Helper()
	if answer["status"] != 200.0 {
		t.Fatalf("Jolokia answers %v", answer)
	}
	return answer["value"]
}

// read asks by GET, escaping the name as Jolokia's clients do.
func (n *node) read(bean, attribute string, headers ...string) object {
	n.t.Helper()
	return decoded[object](n.t, n.page("/api/jolokia/read/"+url.PathEscape(strings.ReplaceAll(bean, "/", "!/"))+attribute, headers...))
}

// follow reads each bean that a list of links names, by one of its attributes.
func (n *node) follow(links any, key string) map[any]object {
	beans := map[any]object{}
	for _, link := range links.([]any) {
		bean := valueOf(n.t, n.read(link.(object)["objectName"].(string), "")).(object)
		beans[bean[key]] = bean
	}
	return beans
}

func has(t *testing.T, got, want object) {
	t.Helper()
	for key, value := range want {
		equal(t, key, got[key], value)
	}
}

// populate leaves 3 in orders, of which 1 is in flight, after 1 was consumed; and 2 for an offline subscription.
func (n *node) populate() {
	n.send("orders", "1", "2", "3", "4")
	n.send(oddName, "odd")
	worker := n.dial("client-id", "worker").Subscribe("/queue/orders", "ack", "client-individual", "activemq.prefetchSize", "1")
	worker.Do("ACK", "", "id", worker.Next().Header.Get("ack"))
	worker.Next()
	n.offlineSubscription("/topic/news", "archive", "all-news")
	n.dial("client-id", "ticker").Subscribe("/topic/news", "ack", "client", "activemq.prefetchSize", "1")
	n.dial("client-id", "editor").Subscribe("/topic/news", "activemq.subscriptionName", "live", "selector", "a < 1")
	n.send("topic://news", "1", "2")
}

func TestWhatActiveMQsToolsAsk(t *testing.T) {
	t.Parallel()
	master, slave := startPair(t, "")
	master.populate()
	run := func(tool string, test func(t *testing.T, n *node)) {
		t.Run(tool, func(t *testing.T) { test(t, nodeOf(t, master.Broker)) })
	}

	run("KEDA", func(t *testing.T, n *node) {
		answer := decoded[struct {
			Value  int `json:"value"`
			Status int `json:"status"`
		}](t, n.page("/api/jolokia/read/"+ordersBean+"/QueueSize", "Origin", "http://"+n.Admin, "Content-Type", "application/json"))
		equal(t, "answer", []int{answer.Status, answer.Value}, []int{200, 3})
		equal(t, "an empty count", valueOf(t, n.read(ordersBean, "/ExpiredCount")), any(0.0))
		equal(t, "an odd name", valueOf(t, n.read(brokerBean+",destinationName=a_b/c&qe;d&amp;e&ast;f_g_<h>,destinationType=Queue", "/Name")), any(oddName))
	})

	run("Islandora", func(t *testing.T, n *node) {
		equal(t, "health", valueOf(t, n.read(brokerBean+",service=Health", "/CurrentStatus", "Origin", "localhost")), any("Good"))
	})

	run("Nagios", func(t *testing.T, n *node) {
		b := valueOf(t, n.read(brokerBean, "")).(object)
		queues := n.follow(b["Queues"], "Name")
		equal(t, "sizes", []any{len(queues), queues["orders"]["QueueSize"], queues[oddName]["QueueSize"]}, []any{2, 3.0, 1.0})
		has(t, n.follow(queues["orders"]["Subscriptions"], "ClientId")["worker"], object{"DestinationName": "orders", "Active": true, "DispatchedQueueSize": 1.0})
		equal(t, "subscriptions", len(n.follow(n.follow(b["Topics"], "Name")["news"]["Subscriptions"], "ClientId")), 3)
		has(t, n.follow(b["TopicSubscribers"], "ClientId")["ticker"], object{"Active": true, "PendingQueueSize": 1.0})
		has(t, n.follow(b["DurableTopicSubscribers"], "ClientId")["editor"], object{"Active": true, "SubscriptionName": "live"})
		has(t, n.follow(b["InactiveDurableTopicSubscribers"], "ClientId")["archive"],
			object{"SubscriptionName": "all-news", "DestinationName": "news", "Active": false, "PendingQueueSize": 2.0})
		has(t, n.read(ordersBean+"x", ""), object{"status": 404.0, "error_type": "javax.management.InstanceNotFoundException"})
		has(t, n.read(ordersBean, "/Colour"), object{"status": 404.0, "error_type": "javax.management.AttributeNotFoundException"})
	})

	run("Centreon and Datadog's attributes", func(t *testing.T, n *node) {
		ofQueue := strings.Fields(`QueueSize ConsumerCount ProducerCount EnqueueCount DequeueCount ExpiredCount InFlightCount
			MemoryPercentUsage AverageEnqueueTime AverageMessageSize DispatchCount MinEnqueueTime MaxEnqueueTime`)
		bulk, err := json.Marshal([]object{
			{"type": "READ", "mbean": "org.apache.activemq:brokerName=*,destinationName=*,destinationType=*,type=Broker", "attribute": ofQueue},
			{"type": "read", "mbean": "org.apache.activemq:brokerName=*,type=Broker", "attribute": []string{"BrokerName", "StorePercentUsage", "TempPercentUsage", "MemoryPercentUsage"}},
			{"type": "read", "mbean": "org.apache.activemq:brokerName=*,service=Health,type=Broker", "attribute": "CurrentStatus"},
			{"type": "read", "mbean": "java.lang:type=Memory"},
		})
		must(t, err)
		answers := decoded[[]object](t, n.answers(200, "POST", "/api/jolokia/", string(bulk)))
		orders := valueOf(t, answers[0]).(object)["org.apache.activemq:brokerName=single,destinationName=orders,destinationType=Queue,type=Broker"].(object)
		equal(t, "attributes", slices.Sorted(maps.Keys(orders)), slices.Sorted(slices.Values(ofQueue)))
		has(t, orders, object{"QueueSize": 3.0, "ConsumerCount": 1.0, "EnqueueCount": 4.0, "DequeueCount": 1.0, "InFlightCount": 1.0, "DispatchCount": 2.0})
		equal(t, "broker", valueOf(t, answers[1]), any(object{"org.apache.activemq:brokerName=single,type=Broker": object{
			"BrokerName": "single", "StorePercentUsage": 0.0, "TempPercentUsage": 0.0, "MemoryPercentUsage": 0.0,
		}}))
		equal(t, "health", valueOf(t, answers[2]), any(object{"org.apache.activemq:brokerName=single,service=Health,type=Broker": object{"CurrentStatus": "Good"}}))
		equal(t, "the JVM's bean", answers[3]["status"], any(404.0))
	})

	run("Telegraf", func(t *testing.T, n *node) {
		equal(t, "queue", n.xmlItem("queues", "name", "orders"), "queue name=orders size=3 consumerCount=1 enqueueCount=4 dequeueCount=1")
		contains(t, n.xmlItem("queues", "name", oddName), "size=1")
		contains(t, n.xmlItem("topics", "name", "news "), "topic ", "consumerCount=2 enqueueCount=2")
		equal(t, "offline", n.xmlItem("subscribers", "clientId", "archive"), "subscriber clientId=archive subscriptionName=all-news connectionId=NOTSET "+
			"destinationName=news selector= active=no pendingQueueSize=2 dispatchedQueueSize=0 dispatchedCounter=0 enqueueCounter=2 dequeueCounter=0")
		contains(t, n.xmlItem("subscribers", "clientId", "editor"), "a < 1 active=yes")
	})

	run("jmx_exporter's names", func(t *testing.T, n *node) {
		contains(t, n.page("/metrics"), "\nactivemq_queue_queue_size{destination=\"orders\"} 3\n", "\nactivemq_queue_in_flight_count{destination=\"orders\"} 1\n",
			"\nactivemq_topic_enqueue_count{destination=\"news\"} 2\n", "\nactivemq_connections 3\n", "\nactivemq_enqueue_total 7\n", "\nactivemq_consumer_total 3\n",
			"\nactivemq_memory_usage_ratio ", "\nactivemq_store_usage_ratio ", "\nactivemq_temp_usage_ratio ")
	})

	run("Hawtio and REST messaging are told what to use", func(t *testing.T, n *node) {
		search := n.answers(200, "POST", "/api/jolokia", `{"type": "search", "mbean": "org.apache.activemq:type=Broker,brokerName=*"}`)
		equal(t, "search", valueOf(t, decoded[object](t, search)), any([]any{"org.apache.activemq:brokerName=single,type=Broker"}))
		contains(t, n.answers(200, "POST", "/api/jolokia", `{"type": "exec", "mbean": "`+ordersBean+`", "operation": "purge()"}`), `"status":403`, "JSON API")
		contains(t, n.page("/api/jolokia/exec/"+ordersBean+"/purge()"), `"status":403`)
		contains(t, n.answers(200, "POST", "/api/jolokia", `[{`), `"status":400`)
		contains(t, n.answers(501, "GET", "/api/message/orders?type=queue", ""), "/api/messages/send")
		n.holds("orders", "2", "3", "4")
	})

	equal(t, "Slave", []any{valueOf(t, master.read(brokerBean, "/Slave")), valueOf(t, slave.read(brokerBean, "/Slave"))}, []any{false, true})
	equal(t, "a queue on a slave", slave.read(ordersBean, "/QueueSize")["status"], any(404.0))
	for _, page := range []string{"queues", "topics", "subscribers"} {
		equal(t, "a slave's page", slave.page("/admin/xml/"+page+".jsp"), fmt.Sprintf("<%s></%[1]s>", page))
	}
	master.Kill()
	testenv.Eventually(t, "the new master's answer", func() bool { return slave.read(ordersBean, "/QueueSize")["value"] == 3.0 })
}

// xmlItem finds an item on an XML page by an attribute, and returns its element and all its attributes.
func (n *node) xmlItem(page, attribute, value string) (text string) {
	var document struct {
		XMLName xml.Name
		Items   []struct {
			XMLName    xml.Name
			Attributes []xml.Attr `xml:",any,attr"`
			Stats      struct {
				Attributes []xml.Attr `xml:",any,attr"`
			} `xml:"stats"`
		} `xml:",any"`
	}
	must(n.t, xml.Unmarshal([]byte(n.page("/admin/xml/"+page+".jsp")), &document))
	equal(n.t, "root", document.XMLName.Local, page)
	for _, item := range document.Items {
		if slices.Contains(item.Attributes, xml.Attr{Name: xml.Name{Local: attribute}, Value: value}) {
			text = item.XMLName.Local
			for _, a := range slices.Concat(item.Attributes, item.Stats.Attributes) {
				text += " " + a.Name.Local + "=" + a.Value
			}
		}
	}
	return text
}
