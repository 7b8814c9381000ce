package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"baton/protocol/message"
)

const plain = `<?xml version="1.0" encoding="UTF-8"?>
<beans xmlns="http://www.springframework.org/schema/beans">
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName="one" persistent="false">
    <destinationPolicy><policyMap><policyEntries>
      <policyEntry queue="café.>" memoryLimit="1 mb" prioritizedMessages="true"/>
    </policyEntries></policyMap></destinationPolicy>
    <transportConnectors><transportConnector name="a" uri="tcp://127.0.0.1:1?maximumConnections=5&amp;wireFormat.maxFrameSize=1024"/></transportConnectors>
  </broker>
</beans>
`

func encode(t *testing.T, to encoding.Encoding, text string) string {
	t.Helper()
	encoded, err := to.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestTheWayAFileIsSavedChangesNothing(t *testing.T) {
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(plain) }
	want := load(t, plain, nil).Settings()
	contains(t, want, "queue = café.>", "memoryLimit = 1 mb", "maximumConnections = 5", "wireFormat.maxFrameSize = 1 kb")
	for name, text := range map[string]string{
		"byte-order mark":      "\ufeff" + plain,
		"CRLF":                 replace("\n", "\r\n"),
		"CR":                   replace("\n", "\r"),
		"leading blank lines":  "\n\n" + plain,
		"ISO-8859-1":           encode(t, charmap.ISO8859_1, replace("UTF-8", "ISO-8859-1")),
		"windows-1252":         encode(t, charmap.Windows1252, replace("UTF-8", "windows-1252")),
		"UTF-16":               encode(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), replace("UTF-8", "UTF-16")),
		"UTF-16BE":             encode(t, unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), replace("UTF-8", "UTF-16BE")),
		"UTF-16 called UTF-8":  encode(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), plain),
		"spaces around values": replace(`"one"`, `" one "`, `"1 mb"`, "\"\n1mb\t\"", `"true"`, `" TRUE "`, `"tcp:`, `" tcp:`, "&amp;", " &amp; "),
		"letter case":          replace("brokerName", "BROKERNAME", "policyEntry ", "PolicyEntry ", "wireFormat", "wireformat", "1 mb", "1 MB"),
		"prefixes":             replace("<broker xmlns", "<amq:broker xmlns:amq", "</broker", "</amq:broker"),
		"escaped wildcard":     replace("café.>", "caf&#233;.&gt;"),
		"document type":        replace("<beans ", `<!DOCTYPE beans SYSTEM "spring-beans.dtd"><beans `),
		"broker as the root":   replace(`<beans xmlns="http://www.springframework.org/schema/beans">`, "", "</beans>", ""),
		"long form": replace(`<policyEntry queue="café.>" memoryLimit="1 mb" prioritizedMessages="true"/>`,
			`<list><bean class="org.apache.activemq.broker.region.policy.PolicyEntry"><property name="queue" value="café.>"/>
			 <property name="memoryLimit"><value>1048576</value></property><prioritizedMessages>true</prioritizedMessages></bean></list>`),
	} {
		t.Run(name, func(t *testing.T) { equal(t, load(t, text, nil).Settings(), want) })
	}
}

func configurer(properties string) string {
	return `<bean class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer">` + properties + `</bean>`
}

func TestPlaceholders(t *testing.T) {
	t.Setenv("BOTH", "environment")
	t.Setenv("VARIABLE", "environment")
	others := files{
		"a.properties": "\ufeff# comment\r\nBOTH = file \r\nlater=first\r\nnested=${later}-${BOTH}\r\nkey=later",
		"b.properties": "later: caf\xe9",
	}
	both := configurer(`<property name="locations"><list><value>file:${activemq.conf}/a.properties</value><value>classpath:b.properties</value></list></property>`)
	for _, c := range []struct{ configurer, text, want string }{
		{both, "${BOTH}", "file"},
		{both, "${DEFINE}", "define"},
		{both, "${VARIABLE}", "environment"},
		{both, "${later}", "café"},
		{both, "${nested}", "café-file"},
		{both, "${${key}}", "café"},
		{both, "${absent:a:b}", "a:b"},
		{both, "a${absent:}b", "ab"},
		{both, "${absent:${DEFINE}}", "define"},
		{both, "${open", "${open"},
		{"", "${BOTH}", "define"},
		{`<context:property-placeholder location="a.properties, b.properties"/>`, "${BOTH} ${later}", "define café"},
		{configurer(`<property name="location" value="a.properties"/><property name="systemPropertiesModeName" value="SYSTEM_PROPERTIES_MODE_OVERRIDE"/>`), "${BOTH}", "define"},
		{configurer(`<property name="location" value="absent"/><property name="ignoreResourceNotFound" value="true"/>`), "${BOTH}", "define"},
		{configurer(`<property name="properties"><props><prop key="inline">value</prop></props></property>`), "${inline}", "value"},
		{"", "#{systemEnvironment['BOTH']} #{systemProperties['BOTH']} #{systemProperties['absent'] ?: 'else'}", "environment define else"},
	} {
		text := inBeans(inBroker("", `<destinations><queue physicalName="`+c.text+`"/></destinations>`), c.configurer)
		equal(t, load(t, text, others, "BOTH=define", "DEFINE=define").Broker.Destinations, []message.Destination{message.NewQueue(c.want)})
	}
}

func TestJasyptValuesAreDecryptedAndHidden(t *testing.T) {
	text := inBeans(`
		<bean id="variables" class="org.jasypt.encryption.pbe.config.EnvironmentStringPBEConfig">
		  <property name="algorithm" value="PBEWITHSHA1ANDDESEDE"/><property name="passwordEnvName" value="KEY"/></bean>
		<bean id="encryptor" class="org.jasypt.encryption.pbe.StandardPBEStringEncryptor"><property name="config" ref="variables"/></bean>
		<bean class="org.jasypt.spring31.properties.EncryptablePropertyPlaceholderConfigurer">
		  <constructor-arg ref="encryptor"/><property name="location" value="secrets.properties"/></bean>`,
		withBridge(`uri="static:(tcp://far:1)" userName="${secret}"`, ""))
	others := files{"secrets.properties": "secret=ENC(cU/cUhwPRX9fTQISSjbMdb7HKJLSRdQzqLXu6MdeMZ+iGAZWXKpngg==)"}
	_, findings := try(t, text, others)
	contains(t, findings, "needs the encryption password")

	t.Setenv("KEY", "master")
	config := load(t, text, others)
	equal(t, config.Bridges[0].User, "s3cret, longer than a block")
	contains(t, config.Settings(), "userName = (hidden)")
}

func TestImportsAndReferences(t *testing.T) {
	config := load(t, inBeans(`<import resource="parts/broker.xml"/><import resource="${part}"/>`), files{
		"parts/broker.xml": inBeans(`<import resource="../activemq.xml"/>`,
			inBroker(`destinationPolicy="#policies"`, `<destinations><ref bean="orders"/></destinations>`)),
		"beans.xml": inBeans(`<queue id="orders" physicalName="orders"/>`,
			`<policyMap id="policies"><defaultEntry><policyEntry queuePrefetch="7"/></defaultEntry></policyMap>`),
	}, "part=beans.xml")
	equal(t, config.Broker.Destinations, []message.Destination{message.NewQueue("orders")})
	equal(t, config.Broker.Policies[0].QueuePrefetch, 7)
}

func TestActiveMQsDirectoriesAreFound(t *testing.T) {
	home := t.TempDir()
	path := filepath.Join(home, "conf", "activemq.xml")
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(inBroker(`brokerName="a b" dataDirectory="${activemq.data}"`, "")), 0o600); err != nil {
		t.Fatal(err)
	}
	directory := func(file string, properties map[string]string) string {
		config, findings := Load(file, properties, hclog.NewNullLogger())
		if config == nil {
			t.Fatal(lines(findings))
		}
		return config.Store.KahaDB.Directory
	}
	for _, file := range []string{path, "xbean:" + path, "xbean:file:" + path + "?validate=false", "file://" + path} {
		equal(t, directory(file, nil), home+"/data/a_b/KahaDB")
	}
	equal(t, directory(path, map[string]string{"activemq.base": "/base"}), "/base/data/a_b/KahaDB")
	t.Setenv("ACTIVEMQ_DATA", "/data")
	equal(t, directory(path, nil), "/data/a_b/KahaDB")
	equal(t, directory("", nil), "activemq-data/kahadb")
}

//nolint:misspell // the mistake is what is tested
func TestEverythingIsReportedAtOnceWithItsLine(t *testing.T) {
	_, findings := try(t, `<broker brokerName="${unset}"
	    useJmx="true"
	    persistant="false">
	  <systemUsage><systemUsage><storeUsage><storeUsage limit="1.5 gb"/></storeUsage></systemUsage></systemUsage>
	  <plugins><statisticBrokerPlugin/></plugins>
	  <transportConnectors><transportConnector uri="tcp://127.0.0.1:${port}"/>
	    <transportConnector uri="amqp://127.0.0.1:5672"/></transportConnectors>
	</broker>`, nil)
	want := []string{
		"activemq.xml:1: error: brokerName: ${unset} has no value; give it one with -Dunset=",
		"activemq.xml:2: notice: useJmx",
		"activemq.xml:3: error: <broker> has no persistant; did you mean persistent?",
		`activemq.xml:4: error: limit="1.5 gb": expected a whole number`,
		"activemq.xml:5: error: <statisticBrokerPlugin> is not known in <plugins>; did you mean statisticsBrokerPlugin?",
		"activemq.xml:6: error: uri: ${port} has no value",
		"activemq.xml:7: warning: Baton does not speak AMQP",
	}
	contains(t, findings, want...)
	if strings.Count(findings, "\n") != len(want) {
		t.Errorf("one mistake gave several findings:\n%s", findings)
	}
}

func TestFilesThatWouldNeverEndAreRefused(t *testing.T) {
	var doubling, repeated strings.Builder
	for i := range 30 {
		fmt.Fprintf(&doubling, "p%d=${p%d}${p%[2]d}\n", i, i+1)
	}
	repeated.WriteString(strings.Repeat(`<ref bean="next"/>`, 1000))
	fanOut := inBeans(inBroker("", `<destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>`+repeated.String()+
		`</virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>`),
		`<compositeQueue id="next" name="a"><forwardTo>`+strings.Repeat(`<queue physicalName="b"/>`, 1000)+`</forwardTo></compositeQueue>`)
	named := func(name string) string {
		return inBeans(configurer(`<property name="location" value="p"/>`), inBroker(`brokerName="${`+name+`}"`, ""))
	}
	for want, text := range map[string]string{
		"in a circle":          named("circle"),
		"MiB of text":          named("p0"),
		"nested more than":     strings.Repeat("<beans>", 100),
		"larger than 16 MiB":   strings.Repeat(" ", 17<<20),
		"at most 200000 eleme": fanOut,
	} {
		config, findings := try(t, text, files{"p": doubling.String() + "p30=x\ncircle=${circle}"})
		equal(t, config, nil)
		contains(t, findings, want)
	}
}

func TestNoSecretIsShown(t *testing.T) {
	const secret = "hunter2"
	source := func(url string) string {
		return inBeans(`<bean id="db" class="org.apache.commons.dbcp2.BasicDataSource"><property name="url" value="`+url+
			`"/><property name="password" value="hunter2"/></bean>`, inStore(`<jdbcPersistenceAdapter dataSource="#db"/>`))
	}
	for _, text := range []string{
		source("jdbc:postgresql://db/a?password=hunter2"),
		source("jdbc:mysql://root:hunter2@db/a?password=hunter2"),
		source("jdbc:oracle:thin:scott/hunter2@db:1521:a"),
		source("jdbc:postgresql://db:port/a?password=hunter2&amp;odd=1"),
		inPlugins(`<simpleAuthenticationPlugin><users><authenticationUser username="a" password="hunter2"/></users></simpleAuthenticationPlugin>`),
		inPlugins(`<simpleAuthenticationPlugin><users><authenticationUser username="a" pasword="hunter2"/></users></simpleAuthenticationPlugin>`),
		inPlugins(`<simpleAuthenticationPlugin><users><authenticationUser username="a" password="a&hunter2"/></users></simpleAuthenticationPlugin>`),
		inPlugins(`<simpleAuthenticationPlugin><users><authenticationUser username="a" password="#{hunter2}"/></users></simpleAuthenticationPlugin>`),
		inPlugins(`<jaasAuthenticationPlugin/>`),
		inBroker("", `<sslContext><sslContext keyStore="login.config" keyStorePassword="hunter2"/></sslContext>`),
		inStore(`<replicatedKahaDB securityToken="hunter2"><locker><zookeeper-locker zkAddress="a:1" zkUser="a" zkPassword="hunter2"/></locker></replicatedKahaDB>`),
		withBridge(`uri="static:(tcp://a:hunter2@far:1?jms.password=hunter2)" password="hunter2" remotePassword="hunter2"`, ""),
		withBridge(`uri="static:(tcp://far:1)?password=hunter2"`, ""),
	} {
		config, shown := try(t, text, files{"login.config": `activemq-domain { a.LDAPLoginModule required connectionPassword=a hunter2; };`})
		if config != nil {
			shown += config.Settings()
		}
		if shown == "" || strings.Contains(shown, secret) {
			t.Errorf("%s\ngave:\n%s", text, shown)
		}
	}
}
