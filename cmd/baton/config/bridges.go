package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"

	"baton/broker/network"
	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/table"
)

// bridgeSettings is all that a networkConnector can say.
type bridgeSettings struct {
	network.Options
	uri            string
	tls            tlsOptions
	verifyHostName bool
}

func (r *reader) networkConnector(t *table.Table) {
	s := &bridgeSettings{Options: network.DefaultOptions(), verifyHostName: true}
	ttl, start := 1, true
	t.Text("name", &s.Name, "Tells it from other bridges to the same broker.")
	t.URI("uri", &s.uri, s.describeOptions, "`static:(tcp://a:61616,tcp://b:61616)` bridges to each broker, and `masterslave:(...)` to whichever is master. It may have [options](#networkconnector-uri-options).")
	t.Bool("autoStart", &start, "`false` leaves it out.")
	t.Text("userName", &s.User, "The login at both ends.")
	t.Text("password", &s.Password, "Its password.").Secret()
	t.Text("remoteUserName", &s.RemoteUser, "The login at the far end, if it is another.")
	t.Text("remotePassword", &s.RemotePassword, "Its password.").Secret()
	t.Bool("duplex", &s.Duplex, "Carries messages both ways.")
	t.Int("networkTTL", &ttl, -1, "Sets both of the next two.")
	t.Int("messageTTL", &s.MessageTTL, -1, "How many bridges a message may cross; -1 is any number.")
	t.Int("consumerTTL", &s.ConsumerTTL, -1, "How many bridges a subscription may cross; -1 is any number.")
	t.Int("prefetchSize", &s.Prefetch, 1, "The messages under way for each subscription.")
	t.Bool("conduitSubscriptions", &s.Conduit, "Stands for all far consumers of a destination with one subscription.")
	t.Bool("conduitNetworkQueueSubscriptions", &s.ConduitQueues, "Does so for consumers that are bridges.")
	t.Bool("dynamicOnly", &s.DynamicOnly, "Forwards for a durable subscription only once its subscriber has been seen.")
	t.Bool("decreaseNetworkConsumerPriority", &s.DecreasePriority, "Prefers local consumers, as ActiveMQ does by default from 5.18.")
	t.Range("consumerPriorityBase", &s.PriorityBase, -128, 127, "The priority of a far consumer, less one for each bridge.")
	t.Bool("suppressDuplicateQueueSubscriptions", &s.SuppressDuplicateQueues, "Leaves out a far subscription that another bridge has brought.")
	t.Bool("suppressDuplicateTopicSubscriptions", &s.SuppressDuplicateTopics, "Likewise for topics.")
	t.Bool("bridgeTempDestinations", &s.BridgeTemporary, "Carries replies to temporary destinations.")
	t.Bool("staticBridge", &s.StaticOnly, "Forwards only `staticallyIncludedDestinations`.")
	t.Children("dynamicallyIncludedDestinations", destinationElements(&s.Included)...)
	t.Children("staticallyIncludedDestinations", destinationElements(&s.Static)...)
	t.Children("excludedDestinations", destinationElements(&s.Excluded)...)
	t.Ignore("alwaysSyncSend checkDuplicateMessagesOnDuplex", "a persistent message always waits for the far broker's receipt, and is recognised if it is sent again")
	t.Ignore("dispatchAsync advisoryPrefetchSize advisoryAckPercentage useCompression gcDestinationViews gcSweepTime", "it concerns only the workings of ActiveMQ's bridge")
	t.Only(report.Warning, "advisoryForFailedForward", "false", "Baton does not send this advisory")
	t.Only(report.Warning, "syncDurableSubs", "false", "a durable subscription that is removed while the bridge is down stays at this end")
	t.Only(report.Error, "useVirtualDestSubs", "false", "virtual destinations make no demand on a bridge; list them in staticallyIncludedDestinations")
	t.Refuse("destinationFilter", "list the destinations in dynamicallyIncludedDestinations")
	t.Refuse("sslContext", "a bridge uses the <sslContext> of <broker>; move it there")
	t.Refuse("connectionFilter bridgeFactory discoveryAgent", needsJava)
	t.Then(func() {
		if !t.Given("messageTTL") {
			s.MessageTTL = ttl
		}
		if !t.Given("consumerTTL") {
			s.ConsumerTTL = ttl
		}
		if start && t.Require("uri") && t.Sound() && t.Check(r.findPeers(t, s)) {
			r.config.Bridges = append(r.config.Bridges, s.Options)
		}
	})
}

func (s *bridgeSettings) describeOptions(t *table.Table) {
	backOff := true
	t.Millis("initialReconnectDelay", &s.InitialDelay, "The wait before trying again.")
	t.Bool("useExponentialBackOff", &backOff, "Makes each wait longer than the last.")
	t.Float("backOffMultiplier", &s.Multiplier, "By this factor.")
	t.Millis("maxReconnectDelay", &s.MaxDelay, "The longest wait.")
	t.Bool("verifyHostName socket.verifyHostName", &s.verifyHostName, "`false` accepts a trusted certificate that names another host.")
	s.tls.describe(t)
	describeFormat(t, &s.Format)
	t.Ignore("maxReconnectAttempts startupMaxReconnectAttempts minConnectTime randomize timeout priorityBackup updateURIsSupported",
		"a bridge tries a group's addresses in order, for ever")
	t.Refuse("duplex networkTTL messageTTL consumerTTL userName password dynamicOnly conduitSubscriptions prefetchSize",
		"write it as an attribute of <networkConnector>")
	t.Then(func() {
		if !backOff {
			s.Multiplier = 1
		}
	})
}

func (r *reader) findPeers(t *table.Table, s *bridgeSettings) error {
	scheme, members := splitComposite(s.uri)
	switch scheme {
	case "static":
	case "masterslave":
		members = []string{"failover:(" + strings.Join(members, ",") + ")"}
	case "multicast", "zeroconf", "rendezvous":
		return errors.New(noMulticast) //nolint:staticcheck // it starts with a name
	default:
		return fmt.Errorf("the discovery agent %.20q needs Java code; list the brokers in static:(...) or masterslave:(...)", scheme)
	}
	for _, member := range members {
		uris := []string{member}
		if scheme, inner := splitComposite(member); scheme == "failover" {
			uris = inner
		}
		var peer network.Peer
		for _, uri := range uris {
			address, err := r.peerAddress(t, s, uri)
			if err != nil {
				return err
			}
			peer = append(peer, address)
		}
		if len(peer) > 0 {
			s.Peers = append(s.Peers, peer)
		}
	}
	if len(s.Peers) == 0 {
		return errors.New("the URI lists no broker; write static:(tcp://host:61616)")
	}
	return nil
}

// splitComposite takes apart scheme:(a,b), scheme://(a,b) or scheme:a.
func splitComposite(uri string) (scheme string, members []string) {
	scheme, list, _ := strings.Cut(uri, ":")
	list = strings.TrimPrefix(strings.TrimSpace(list), "//")
	if strings.HasPrefix(list, "(") {
		list = strings.TrimSuffix(list[1:], ")")
	}
	depth, start := 0, 0
	for i, c := range list + "," {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && (depth == 0 || i == len(list)):
			if member := strings.TrimSpace(list[start:i]); member != "" {
				members = append(members, member)
			}
			start = i + 1
		}
	}
	return strings.ToLower(strings.TrimSpace(scheme)), members
}

func (r *reader) peerAddress(t *table.Table, s *bridgeSettings, uri string) (network.Address, error) {
	protocol, secure, hostPort, err := splitURI(uri)
	address := network.Address{HostPort: hostPort}
	switch {
	case err != nil:
	case protocol != "tcp" && protocol != "auto":
		err = fmt.Errorf("a bridge cannot use %s; name the far broker's OpenWire listener, with tcp:// or ssl://", protocol)
	case secure:
		k := r.brokerKeys(t)
		address.TLS = k.tlsConfig()
		address.TLS.ServerName, _, _ = net.SplitHostPort(hostPort)
		if !s.verifyHostName {
			// This turns off all of Go's checks, so the function makes the others again.
			address.TLS.InsecureSkipVerify, address.TLS.VerifyConnection = true, k.verifyAnyHost
		}
		err = s.tls.restrict(t, address.TLS)
	}
	return address, err
}

func (k *keys) verifyAnyHost(state tls.ConnectionState) (err error) {
	options := x509.VerifyOptions{Roots: k.trusted, Intermediates: x509.NewCertPool()}
	for _, issuer := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(issuer)
	}
	if state.VerifiedChains, err = state.PeerCertificates[0].Verify(options); err != nil {
		return err
	}
	return k.checkRevocation(state)
}
