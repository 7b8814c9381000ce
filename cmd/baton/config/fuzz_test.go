package config

import (
	"html"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/spring"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		plain, string(defaultConfig),
		inPolicy(`memoryLimit="${a:1}mb"`, `<deadLetterStrategy><sharedDeadLetterStrategy deadLetterQueue="#{environment['a'] ?: 'b'}"/></deadLetterStrategy>`),
		withBridge(`uri="static:(failover:(ssl://a:1?enabledProtocols=a,b,tcp://b:2)?timeout=1)?maxReconnectDelay=5"`, ""),
		inBeans(configurer(`<property name="properties"><props><prop key="a">${b:c}</prop></props></property>`),
			inStore(`<jdbcPersistenceAdapter dataSource="#db"><locker><lease-database-locker/></locker></jdbcPersistenceAdapter>`),
			`<bean id="db" class="org.postgresql.ds.PGSimpleDataSource"><property name="databaseName" value="${a}"/></bean>`),
		inPlugins(`<simpleAuthenticationPlugin/><authorizationPlugin><map><authorizationMap><defaultEntry><authorizationEntry read="a"/></defaultEntry></authorizationMap></map></authorizationPlugin>`),
	} {
		f.Add(seed)
	}
	environment := spring.Environment{
		Properties: map[string]string{"activemq.data": f.TempDir(), "activemq.conf": f.TempDir()},
		Variable:   func(string) (string, bool) { return "", false },
	}
	f.Fuzz(func(t *testing.T, text string) {
		// These would send the reader to files outside the test's own directories.
		lower := strings.ToLower(strings.ReplaceAll(text, "-", ""))
		if strings.Contains(strings.ReplaceAll(lower, `directory="${activemq.data}`, ""), "directory") ||
			strings.Contains(lower, "resource") || strings.Contains(lower, "location") || strings.Contains(lower, "sslcontext") {
			return
		}
		findings := &report.Report{}
		config := parse("activemq.xml", []byte(text), environment, hclog.NewNullLogger(), findings)
		if (config == nil) != (findings.Errors() > 0) {
			t.Fatalf("the config is %v, with:\n%s", config, lines(findings))
		}
		if config != nil && (config.Store.Adapter == nil || config.Settings() == "") {
			t.Fatal("an accepted config has no store or no settings")
		}
	})
}

// FuzzURI puts a text where a listener and a bridge have their URIs.
func FuzzURI(f *testing.F) {
	for _, seed := range []string{
		"auto+nio://[::1]:1?auto.protocols=stomp,amqp&transport.defaultHeartBeat=5,0", "masterslave:(tcp://a:1,tcp://b:2)",
		"static:(failover:(ssl://a:1?enabledProtocols=a,b,tcp://b:2)?timeout=1)?maxReconnectDelay=5",
	} {
		f.Add(seed)
	}
	environment := spring.Environment{Variable: func(string) (string, bool) { return "", false }}
	f.Fuzz(func(t *testing.T, uri string) {
		uri = html.EscapeString(uri)
		for _, text := range []string{withListener(uri), withBridge(`uri="`+uri+`"`, "")} {
			text = strings.Replace(text, "<broker", `<broker persistent="false"`, 1)
			config := parse("activemq.xml", []byte(text), environment, hclog.NewNullLogger(), &report.Report{})
			if config == nil {
				continue
			}
			var addresses []string
			for _, l := range config.Listeners {
				addresses = append(addresses, l.Address)
			}
			for _, bridge := range config.Bridges {
				for _, address := range slices.Concat(bridge.Peers...) {
					addresses = append(addresses, address.HostPort)
				}
			}
			for _, address := range addresses {
				if _, _, err := net.SplitHostPort(address); err != nil {
					t.Errorf("accepted, with the address %q", address)
				}
			}
		}
	})
}
