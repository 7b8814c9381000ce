package config

import (
	"strings"
	"testing"
)

// TestFindings holds what has no effect, or stops the start. Each case names its severity and a part of its text.
func TestFindings(t *testing.T) {
	source := func(class, properties string) string {
		return inBeans(inStore(`<jdbcPersistenceAdapter dataSource="#db"/>`), `<bean id="db" class="`+class+`">`+properties+`</bean>`)
	}
	authorization := func(attributes, entries string) string {
		return `<authorizationPlugin><map><authorizationMap ` + attributes + `><authorizationEntries>` + entries +
			`</authorizationEntries></authorizationMap></map></authorizationPlugin>`
	}
	users := func(attributes string) string {
		return inPlugins(`<simpleAuthenticationPlugin><users><authenticationUser ` + attributes + `/></users></simpleAuthenticationPlugin>`)
	}
	for _, c := range []struct{ text, want string }{
		{inBroker(`useJmx="true"`, ""), "notice: useJmx other than false has no effect"},
		{inBroker(`start="false"`, ""), "notice: start has no effect"},
		{inBroker(`destroyApplicationContextOnStop="true"`, ""), "notice: destroyApplicationContextOnStop"},
		{inBroker(`networkConnectorStartAsync="true"`, ""), "notice: networkConnectorStartAsync"},
		{inBroker("", `<managementContext><managementContext connectorPort="1099"/></managementContext>`), "notice: connectorPort has no effect: Baton has no JMX"},
		{inBroker("", `<shutdownHooks><bean class="org.apache.activemq.hooks.SpringContextHook"/></shutdownHooks>`), "notice: <SpringContextHook>"},
		{inBroker("", `<systemUsage><systemUsage><storeUsage><storeUsage name="foo"/></storeUsage></systemUsage></systemUsage>`), "notice: name"},
		{inBroker("", `<systemUsage><systemUsage><storeUsage><storeUsage limit="999999999 gb"/></storeUsage></systemUsage></systemUsage>`), "notice: the limit of storeUsage is cut"},
		{inBeans(inBroker("", ""), `<import resource="jetty.xml"/>`), "notice: jetty.xml is not read"},
		{inBeans(inBroker("", ""), `<import resource="file:${activemq.conf}/jetty-spring.xml"/>`), "notice: jetty-spring.xml is not read"},
		{inBeans(inBroker("", ""), `<bean id="logQuery" class="io.fabric8.insight.log.log4j.Log4jLogQuery"/>`), "notice: <Log4jLogQuery>"},
		{inBeans(inBroker("", ""), `<bean id="logQuery" class="org.fusesource.insight.log.log4j.Log4jLogQuery"/>`), "notice: <Log4jLogQuery>"},
		{inBeans(inBroker("", ""), `<bean id="unused" class="org.apache.commons.dbcp2.BasicDataSource"/>`), "notice: <BasicDataSource> has no effect: nothing"},
		{inStore(`<kahaDB preallocationStrategy="zeros"/>`), "notice: preallocationStrategy"},
		{inStore(`<kahaDB indexWriteBatchSize="1000"/>`), "notice: indexWriteBatchSize has no effect: it concerns only KahaDB's B-tree"},
		{inPolicy(`optimizedDispatch="true"`, ""), "notice: optimizedDispatch"},
		{inPolicy(`cursorMemoryHighWaterMark="50"`, ""), "notice: cursorMemoryHighWaterMark"},
		{inPolicy("", `<pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>`), "notice: pendingQueuePolicy"},
		{inPolicy("", `<pendingSubscriberPolicy><fileCursor/></pendingSubscriberPolicy>`), "notice: pendingSubscriberPolicy"},
		{inPolicy("", `<pendingDurableSubscriberPolicy><fileDurableSubscriberCursor/></pendingDurableSubscriberPolicy>`), "notice: pendingDurableSubscriberPolicy"},
		{withListener("tcp://127.0.0.1:1?transport.closeAsync=false"), "notice: transport.closeAsync"},
		{source("org.postgresql.ds.PGPoolingDataSource", `<property name="databaseName" value="a"/><property name="maxConnections" value="9"/>`), "notice: maxConnections"},

		{inBroker(`restartAllowed="false"`, ""), "warning: restartAllowed other than true"},
		{inBroker("", `<managementContext><managementContext createConnector="true"/></managementContext>`), "warning: createConnector"},
		{inBroker("", `<systemUsage><systemUsage><memoryUsage><memoryUsage limit="999999 gb"/></memoryUsage></systemUsage></systemUsage>`), "warning: the memory limit is cut"},
		{inBroker(`persistent="false"`, `<persistenceAdapter><kahaDB/></persistenceAdapter>`), "warning: <broker persistent=\"false\"> keeps everything in memory"},
		{inPolicy(`gcInactiveDestinations="true"`, ""), "warning: gcInactiveDestinations has no effect, as in ActiveMQ, until"},
		{inStore(`<kahaDB enableJournalDiskSyncs="false"/>`), "warning: the journal is not synced"},
		{inStore(`<kahaDB useLock="false"/>`), "warning: useLock other than true has no effect: Baton always takes the lock"},
		{inPlugins(`<runtimeConfigurationPlugin checkPeriod="1000"/>`), "warning: <runtimeConfigurationPlugin> has no effect: the file is not watched; send SIGHUP"},
		{withListener("amqp://127.0.0.1:1"), "warning: Baton does not speak AMQP"},
		{withListener("mqtt+nio+ssl://127.0.0.1:1"), "warning: Baton does not speak MQTT"},
		{withListener("http://127.0.0.1:1"), "warning: Baton does not speak HTTP"},
		{withListener("ws://127.0.0.1:1?jetty.config=jetty.xml"), "warning: jetty.config"},
		{withListener("tcp://127.0.0.1:1?maximumConections=1"), "warning: the URI option maximumConections is not known; did you mean maximumConnections?"},
		{`<broker><transportConnectors><transportConnector name="openwire"/></transportConnectors></broker>`, "warning: the listener openwire has no uri"},
		{inBroker(`dataDirectory="${activemq.data/a"`, ""), "warning: dataDirectory has a ${ with no }"},
		{inBroker("", "stray"), "warning: the text inside <broker> has no effect"},
		{inBroker("", `<destinations><queue physicalName="a?isDLQ=true"/></destinations>`), "warning: the options after the ? in the name of a have"},
		{strings.Replace(inPolicy("", ""), "&gt;", "orders*", 1), "warning: orders* matches only that very name"},
		{inPolicy("", `</policyEntry><policyEntry queue=">">`), "warning: this entry replaces an earlier one for queue://>"},
		{users(`username="a" password="ENC(abcd)"`), "warning: password is taken as it is"},
		{users(`username="a" password="b"/><authenticationUser username="a" password="c"`), "warning: this replaces the earlier password and groups of a"},
		{withListener("tcp://127.0.0.1:1?transport.enabledProtocols=TLSv1.3"), "warning: this listener is not encrypted"},
		{withListener("stomp://127.0.0.1:1?allowedOrigins=a"), "warning: allowedOrigins has no effect"},
		{inBroker("", `<transportConnectors><transportConnector uri="stomp://127.0.0.1:1" maximumConsumersAllowedPerConnection="1"/></transportConnectors>`),
			"warning: the limits on a connection's consumers and producers have no effect on STOMP"},
		{`<broker/>`, "warning: no client can connect"},

		{"", "error: this is not well-formed XML"},
		{"<broker>", "error: this is not well-formed XML"},
		{"<broker brokerName='caf\xe9'/>", "error: this is not well-formed XML: it is not valid UTF-8"},
		{`<?xml version="1.0" encoding="klingon"?><broker/>`, `error: the encoding "klingon" is not known`},
		{`<!DOCTYPE broker [<!ENTITY e SYSTEM "activemq.xml">]><broker brokerName="&e;"/>`, "error: this is not well-formed XML: an & must be written as &amp;, and entities"},
		{inBroker("", `<simpleAuthenticationPlugin/>`), "error: <broker> has no simpleAuthenticationPlugin; put it inside <plugins>"},
		{inBroker("", `<policyEntry queue="a"/>`), "error: <broker> has no policyEntry; put it inside <destinationPolicy><policyMap><policyEntries>"},
		{inBeans(inBroker("", ""), `<plugins/>`), "error: <plugins> is not known in <beans>; put it inside <broker>"},
		{inPlugins(`<timeStampingBrokerPlugin/><timeStampingBrokerPlugin/>`), "error: a broker takes one <timeStampingBrokerPlugin>"},
		{inBroker("", `<destinations><queue physicalName="a,temp-queue://b"/></destinations>`), "error: queue://a,temp-queue://b cannot be under <destinations>"},
		{inBroker("", `<destinationInterceptors><virtualDestinationInterceptor><virtualDestinations><virtualTopic name="ActiveMQ.Advisory.>"/>
			</virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>`), "error: advisories go only to their own subscribers"},
		{inBroker("", strings.Replace(listener, "127.0.0.1", "0.0.0.0", 1)), "error: the listener stomp://0.0.0.0:61613 has the address 0.0.0.0:61613 already"},
		{inBeans(), "error: there is no <broker>"},
		{inBeans(inBroker("", ""), "<broker/>"), "error: a process runs one broker"},
		{inBeans(inBroker("", ""), `<import resource="absent.xml"/>`), "error: cannot import"},
		{inBeans(inBroker("", ""), `<import resource="https://example.invalid/a.xml"/>`), "error: cannot import: https: URLs are never fetched"},
		{inBeans(inBroker("", ""), configurer(`<property name="location" value="absent"/>`)), "error: cannot read properties"},
		{inBeans(inBroker("", ""), `<camelContext/>`), "error: <camelContext> is not supported: Camel routes need Java code"},
		{inBeans(inBroker("", ""), `<bean class="com.example.Starter"/>`), "error: the bean com.example.Starter needs Java code"},
		{inBroker(`brokerName="#{T(java.net.InetAddress).localHost}"`, ""), "error: brokerName: a #{...} expression needs Java code"},
		{inBroker(`persistent="true" PERSISTENT="false"`, ""), "error: PERSISTENT=\"false\": it is set on line 1 already"},
		{inBroker(`persistent="maybe"`, ""), "error: persistent=\"maybe\": expected true or false"},
		{inBroker(`persistenceAdapter="#absent"`, ""), `error: persistenceAdapter refers to the bean "absent"`},
		{inBroker(`schedulerSupport="false"`, `<plugins><redeliveryPlugin/></plugins>`), "error: <redeliveryPlugin> needs the scheduler"},
		{inPolicy(`memoryLimit="1tb"`, ""), "error: memoryLimit"},
		{inPolicy(`memoryLimit="1GiB"`, ""), "error: memoryLimit"},
		{inPolicy(`memoryLimit="99999999999 gb"`, ""), "error: memoryLimit"},
		{inPolicy(`topic="a"`, ""), "error: an entry needs exactly one of"},
		{inPlugins(`<bean class="com.example.Authentication"/>`), "error: the bean com.example.Authentication needs Java code"},
		{inPlugins(`<bean class="com.example.SimpleAuthenticationPlugin"/>`), "error: the bean com.example.SimpleAuthenticationPlugin needs Java code"},
		{inPlugins(authorization("", "")), "error: <authorizationPlugin> would refuse every client"},
		{inPlugins(`<simpleAuthenticationPlugin/>` + authorization(`groupClass="com.example.Role"`, "")), "error: groupClass"},
		{inPlugins(`<simpleAuthenticationPlugin/>` + authorization("", `<authorizationEntry read="a"/>`)), "error: an entry needs exactly one of"},
		{inPlugins(`<simpleAuthenticationPlugin/><authorizationPlugin/>`), "error: <authorizationPlugin> needs map"},
		{inPlugins(`<simpleAuthenticationPlugin/><simpleAuthenticationPlugin/>`), "error: a broker takes one authentication plugin"},
		{inPlugins(`<simpleAuthenticationPlugin><users><authenticationUser username="a"/></users></simpleAuthenticationPlugin>`), "error: <authenticationUser> needs password"},
		{inPlugins(`<authorizationPlugin><map><cachedLDAPAuthorizationMap/></map></authorizationPlugin>`), "error: <cachedLDAPAuthorizationMap> is not supported"},
		{inPlugins(`<jaasAuthenticationPlugin/>`), "error: jaasAuthenticationPlugin: open login.config"},
		{inPlugins(`<discardingDLQBrokerPlugin dropOnly="a("/>`), "error: discardingDLQBrokerPlugin: error parsing regexp"},
		{inBroker("", `<destinationInterceptors><virtualDestinationInterceptor><virtualDestinations><compositeQueue name="a"><forwardTo>
			<filteredDestination queue="b" selector="x = "/></forwardTo></compositeQueue></virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>`), "error: filteredDestination"},
		{inStore(`<replicatedLevelDB replicas="3" zkAddress="a:1"/>`), "error: <replicatedLevelDB> is not supported: ActiveMQ removed it in 5.17; drain it, and use <replicatedKahaDB"},
		{inStore(`<mKahaDB/>`), "error: <mKahaDB> is not supported: stop ActiveMQ, merge the journals"},
		{inStore(`<kahaDB/><kahaDB/>`), "error: <persistenceAdapter> holds one element"},
		{inStore(`<kahaDB archiveDataLogs="true"/>`), "error: archiveDataLogs"},
		{inStore(`<kahaDB journalMaxFileLength="2gb"/>`), "error: kahaDB: journalMaxFileLength"},
		{inStore(`<kahaDB><locker><lease-database-locker/></locker></kahaDB>`), "error: <lease-database-locker> needs dataSource"},
		{inStore(`<replicatedKahaDB securityToken="a"/>`), "error: replicatedKahaDB: its locker must also record which nodes are in sync"},
		{inStore(`<replicatedKahaDB securityToken="a"><locker><shared-file-locker/></locker></replicatedKahaDB>`), "error: replicatedKahaDB: its locker must also"},
		{inStore(`<replicatedKahaDB><locker><zookeeper-locker zkAddress="a:1"/></locker></replicatedKahaDB>`), "error: replicatedKahaDB: securityToken is missing"},
		{inStore(`<jdbcPersistenceAdapter/>`), "error: jdbcPersistenceAdapter: with no dataSource it uses Derby"},
		{source("org.apache.commons.dbcp.BasicDataSource", `<property name="url" value="jdbc:mysql://db/activemq"/>`), "error: DataSource"},
		{source("oracle.jdbc.pool.OracleDataSource", ""), "error: <OracleDataSource> is not supported: it needs another database"},
		{withListener("tpc://127.0.0.1:1"), "error: the scheme tpc is not known"},
		{withListener("tcp://127.0.0.1"), "error: transportConnector: the URI needs a port"},
		{withListener("127.0.0.1:61616"), "error: transportConnector: expected a URI"},
		{withListener("ssl://127.0.0.1:1"), "error: a TLS listener needs a key"},
		{withListener("tcp://127.0.0.1:1?needClientAuth=true"), "error: needClientAuth needs TLS"},
		{withListener("tcp://127.0.0.1:1?transport.needClientAut=true"), "error: the URI option transport.needClientAut is not known; did you mean needClientAuth?"},
		{inBroker("", listener), "error: the listener stomp://127.0.0.1:61613 has the address 127.0.0.1:61613 already"},
		{withBridge(`uri="multicast://default"`, ""), "error: networkConnector: Baton has no multicast"},
		{withBridge(`uri="k8s://default?podLabel=a"`, ""), `error: networkConnector: the discovery agent "k8s" needs Java code`},
		{withBridge(`uri="static:()"`, ""), "error: networkConnector: the URI lists no broker"},
		{withBridge(`uri="static:(stomp://far:1)"`, ""), "error: networkConnector: a bridge cannot use stomp"},
	} {
		config, findings := try(t, c.text, nil)
		if !strings.Contains(findings, c.want) || (config == nil) != strings.HasPrefix(c.want, "error") {
			t.Errorf("%s\nwant %s\ngot:\n%s", c.text, c.want, findings)
		}
	}
}

func TestWhatBatonDoesAnywayNeedsNoFinding(t *testing.T) {
	_, findings := try(t, inBroker(`useJmx="FALSE" restartAllowed="yes"`,
		`<managementContext><managementContext createConnector="false"/></managementContext><networkConnectors/><plugins></plugins>`), nil)
	equal(t, findings, "")
}

func TestAPasswordFromAPlaceholder(t *testing.T) {
	text := inPlugins(`<simpleAuthenticationPlugin><users><authenticationUser username="a" password="${a.password}"/></users></simpleAuthenticationPlugin>`)
	t.Setenv("a.password", " ")
	_, findings := try(t, text, nil)
	contains(t, findings, "error: password: its placeholder is empty")

	t.Setenv("a.password", "top${secret}")
	_, findings = try(t, text, nil)
	if contains(t, findings, "error: password: the value of ${a.password}"); strings.Contains(findings, "secret") {
		t.Errorf("a part of the password is in: %s", findings)
	}
}
