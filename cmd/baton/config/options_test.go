package config

import (
	"testing"
	"time"

	"baton/broker"
	"baton/broker/connector/stomp"
	"baton/broker/network"
	"baton/lock/jdbc/postgres"
	"baton/persistence/kahadb"
	"baton/protocol/message"
)

// These tests cover the settings whose effect test/config does not watch on a running broker.

func TestMemoryIsAShareOfTheMachine(t *testing.T) {
	config := load(t, inBroker("", `<systemUsage><systemUsage sendFailIfNoSpaceAfterTimeout="3000">
		<memoryUsage><memoryUsage percentOfJvmHeap="70"/></memoryUsage>
		<storeUsage><storeUsage percentLimit="10" total="10000 kb"/></storeUsage><tempUsage limit="2 m"/></systemUsage></systemUsage>`), nil)
	equal(t, config.Broker.Limits, broker.Limits{
		Memory: machineMemory() / 4 * 70 / 100, Store: 1000 << 10, Temp: 2 << 20, FailIfNoSpace: true, FailAfter: 3 * time.Second,
		Destinations: machineMemory() / 8, Clients: machineMemory() / 8,
	})
}

func TestPolicy(t *testing.T) {
	want := broker.DefaultPolicy()
	want.Destination, want.FlowControl, want.InactiveTimeout = message.NewQueue(">"), false, 5*time.Second
	want.BrowserPrefetch, want.DurablePrefetch, want.TimeBeforeDispatch = 2, 3, 4*time.Millisecond
	want.DeadLetter.Shared, want.ReplayWhenNoConsumers = message.NewTopic("dead"), true
	want.Recovery = broker.RecoveryPolicy{Age: time.Minute}
	config := load(t, inPolicy(`producerFlowControl="false" inactiveTimoutBeforeGC="5000" queueBrowserPrefetch="2"
		durableTopicPrefetch="3" timeBeforeDispatchStarts="4" maxDestinations="-1"`, `
		<deadLetterStrategy><sharedDeadLetterStrategy deadLetterQueue="topic://dead"/></deadLetterStrategy>
		<subscriptionRecoveryPolicy><timedSubscriptionRecoveryPolicy/></subscriptionRecoveryPolicy>
		<networkBridgeFilterFactory><conditionalNetworkBridgeFilterFactory replayWhenNoConsumers="true"/></networkBridgeFilterFactory>`), nil)
	equal(t, config.Broker.Policies, []broker.Policy{want})
}

func TestJournal(t *testing.T) {
	got := *load(t, inStore(`<kahaDB directory="file:///a" indexDirectory="file:/b" journalMaxFileLength="1g" journalDiskSyncStrategy="PERIODIC"
		journalDiskSyncInterval="7" checkpointInterval="8" cleanupInterval="9" indexCacheSize="10"/>`), nil).Store.KahaDB
	equal(t, got, kahadb.Options{
		Directory: "/a", IndexDirectory: "/b", MaxFileLength: 1 << 30, Sync: kahadb.SyncPeriodic, SyncInterval: 7 * time.Millisecond,
		CheckpointInterval: 8 * time.Millisecond, CleanupInterval: 9 * time.Millisecond, IndexCacheSize: 10, Logger: got.Logger,
	})
}

func TestDataSources(t *testing.T) {
	const url = "jdbc:postgresql://db:5432/amq"
	for class, properties := range map[string]string{
		"org.apache.commons.dbcp2.BasicDataSource": `p:url="` + url + `" p:username="u" p:password="p" p:maxTotal="9"`,
		"org.apache.commons.dbcp.BasicDataSource":  `p:url="` + url + `" p:username="u" p:password="p" p:driverClassName="org.postgresql.Driver"`,
		"com.zaxxer.hikari.HikariDataSource":       `p:JdbcUrl="` + url + `" p:username="u" p:password="p" p:maximumPoolSize="9"`,
		"com.jolbox.bonecp.BoneCPDataSource":       `p:jdbcUrl="` + url + `" p:username="u" p:password="p" p:driverClass="org.postgresql.Driver"`,
		"org.postgresql.ds.PGPoolingDataSource":    `p:serverName="db" p:portNumber="0" p:databaseName="amq" p:user="u" p:password="p"`,
	} {
		store := load(t, inBeans(inStore(`<jdbcPersistenceAdapter dataSource="#db" createTablesOnStartup="false" useDatabaseLock="false" lockKeepAlivePeriod="5000">
			<statements><statements tablePrefix="amq_" stringIdDataType="VARCHAR(128)"/></statements>
			<locker><lease-database-locker lockAcquireSleepInterval="10000" leaseHolderId="a"/></locker></jdbcPersistenceAdapter>`),
			`<bean id="db" destroy-method="close" class="`+class+`" `+properties+`/>`), nil).Store.JDBC
		equal(t, store.DataSource, postgres.DataSource{URL: url, User: "u", Password: "p", Properties: map[string]string{}})
		equal(t, store.TablePrefix, "amq_")
		equal(t, store.CreateTables, false)
	}
}

func TestListenerSchemes(t *testing.T) {
	type speaks struct{ openWire, stomp, webSocket bool }
	for uri, want := range map[string]speaks{
		"tcp://[::1]:1": {openWire: true}, "NIO://[::1]:1": {openWire: true}, "stomp+nio://[::1]:1": {stomp: true},
		"ws://[::1]:1/": {stomp: true, webSocket: true}, "auto+nio://[::1]:1": {openWire: true, stomp: true},
		"auto://[::1]:1?auto.protocols=stomp,amqp": {stomp: true},
	} {
		l := load(t, withListener(uri), nil).Listeners[0]
		equal(t, speaks{l.OpenWire != nil, l.STOMP != nil, l.WebSocket}, want)
		equal(t, l.Address, "[::1]:1")
	}
}

func TestListenerOptions(t *testing.T) {
	l := load(t, `<broker><transportConnectors><transportConnector updateClusterClients="true" rebalanceClusterClients="true"
		uri="auto://127.0.0.1:0?wireformat.maxFrameSize=4096&amp;transport.hbGracePeriodMultiplier=1.5&amp;transport.defaultHeartBeat=500,600&amp;wireFormat.maxInactivityDuration=0"/>
		</transportConnectors></broker>`, nil).Listeners[0]
	want := stomp.DefaultOptions()
	want.MaxFrameSize, want.GraceMultiplier = 4096, 1.5
	want.DefaultHeartBeat = stomp.HeartBeat{Send: 500 * time.Millisecond, Receive: 600 * time.Millisecond}
	equal(t, *l.STOMP, want)
	equal(t, l.OpenWire.Format.MaxFrameSize, 4096)
	equal(t, l.OpenWire.Format.MaxInactivity, 0)
	equal(t, l.Updates, network.ClientUpdates{OnAdd: true, Rebalance: true})
}

func TestBridgeURIs(t *testing.T) {
	a, b, c := network.Address{HostPort: "a:1"}, network.Address{HostPort: "b:2"}, network.Address{HostPort: "c:3"}
	for uri, want := range map[string][]network.Peer{
		"static:(tcp://a:1, nio://b:2)":         {{a}, {b}},
		"static://(tcp://a:1)":                  {{a}},
		"static:tcp://a:1":                      {{a}},
		"masterslave:(tcp://a:1,tcp://b:2)":     {{a, b}},
		"static:failover:(tcp://a:1,tcp://b:2)": {{a, b}},
		"static:(failover:(tcp://a:1?keepAlive=true,tcp://b:2)?maxReconnectAttempts=0,tcp://c:3)?maxReconnectDelay=5": {{a, b}, {c}},
	} {
		equal(t, load(t, withBridge(`uri="`+uri+`"`, ""), nil).Bridges[0].Peers, want)
	}
}

func TestBridge(t *testing.T) {
	want := network.DefaultOptions()
	want.Name, want.Peers, want.User, want.Password = "queues", []network.Peer{{{HostPort: "a:1"}}}, "u", "p"
	want.Duplex, want.DynamicOnly, want.Conduit, want.DecreasePriority = true, true, false, false
	want.MessageTTL, want.ConsumerTTL, want.Prefetch, want.Multiplier = -1, 3, 5, 1
	want.Format.Tight, want.Format.MaxInactivity = false, 0
	want.Excluded, want.Included = []message.Destination{message.NewTopic(">")}, []message.Destination{message.NewQueue("a.>")}
	want.Static = []message.Destination{message.NewQueue("b")}
	config := load(t, withBridge(`name="queues" userName="u" password="p" duplex="true" dynamicOnly="true" conduitSubscriptions="false"
		decreaseNetworkConsumerPriority="false" messageTTL="-1" networkTTL="3" prefetchSize="5"
		uri="static:(tcp://a:1?wireFormat.maxInactivityDuration=0&amp;wireFormat.tightEncodingEnabled=false)?useExponentialBackOff=false"`, `
		<excludedDestinations><topic physicalName=">"/></excludedDestinations>
		<dynamicallyIncludedDestinations><queue physicalName="a.>"/></dynamicallyIncludedDestinations>
		<staticallyIncludedDestinations><queue physicalName="b"/></staticallyIncludedDestinations>`), nil)
	equal(t, config.Bridges, []network.Options{want})
}

func TestOnlySomeChangesNeedARestart(t *testing.T) {
	before := load(t, inBroker("", ""), nil)
	equal(t, before.NeedsRestartFor(load(t, inPolicy(`queuePrefetch="1"`, ""), nil)), false)
	equal(t, before.NeedsRestartFor(load(t, inPlugins(`<simpleAuthenticationPlugin/>`), nil)), false)
	equal(t, before.NeedsRestartFor(load(t, inPlugins(`<statisticsBrokerPlugin/>`), nil)), true)
	bridged := func(password string) *Config {
		return load(t, withBridge(`uri="static:(tcp://a:1)" password="`+password+`"`, ""), nil)
	}
	equal(t, bridged("old").NeedsRestartFor(bridged("new")), true)
	equal(t, before.NeedsRestartFor(load(t, withListener("tcp://127.0.0.1:1"), nil)), true)
}

func TestHikarisSettingsMayHaveABeanOfTheirOwn(t *testing.T) {
	store := load(t, inBeans(inStore(`<jdbcPersistenceAdapter dataSource="#db"/>`),
		`<bean id="db" class="com.zaxxer.hikari.HikariDataSource"><constructor-arg ref="settings"/></bean>`,
		`<bean id="settings" class="com.zaxxer.hikari.HikariConfig" p:jdbcUrl="jdbc:postgresql://db/amq" p:username="u"/>`), nil).Store.JDBC
	equal(t, store.DataSource, postgres.DataSource{URL: "jdbc:postgresql://db/amq", User: "u", Properties: map[string]string{}})
}

func TestDeclaredDestinations(t *testing.T) {
	config := load(t, inBroker("", `<destinations><queue physicalName="a?consumer.exclusive=true"/><topic name="##b"/><queue name="${c}"/>
		<bean class="org.apache.activemq.command.ActiveMQQueue"><constructor-arg value="d"/></bean></destinations>`), nil, "c=##c")
	equal(t, config.Broker.Destinations, []message.Destination{message.NewQueue("a"), message.NewTopic("#b"), message.NewQueue("##c"), message.NewQueue("d")})
}

func TestLoginsByCertificateNeedTLS(t *testing.T) {
	_, findings := try(t, inPlugins(`<jaasCertificateAuthenticationPlugin/>`), files{
		"login.config": "activemq-domain { org.apache.activemq.jaas.TextFileCertificateLoginModule required; };", "user": "", "group": "",
	})
	contains(t, findings, "warning: logins are by certificate, so no client can use this listener")
}
