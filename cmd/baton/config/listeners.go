package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"baton/broker/connector"
	"baton/broker/connector/openwire"
	"baton/broker/connector/stomp"
	"baton/broker/network"
	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/table"
	wire "baton/protocol/openwire"
)

// Listener is a transportConnector. It has the options of each protocol that it speaks.
type Listener struct {
	connector.Options
	OpenWire *openwire.Options
	STOMP    *stomp.Options
	Updates  network.ClientUpdates
}

// listenerSettings is all that a transportConnector can say, before its scheme picks among it.
type listenerSettings struct {
	Listener
	uri       string
	openWire  openwire.Options
	stomp     stomp.Options
	tls       tlsOptions
	protocols []string
	start     bool
}

// namedListeners are for Amazon MQ's form, which has names and no URIs.
var namedListeners = map[string]string{
	"openwire": "tcp://127.0.0.1:61616", "stomp": "stomp://127.0.0.1:61613", "ws": "ws://127.0.0.1:61614",
	"amqp": "amqp://127.0.0.1:5672", "mqtt": "mqtt://127.0.0.1:1883",
}

func (r *reader) transportConnector(t *table.Table) {
	s := &listenerSettings{openWire: openwire.DefaultOptions(), stomp: stomp.DefaultOptions(), start: true}
	s.LoginTimeout = connector.DefaultLoginTimeout
	t.Text("name", &s.Name, "Its name in logs and the console; the URI unless set.")
	t.URI("uri", &s.uri, s.describeOptions, "The scheme, address and [options](#transportconnector-uri-options).")
	t.Bool("autoStart", &s.start, "`false` leaves it closed.")
	t.Int("maximumConsumersAllowedPerConnection", &s.openWire.MaxConsumers, 0, "For OpenWire; 0 is any number.")
	t.Int("maximumProducersAllowedPerConnection", &s.openWire.MaxProducers, 0, "For OpenWire; 0 is any number.")
	t.Bool("updateClusterClients", &s.Updates.OnAdd, "Tells Java failover clients of brokers that join the network.")
	t.Bool("updateClusterClientsOnRemove", &s.Updates.OnRemove, "And of those that leave.")
	t.Bool("rebalanceClusterClients", &s.Updates.Rebalance, "Asks them to spread over the brokers.")
	t.List("updateClusterFilter", &s.Updates.Filter, "Regular expressions for the names of the brokers to tell of.")
	t.Refuse("discoveryUri discoveryAgent", noMulticast)
	t.Refuse("messageAuthorizationPolicy", needsJava)
	t.Only(report.Warning, "allowLinkStealing", "false", noLinkStealing)
	t.Miss("publishedAddressPolicy", "other brokers are told the address in the URI")
	t.Ignore("auditNetworkProducers", ownAudit)
	t.Ignore("enableStatusMonitor disableAsyncDispatch taskRunnerFactory displayStackTrace warnOnRemoteClose", javaOnly)
	t.Then(func() {
		checkPatterns(t, s.Updates.Filter)
		if uri := namedListeners[strings.ToLower(s.Name)]; !t.Given("uri") && uri != "" {
			s.uri = uri
			t.Reportf(report.Warning, "the listener %s has no uri, so it gets %s, which only this host can reach", s.Name, uri)
		} else if !t.Require("uri") {
			return
		}
		if t.Sound() && s.start {
			r.addListener(t, s)
		}
	})
}

const noLinkStealing = "a client id that is in use is refused until its connection has ended"

func (s *listenerSettings) describeOptions(t *table.Table) {
	t.Int("maximumConnections", &s.MaxConnections, 0, "How many may be open; 0 is as many as the [process allows](guarantees.md#limits).")
	t.Millis("connectAttemptTimeout protocolDetectionTimeOut", &s.LoginTimeout, "The time from connecting to logging in.")
	t.Bool("needClientAuth", &s.tls.needClient, "Refuses a client that has no trusted certificate.").Vital()
	t.Bool("wantClientAuth", &s.tls.wantClient, "Asks for a certificate, and lets in a client that has none.").Vital()
	s.tls.describe(t)
	t.List("auto.protocols", &s.protocols, "What an `auto` listener speaks: `default` (OpenWire), `stomp` or both.").Vital()
	t.List("allowedOrigins", &s.AllowedOrigins, "Other web sites whose pages may open a WebSocket. Baton only.")
	t.Bool("persistentByDefault", &s.stomp.PersistentByDefault, "Whether a STOMP message with no `persistent` header is persistent. Baton only.")
	table.Value(t, "defaultHeartBeat", "ms,ms", &s.stomp.DefaultHeartBeat, stomp.ParseHeartBeat, func(h stomp.HeartBeat) string {
		return fmt.Sprintf("%d,%d", h.Send.Milliseconds(), h.Receive.Milliseconds())
	}, "The `heart-beat` of a STOMP client that sends none.")
	t.Float("hbGracePeriodMultiplier", &s.stomp.GraceMultiplier, "Stretches the time that a STOMP client has for each heart-beat.")
	t.Int("wireFormat.maxDataLength wireFormat.stomp.maxDataLength maxDataLength", &s.stomp.MaxDataLength, 1, "The largest STOMP body, in bytes.")
	describeFormat(t, &s.openWire.Format)
	t.Only(report.Error, "verifyHostName", "false", "a client's certificate is not compared with its address; use <jaasCertificateAuthenticationPlugin>")
	t.Only(report.Warning, "allowLinkStealing", "false", noLinkStealing)
	t.Miss("jetty.*", "Baton has no Jetty; its WebSocket listeners take the options above")
	t.Ignore("websocket.* subscriptionStrategy transformer defaultKeepAlive wireFormat.amqp.* wireFormat.mqtt.* wireFormat.maxAmqpFrameSize "+
		"wireFormat.allowNonSaslConnections", "it is for Jetty, AMQP or MQTT")
	t.Then(func() {
		if t.Given("wireFormat.maxFrameSize") {
			s.stomp.MaxFrameSize = int(min(s.openWire.Format.MaxFrameSize, math.MaxInt32))
		}
	})
}

// describeFormat adds the options that a listener and a bridge have in common.
func describeFormat(t *table.Table, f *wire.Format) {
	version, cache, bounded, monitor := int(f.Version), true, true, true
	t.Size("wireFormat.maxFrameSize wireFormat.default.maxFrameSize wireFormat.stomp.maxFrameSize", &f.MaxFrameSize, "The largest frame.")
	t.Bool("wireFormat.maxFrameSizeEnabled", &bounded, "`false` lifts that limit.")
	t.Millis("wireFormat.maxInactivityDuration", &f.MaxInactivity, "How long an OpenWire peer may be silent; 0 is for ever.")
	t.Millis("wireFormat.maxInactivityDurationInitalDelay wireFormat.maxInactivityDurationInitialDelay", &f.InitialDelay, "Extra time at the start.")
	t.Bool("useInactivityMonitor", &monitor, "`false` lets it be silent for ever.")
	t.Range("wireFormat.version", &version, 6, wire.MaxVersion, "The highest OpenWire version to offer.")
	t.Bool("wireFormat.tightEncodingEnabled", &f.Tight, "Offers OpenWire's tight encoding.")
	t.Bool("wireFormat.stackTraceEnabled", &f.StackTraces, "Offers stack traces in exceptions.")
	t.Bool("wireFormat.cacheEnabled", &cache, "Offers OpenWire's cache of ids and destinations.")
	t.Range("wireFormat.cacheSize", &f.CacheSize, 2, 16383, "Its size.")
	t.Ignore("closeAsync daemon threadName trace jmxPort dynamicManagement logWriterName startLogging useQueueForAccept "+
		"maxConnectionThreadPoolSize wireFormat.includePlatformDetails", javaOnly)
	t.Ignore("useKeepAlive keepAliveResponseRequired readCheckTime writeCheckTime initialDelayTime", "keep-alives follow wireFormat.maxInactivityDuration")
	t.Ignore("keepAlive tcpNoDelay wireFormat.tcpNoDelayEnabled soTimeout soWriteTimeout soLinger connectionTimeout backlog reuseAddress "+
		"socketBufferSize ioBufferSize receiveBufferSize sendBufferSize diffServ typeOfService useLocalHost socket.*", "Baton tunes its sockets by itself")
	t.Then(func() {
		f.Version = int32(version)
		if !cache {
			f.CacheSize = 0
		}
		if !bounded {
			f.MaxFrameSize = 0
		}
		if !monitor {
			f.MaxInactivity = 0
		}
	})
}

// splitURI returns a URI's scheme without "nio", which changes only Java's threading, and its address.
func splitURI(uri string) (protocol string, secure bool, address string, err error) {
	parsed, err := url.Parse(strings.TrimSpace(uri))
	if err != nil || parsed.Scheme == "" {
		return "", false, "", errors.New("expected a URI such as tcp://127.0.0.1:61616")
	}
	parts := strings.Split(parsed.Scheme, "+")
	protocol, secure = parts[0], slices.Contains(parts, "ssl") || parts[0] == "wss"
	if slices.ContainsFunc(parts[1:], func(part string) bool { return part != "ssl" && part != "nio" }) {
		protocol = parsed.Scheme
	} else if protocol == "ssl" || protocol == "nio" {
		protocol = "tcp"
	}
	if _, err := strconv.ParseUint(parsed.Port(), 10, 16); err != nil {
		return protocol, secure, "", errors.New("the URI needs a port from 0 to 65535, as in tcp://127.0.0.1:61616")
	}
	return protocol, secure, net.JoinHostPort(parsed.Hostname(), parsed.Port()), nil
}

func (r *reader) addListener(t *table.Table, s *listenerSettings) {
	protocol, secure, address, err := splitURI(s.uri)
	if protocol == "" && !t.Check(err) || !s.chooseProtocols(t, protocol) || !t.Check(err) {
		return
	}
	scheme, _, _ := strings.Cut(strings.ToLower(s.uri), ":")
	s.openWire.URL, s.openWire.Log = scheme+"://"+address, r.log
	s.Name, s.Address = cmp.Or(s.Name, s.openWire.URL), address
	s.LoginRequired = r.config.NeedsPassword()
	if secure {
		s.TLS = r.serverTLS(t, s.tls)
	} else {
		r.checkPlain(t, s.tls)
	}
	if s.OpenWire == nil && s.openWire.MaxConsumers+s.openWire.MaxProducers > 0 {
		t.Reportf(report.Warning, "the limits on a connection's consumers and producers have no effect on STOMP clients")
	}
	if !s.WebSocket && len(s.AllowedOrigins) > 0 {
		t.Reportf(report.Warning, "allowedOrigins has no effect: it is for ws and wss")
	}
	for _, other := range r.config.Listeners {
		if collide(other.Address, address) {
			t.Errorf("the listener %s has the address %s already; give this one another port", other.Name, other.Address)
		}
	}
	r.config.Listeners = append(r.config.Listeners, s.Listener)
	r.config.Broker.URLs = append(r.config.Broker.URLs, s.openWire.URL)
}

// collide reports whether two listeners cannot both be open.
func collide(a, b string) bool {
	hostA, portA, _ := net.SplitHostPort(a)
	hostB, portB, _ := net.SplitHostPort(b)
	everywhere := func(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }
	return portA == portB && portA != "0" && (hostA == hostB || everywhere(hostA) || everywhere(hostB))
}

// chooseProtocols reports whether the listener has one that Baton speaks.
func (s *listenerSettings) chooseProtocols(t *table.Table, protocol string) bool {
	switch protocol {
	case "tcp":
		s.OpenWire = &s.openWire
	case "stomp":
		s.STOMP = &s.stomp
	case "ws", "wss":
		s.STOMP, s.WebSocket = &s.stomp, true
	case "auto":
		if len(s.protocols) == 0 {
			s.protocols = []string{"default", "stomp"}
		}
		for _, name := range s.protocols {
			if name = strings.ToLower(name); name == "default" || name == "openwire" {
				name = "tcp"
			}
			if name != "auto" {
				s.chooseProtocols(t, name)
			}
		}
	case "amqp", "mqtt", "http", "https", "udp":
		t.Reportf(report.Warning, "Baton does not speak %s, so it will not listen for it; clients need OpenWire or STOMP", strings.ToUpper(protocol))
	case "vm":
		t.Reportf(report.Notice, "a vm: listener has no effect: it is for Java code inside the broker's process")
	case "multicast":
		t.Errorf("%s", noMulticast)
	default:
		t.Errorf("the scheme %s is not known; use tcp, ssl, stomp, stomp+ssl, ws, wss, auto or auto+ssl", protocol)
	}
	return s.OpenWire != nil || s.STOMP != nil
}
