package network_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/go-stomp/stomp/v3/frame"

	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

// flows checks each kind of messaging from one broker to another. Replies need a bridge back.
func flows(t *testing.T, from, far *testenv.Broker, name string) {
	here := []*testenv.Broker{from}
	t.Run(name+"/queue", func(t *testing.T) {
		queue, producer := "/queue/"+name, probe.Dial(t, from.STOMP)
		send(producer, queue, numbers(0, 20)...)
		consumer := probe.Dial(t, far.STOMP).Subscribe(queue)
		consumer.Expect(numbers(0, 20)...)
		producer.Send(queue, "light", "persistent", "false", "colour", "grün")
		if colour := consumer.Expect("light").Header.Get("colour"); colour != "grün" {
			t.Errorf("a header came as %q", colour)
		}

		// With its consumer the demand goes, and messages stay where they are sent.
		demand := watch(t, from, queue)
		consumer.Do(frame.UNSUBSCRIBE, "", "id", queue)
		demand.await(2)
		testenv.Eventually(t, "a message to stay", func() bool {
			send(producer, queue, "stays")
			local := probe.Dial(t, from.STOMP).Subscribe(queue)
			defer local.Do(frame.UNSUBSCRIBE, "", "id", queue)
			return local.Poll(4*probe.Quiet) != nil
		})
	})
	t.Run(name+"/topic", func(t *testing.T) {
		topic := "/topic/" + name
		first := subscribe(t, probe.Dial(t, far.STOMP), topic, here)
		second := probe.Dial(t, far.STOMP).Subscribe(topic)
		send(probe.Dial(t, from.STOMP), topic, numbers(0, 20)...)
		first.Expect(numbers(0, 20)...)
		second.Expect(numbers(0, 20)...)
		first.ExpectNone()
	})
	t.Run(name+"/durable", func(t *testing.T) {
		topic := "/topic/durable." + name
		producer, subscriber := probe.Dial(t, from.STOMP), subscribe(t, probe.Dial(t, far.STOMP, "client-id", name), topic, here, durable...)
		send(producer, topic, "online")
		subscriber.Expect("online")
		subscriber.Do(frame.UNSUBSCRIBE, "", "id", topic)
		send(producer, topic, numbers(0, 20)...)
		subscriber.Subscribe(topic, durable...).Expect(numbers(0, 20)...)
		subscriber.ExpectNone()

		if far.Admin == "" {
			return // ActiveMQ does not say whose subscription a STOMP client's is, so no bridge can end it
		}
		demand := watch(t, from, topic)
		subscriber.Do(frame.UNSUBSCRIBE, "", "id", topic)
		subscriber.Do(frame.UNSUBSCRIBE, "", append(durable, "id", topic)...)
		demand.await(2) // the bridge's subscription, and its end
	})
	t.Run(name+"/request-reply", func(t *testing.T) {
		service := "/queue/service." + name
		server := probe.Dial(t, far.STOMP).Subscribe(service)
		for i, replies := range []string{"/temp-queue/replies", "/temp-topic/replies"} {
			known := probe.Dial(t, far.STOMP).Subscribe("/topic/ActiveMQ.Advisory.Consumer." + []string{"Queue", "Topic"}[i] + ".>")
			client := probe.Dial(t, from.STOMP).Subscribe(replies)
			client.Send(service, "question "+strconv.Itoa(i), "reply-to", replies)
			replyTo := server.Expect("question " + strconv.Itoa(i)).Header.Get("reply-to")
			for !endsAlike(known.Next().Header.Get("destination"), replyTo) { // two one-way bridges do not keep order
				continue
			}
			server.Send(replyTo, "answer")
			client.Expect("answer")
		}
	})
}

func TestBridgesBetweenBatons(t *testing.T) {
	t.Parallel()
	t.Run("network.xml", func(t *testing.T) {
		hub := testenv.Baton(t, testenv.Config(t, "single.xml"), nil).WaitMaster()
		spoke := testenv.Baton(t, testenv.Config(t, "network.xml"), testenv.Properties{"remote.port": hub.Properties["openwire.port"]}).WaitMaster()
		flows(t, spoke, hub, "out")
		flows(t, hub, spoke, "back")
	})
	t.Run("one-way", func(t *testing.T) {
		a, b := newNode(t, "a"), newNode(t, "b")
		a.start(to(b.url(), ""))
		flows(t, a.Broker, b.start(to(a.url(), "")).Broker, "out")
	})
	t.Run("chain", func(t *testing.T) {
		a, b, c := newNode(t, "a"), newNode(t, "b").start(), newNode(t, "c")
		a.start(to(b.url(), `duplex="true" networkTTL="2"`))
		flows(t, a.Broker, c.start(to(b.url(), `duplex="true" networkTTL="2"`)).Broker, "out")
	})
}

// advisoryJars let ActiveMQ show advisories to STOMP clients.
const advisoryJars = ":/usr/share/java/xstream.jar:/usr/share/java/jettison.jar"

// One ActiveMQ is bridged with three Batons: it dials the first in duplex, the second dials it in
// duplex, and with the third it has a one-way bridge in each direction.
func TestBridgesWithActiveMQ(t *testing.T) {
	t.Parallel()
	for version, classpath := range map[string]func(testing.TB) string{"5": testenv.DebianActiveMQ, "6": testenv.CurrentActiveMQ} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			hub, pair, java := newNode(t, "single").start(), newNode(t, "pair"), newNode(t, "java")
			pair.start(to(java.url(), ""))
			file := config(t, java.name, []string{to(hub.url(), `name="hub" duplex="true"`), to(pair.url(), `name="pair"`)})
			java.Broker = testenv.ActiveMQ(t, classpath(t)+advisoryJars, file, testenv.Properties{"openwire.port": java.port}).WaitMaster()
			spoke := testenv.Baton(t, testenv.Config(t, "network.xml"), testenv.Properties{"remote.port": java.port}).WaitMaster()
			for name, baton := range map[string]*testenv.Broker{"hub": hub.Broker, "spoke": spoke, "pair": pair.Broker} {
				flows(t, baton, java.Broker, "from-"+name)
				flows(t, java.Broker, baton, "to-"+name)
			}

			// What is published on either side while a bridge is down waits for durable subscribers,
			// also for one that went offline before the bridge first came.
			here := subscribe(t, probe.Dial(t, spoke.STOMP, "client-id", "here"), "/topic/inward", at(java), durable...)
			here.Do(frame.UNSUBSCRIBE, "", "id", "/topic/inward")
			for _, name := range []string{"first", "second"} { // one name, two topics
				subscribe(t, java.dial("client-id", name), "/topic/"+name, at(hub), durable...)
			}
			hub.awaitConsumers("topic://first", 1)
			spoke.Kill()
			send(java.dial(), "/topic/inward", numbers(0, 20)...)
			there := java.dial("client-id", "there").Subscribe("/topic/outward", durable...)
			there.Do(frame.UNSUBSCRIBE, "", "id", "/topic/outward")
			spoke.Start().WaitMaster()
			probe.Dial(t, spoke.STOMP, "client-id", "here").Subscribe("/topic/inward", durable...).Expect(numbers(0, 20)...)
			watch(t, spoke, "/topic/outward").await(1)
			send(probe.Dial(t, spoke.STOMP), "/topic/outward", numbers(0, 20)...)
			there.Subscribe("/topic/outward", durable...).Expect(numbers(0, 20)...)
		})
	}
}

// endsAlike reports whether an advisory's topic is about a temporary destination, as STOMP names it.
func endsAlike(topic, temporary string) bool {
	return strings.HasSuffix(topic, temporary[strings.LastIndex(temporary, "/")+1:])
}
