package network_test

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-stomp/stomp/v3/frame"

	"baton/broker/admin/api"
	"baton/failover/drill/proxy"
	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

var durable = []string{"activemq.subscriptionName", "ledger"}

func isUp(b api.Bridge) bool   { return b.Connected }
func isDown(b api.Bridge) bool { return !b.Connected }

func relay(t *testing.T, port string) *proxy.Proxy {
	p, err := proxy.Listen("127.0.0.1:0", "127.0.0.1:"+port)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func TestIncludedExcludedAndStatic(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, "a"), newNode(t, "b").start()
	a.start(to(b.url(), `duplex="true"`,
		`<dynamicallyIncludedDestinations><queue physicalName="shop.&gt;"/></dynamicallyIncludedDestinations>`,
		`<excludedDestinations><queue physicalName="shop.privé"/></excludedDestinations>`,
		`<staticallyIncludedDestinations><queue physicalName="pushed"/></staticallyIncludedDestinations>`))
	for _, way := range [][2]*node{{a, b}, {b, a}} {
		producer, consumer := way[0].dial(), way[1].dial()
		for _, queue := range []string{"other", "shop.privé", "shop.orders"} {
			send(producer, "/queue/"+queue, queue)
		}
		consumer.Subscribe("/queue/other").Subscribe("/queue/shop.>").Expect("shop.orders")
		consumer.Do(frame.UNSUBSCRIBE, "", "id", "/queue/other")
		consumer.Do(frame.UNSUBSCRIBE, "", "id", "/queue/shop.>")
		consumer.ExpectNone()
		producer.Subscribe("/queue/other,shop.privé")
		expectSet(t, producer, "other", "shop.privé")
		producer.Do(frame.UNSUBSCRIBE, "", "id", "/queue/other,shop.privé")
		testenv.Eventually(t, "the demand to go", func() bool { return way[0].destination("queue://shop.orders").Consumers == 0 })
	}
	send(a.dial(), "/queue/pushed", "with no consumer")
	testenv.Eventually(t, "a static queue to be forwarded", func() bool { return b.destination("queue://pushed").Size == 1 })
}

func (n *node) destination(name string) api.Destination {
	list := get[api.Destination](n.t, n.Admin, "destinations")
	if i := slices.IndexFunc(list, func(d api.Destination) bool { return d.Destination == name }); i >= 0 {
		return list[i]
	}
	return api.Destination{}
}

func (n *node) awaitConsumers(destination string, count int) {
	n.t.Helper()
	testenv.Eventually(n.t, strconv.Itoa(count)+" consumers at "+n.name, func() bool { return n.destination(destination).Consumers == count })
}

func TestStaticBridgeAndSeveralBridgesToOnePeer(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, "a"), newNode(t, "b").start()
	a.start(to(b.url(), `name="static" staticBridge="true"`, `<staticallyIncludedDestinations><queue physicalName="pushed"/></staticallyIncludedDestinations>`),
		to(b.url(), `name="one"`, `<excludedDestinations><queue physicalName="&gt;"/></excludedDestinations>`),
		to(b.url()+","+a.url(), `name="two"`, `<excludedDestinations><queue physicalName="&gt;"/></excludedDestinations>`))
	testenv.Eventually(t, "three bridges, and none to itself", func() bool {
		list := a.bridges()
		return len(list) == 3 && !slices.ContainsFunc(list, isDown)
	})
	consumer := subscribe(t, b.dial().Subscribe("/queue/local").Subscribe("/queue/pushed"), "/topic/news", at(a))
	for _, destination := range []string{"/queue/local", "/queue/pushed", "/topic/news"} {
		send(a.dial(), destination, destination)
	}
	expectSet(t, consumer, "/queue/pushed", "/topic/news")
	if count := a.destination("topic://news").Consumers; count != 1 {
		t.Errorf("%d bridges carry the topic", count)
	}
}

func TestTTLs(t *testing.T) {
	t.Parallel()
	a, b, c := newNode(t, "a"), newNode(t, "b"), newNode(t, "c").start()
	b.start(to(c.url(), `consumerTTL="2"`))
	a.start(to(b.url(), `name="near"`, `<excludedDestinations><queue physicalName="far"/></excludedDestinations>`),
		to(b.url(), `name="far" consumerTTL="2"`, `<dynamicallyIncludedDestinations><queue physicalName="far"/></dynamicallyIncludedDestinations>`))
	consumer := subscribe(t, subscribe(t, c.dial(), "/queue/near", at(b)), "/queue/far", at(a))
	send(a.dial(), "/queue/near", "demand stops at b")
	send(a.dial(), "/queue/far", "the message stops at b")
	b.awaitBridge("with a stranded message", func(s api.Bridge) bool { return s.Stranded["far"] == 1 })
	consumer.ExpectNone()
	a.dial().Subscribe("/queue/near").Expect("demand stops at b")
}

func TestConduitAndPriority(t *testing.T) {
	t.Parallel()
	// One local and two far consumers get these shares of 60 messages.
	for attributes, want := range map[string]struct{ consumers, local int }{
		``: {2, 60},
		`decreaseNetworkConsumerPriority="false"`:                              {2, 30},
		`decreaseNetworkConsumerPriority="false" conduitSubscriptions="false"`: {3, 20},
	} {
		a, b := newNode(t, "a"), newNode(t, "b").start()
		b.dial().Subscribe("/queue/work")
		b.dial().Subscribe("/queue/work")
		local := subscribe(t, a.start(to(b.url(), attributes)).dial(), "/queue/work", nil)
		a.awaitConsumers("queue://work", want.consumers)
		send(a.dial(), "/queue/work", numbers(0, 60)...)
		for range want.local {
			local.Next()
		}
		a.awaitBridge("that has carried the rest", func(s api.Bridge) bool { return s.Forwarded == int64(60-want.local) })
		local.ExpectNone()
	}
}

func TestAQueueSelectorLeavesOtherMessagesBehind(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, "a"), newNode(t, "b").start()
	producer := a.start(to(b.url(), "")).dial()
	producer.Send("/queue/paint", "blue", "colour", "blue")
	producer.Send("/queue/paint", "red", "colour", "red")
	b.dial().Subscribe("/queue/paint", "selector", "colour = 'red'").Expect("red")
	producer.Subscribe("/queue/paint").Expect("blue")
}

func TestDurableSubscriptionsOutlastTheBridge(t *testing.T) {
	t.Parallel()
	for _, dynamicOnly := range []bool{false, true} {
		a, b := newNode(t, "a"), newNode(t, "b").start()
		a.start(to(b.url(), `dynamicOnly="`+strconv.FormatBool(dynamicOnly)+`"`))
		for _, client := range []string{"stays", "leaves"} {
			subscribe(t, b.dial("client-id", client), "/topic/news", at(a), durable...)
		}
		b.Kill()
		send(a.dial(), "/topic/news", numbers(0, 20)...)
		a.Kill()
		b.Start().WaitMaster()
		a.Start().WaitMaster()
		if a.awaitBridge("to be up", isUp); !dynamicOnly {
			a.awaitBridge("to forward for offline subscribers", func(s api.Bridge) bool { return s.Forwarded == 20 })
		}
		// Another's unsubscribing must not end the forwarding for one who is offline.
		b.dial("client-id", "leaves").Do(frame.UNSUBSCRIBE, "", append(durable, "id", "news")...)
		subscribe(t, b.dial(), "/queue/marker", at(a))
		send(a.dial(), "/topic/news", "20")
		if count := a.bridges()[0].Forwarded; dynamicOnly && count > 0 {
			t.Errorf("dynamicOnly has forwarded %d messages with no subscriber seen", count)
		}
		subscriber := b.dial("client-id", "stays").Subscribe("/topic/news", durable...)
		subscriber.Expect(numbers(0, 21)...)
		subscriber.Do(frame.UNSUBSCRIBE, "", "id", "/topic/news")
		subscriber.Do(frame.UNSUBSCRIBE, "", append(durable, "id", "/topic/news")...)
		a.awaitNoDurables()
	}
}

func (n *node) awaitNoDurables() {
	n.t.Helper()
	testenv.Eventually(n.t, "no durable subscription at "+n.name, func() bool { return len(get[struct{}](n.t, n.Admin, "subscriptions")) == 0 })
}

func TestReplayWhenNoConsumers(t *testing.T) {
	t.Parallel()
	const policy = `<destinationPolicy><policyMap><policyEntries><policyEntry queue="replayed"><networkBridgeFilterFactory>
		<conditionalNetworkBridgeFilterFactory replayWhenNoConsumers="true"/></networkBridgeFilterFactory></policyEntry></policyEntries></policyMap></destinationPolicy>`
	a, b := newNode(t, "a"), newNode(t, "b").start(policy)
	a.start(policy, to(b.url(), `duplex="true"`))
	// A consumer draws the messages to its broker, and leaves without them.
	draw := func(n *node, queue string) {
		client := n.dial().Subscribe("/queue/"+queue, "ack", "client-individual")
		client.Expect(numbers(0, 20)...)
		client.Do(frame.UNSUBSCRIBE, "", "id", "/queue/"+queue)
		a.awaitConsumers("queue://"+queue, 0)
		b.awaitConsumers("queue://"+queue, 0)
	}
	send(a.dial(), "/queue/replayed", numbers(0, 20)...)
	for _, n := range []*node{b, a, b} {
		draw(n, "replayed")
	}
	consumer := a.dial().Subscribe("/queue/replayed")
	consumer.Expect(numbers(0, 20)...)

	send(a.dial(), "/queue/stranded", numbers(0, 20)...)
	draw(b, "stranded")
	b.Kill()
	b.Start().WaitMaster()
	a.Kill()
	a.Start().WaitMaster()
	consumer = a.dial().Subscribe("/queue/stranded").Subscribe("/queue/replayed")
	b.awaitBridge("with stranded messages", func(s api.Bridge) bool { return s.Stranded["stranded"] == 20 })
	consumer.ExpectNone()
	if count := b.destination("queue://replayed").Size; count != 0 {
		t.Errorf("%d replayed messages are left", count)
	}
}

func TestMeshNeitherLoopsNorDuplicates(t *testing.T) {
	t.Parallel()
	for shape, neighbours := range map[string][]int{"one-way ring": {1}, "mesh": {1, 2, 3}} {
		t.Run(shape, func(t *testing.T) {
			nodes := []*node{newNode(t, "a"), newNode(t, "b"), newNode(t, "c"), newNode(t, "d")}
			for i, n := range nodes {
				var urls []string
				for _, step := range neighbours {
					urls = append(urls, nodes[(i+step)%len(nodes)].url())
				}
				n.start(to(strings.Join(urls, ","), `networkTTL="3" prefetchSize="2"`))
			}
			var subscribers []*probe.Client
			for _, n := range nodes {
				subscribers = append(subscribers, n.dial("client-id", n.name).Subscribe("/topic/news", durable...), n.dial().Subscribe("/topic/>"))
			}
			worker := nodes[0].dial().Subscribe("/queue/work")
			// Demand has spread once everybody has heard from everybody.
			for _, n := range nodes {
				producer := n.dial()
				for _, s := range subscribers {
					testenv.Eventually(t, "demand", func() bool {
						send(producer, "/topic/news", "from "+n.name)
						return drainFor(s, "from "+n.name)
					})
				}
			}
			for i, n := range nodes {
				producer := n.dial()
				send(producer, "/topic/news", numbers(50*i, 50*i+50)...)
				send(producer, "/queue/work", numbers(50*i, 50*i+50)...)
			}
			for _, s := range append(subscribers, worker) {
				expectNumbersOnce(t, s, 200)
			}
			for i := range nodes {
				subscribers[2*i].Do(frame.UNSUBSCRIBE, "", "id", "/topic/news")
				subscribers[2*i].Do(frame.UNSUBSCRIBE, "", append(durable, "id", "/topic/news")...)
			}
			for _, n := range nodes {
				n.awaitNoDurables()
			}
		})
	}
}

// drainFor reads until a body comes or nothing does.
func drainFor(client *probe.Client, body string) bool {
	for f := client.Poll(probe.Quiet); f != nil; f = client.Poll(probe.Quiet) {
		if string(f.Body) == body {
			return true
		}
	}
	return false
}

// expectNumbersOnce ignores the messages that are no numbers.
func expectNumbersOnce(t *testing.T, client *probe.Client, count int) {
	t.Helper()
	seen := map[int]bool{}
	for f := client.Next(); f != nil; {
		if n, err := strconv.Atoi(string(f.Body)); err == nil {
			if seen[n] {
				t.Fatalf("%d came twice from %s", n, f.Header.Get("destination"))
			}
			seen[n] = true
		}
		if len(seen) < count {
			f = client.Next()
		} else {
			f = client.Poll(probe.Quiet / 5)
		}
	}
}

const logins = `<plugins><simpleAuthenticationPlugin><users>
	<authenticationUser username="admin" password="admin" groups="admins"/><authenticationUser username="NAME" password="pa\ß = 😀" groups="bridges"/>
	</users></simpleAuthenticationPlugin><authorizationPlugin><map><authorizationMap><authorizationEntries>
	<authorizationEntry queue="&gt;" read="admins,bridges" write="admins" admin="admins,bridges"/>
	<authorizationEntry queue="open" write="bridges"/>
	<authorizationEntry topic="&gt;" read="admins,bridges" write="admins,bridges" admin="admins,bridges"/>
	</authorizationEntries></authorizationMap></map></authorizationPlugin></plugins>`

func TestCredentialsAndRefusals(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, "a"), newNode(t, "b").start(strings.ReplaceAll(logins, "NAME", "there"))
	const own = `userName="here" password="pa\ß = 😀" remoteUserName="there" `
	a.start(strings.ReplaceAll(logins, "NAME", "here"), to(b.url(), own+`name="right" duplex="true" remotePassword="pa\ß = 😀"`),
		to(b.url(), own+`name="wrong" remotePassword="guess"`), to(b.url(), own+`name="wrong-duplex" duplex="true" remotePassword="guess"`))
	for _, name := range []string{"wrong", "wrong-duplex"} {
		a.awaitBridge("that is refused", func(s api.Bridge) bool {
			return s.Name == name && !s.Connected && strings.Contains(s.Error, "refused the bridge")
		})
	}
	here, there := a.dial("login", "admin", "passcode", "admin"), b.dial("login", "admin", "passcode", "admin")
	send(here, "/queue/closed", numbers(0, 20)...)
	there.Subscribe("/queue/closed")
	a.awaitBridge("that may not write", func(s api.Bridge) bool { return s.Connected && strings.Contains(s.Error, "not authorized to write") })
	send(here, "/queue/open", "passes")
	there.Subscribe("/queue/open").Expect("passes")
	there.Do(frame.UNSUBSCRIBE, "", "id", "/queue/closed")
	a.awaitConsumers("queue://closed", 0)
	if last := here.Subscribe("/queue/closed").Expect(numbers(0, 20)...); last.Header.Get("redelivered") == "true" {
		t.Error("a refused message counts as delivered")
	}
	if log := a.Log() + b.Log(); strings.Contains(log, "guess") || strings.Contains(log, "😀") {
		t.Error("a password is in the log")
	}
}

func TestAMessageThatIsTooLargeHoldsNoOtherUp(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, "a"), newNode(t, "b")
	b.startWith(config(t, "b", nil, "${openwire.port}", "${openwire.port}?wireFormat.maxFrameSize=20000"))
	producer, large := a.start(to(b.url(), "")).dial(), strings.Repeat("x", 20_000)
	consumer := subscribe(t, b.dial("client-id", "c").Subscribe("/queue/work"), "/topic/news", at(a), durable...)
	send(producer, "/queue/work", large, "small")
	send(producer, "/topic/news", large, "small")
	consumer.Expect("small", "small")
	a.awaitBridge("with a stranded message", func(s api.Bridge) bool { return s.Stranded["work"] == 1 })
	producer.Subscribe("/queue/ActiveMQ.DLQ").Expect(large)
}

func TestABridgeOutlastsEveryStageOfFailure(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, "a"), newNode(t, "b")
	a.start(to(b.url()+"?wireFormat.maxInactivityDuration=1000", ""))
	a.awaitBridge("that is refused", func(s api.Bridge) bool { return strings.Contains(s.Error, "connection refused") })
	stranger, err := net.Listen("tcp", "127.0.0.1:"+b.port)
	if err != nil {
		t.Fatal(err)
	}
	for _, greeting := range []string{"HTTP/1.1 400 Bad Request\r\n\r\n", "\x00\x00\x00\x09\x01", ""} {
		conn, err := stranger.Accept()
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if _, err := conn.Write([]byte(greeting)); err != nil {
			t.Fatal(err)
		}
	}
	stranger.Close()
	send(a.dial(), "/queue/work", "at last")
	b.start().dial().Subscribe("/queue/work").Expect("at last")
}

// The far broker stores all that comes, but its answers are lost. One producer's messages are spread
// far more widely than the audit's window.
func TestAResendAfterAFailoverIsRecognised(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, "a"), newNode(t, "b").start()
	link := relay(t, b.port)
	a.start(to("tcp://"+link.Address(), `staticBridge="true"`, `<staticallyIncludedDestinations><queue physicalName="work"/></staticallyIncludedDestinations>`))
	a.awaitBridge("to be up", isUp)
	link.Cut()
	producer := a.dial()
	for _, body := range numbers(0, 8) {
		send(producer, "/queue/work", body)
		for range 300 {
			producer.Send("/topic/elsewhere", "", "persistent", "false")
		}
	}
	a.Freeze()
	link.Heal()
	testenv.Eventually(t, "the first messages", func() bool { return b.destination("queue://work").Size > 0 })
	a.Kill()
	b.Kill()
	b.Start().WaitMaster()
	a.Start().WaitMaster()
	a.awaitBridge("to have sent all", func(s api.Bridge) bool { return s.Forwarded == 8 })
	consumer := b.dial().Subscribe("/queue/work")
	consumer.Expect(numbers(0, 8)...)
	consumer.ExpectNone()
}
