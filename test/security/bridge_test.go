package security_test

import (
	"strings"
	"testing"
)

func TestBridgeOverMutualTLS(t *testing.T) {
	far := newSite(t, "PKCS12")
	far.start(sslContext, "ssl", "stomp+ssl", "needClientAuth=true")
	bridge := `<networkConnectors><networkConnector duplex="true" uri="static:(ssl://` + far.OpenWire + `)"/></networkConnectors>`
	near := func(keys, trusted *identity) *site {
		s := &site{t: t, directory: t.TempDir(), authority: trusted}
		s.write("broker.ks", issue("near", keys).keyStore("PEM"))
		s.write("broker.ts", trusted.trustStore("PEM"))
		s.start(sslContext+bridge, "ssl", "stomp+ssl", "")
		return s
	}
	stranger := issue("authority", nil)
	for reason, s := range map[string]*site{"unknown authority": near(far.authority, stranger), "no OpenWire greeting": near(stranger, far.authority)} {
		if s.WaitLog("a bridge is down.*" + reason); strings.Contains(s.Log(), "a bridge is up") {
			t.Errorf("a bridge came up in spite of %q", reason)
		}
	}

	s := near(far.authority, far.authority)
	here, there := must(s.dialTLS(s.clientTLS(nil))), must(far.dialTLS(far.clientTLS(issue("client", far.authority))))
	here.Subscribe("/queue/back").Send("/queue/out", "out")
	there.Subscribe("/queue/out").Send("/queue/back", "back")
	there.Expect("out")
	here.Expect("back")
}
