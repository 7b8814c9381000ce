package security_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"baton/broker/connector"
	"baton/internal/peer"
	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

func TestMutualTLSFromEachKindOfStore(t *testing.T) {
	for format, scheme := range map[string]string{"JKS": "stomp+ssl", "PKCS12": "stomp+nio+ssl", "PEM": "auto+ssl"} {
		t.Run(format, func(t *testing.T) {
			s := newSite(t, format)
			s.start(sslContext, "ssl", scheme, "needClientAuth=true")
			s.admits(true, issue("client", s.authority))
			s.admits(false, nil, issue("client", issue("authority", nil)))
			if _, err := probe.TryDial(t, s.STOMP); err == nil {
				t.Error("a client got in without TLS")
			}
		})
	}
}

func TestProtocolVersions(t *testing.T) {
	for options, offered := range map[string]map[uint16]bool{
		"": {tls.VersionTLS12: true, tls.VersionTLS13: true},
		"transport.enabledProtocols=TLSv1,TLSv1.1,TLSv1.2":                      {tls.VersionTLS12: true},
		"transport.requirePostQuantumKeyExchange=true":                          {tls.VersionTLS13: true},
		"transport.enabledProtocol=TLSv1.3":                                     {tls.VersionTLS13: true},
		"transport.enabledCipherSuites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256": {tls.VersionTLS12: true},
	} {
		t.Run(options, func(t *testing.T) {
			s := newSite(t, "PEM")
			s.start(sslContext, "nio+ssl", "stomp+ssl", options)
			for version := uint16(tls.VersionTLS10); version <= tls.VersionTLS13; version++ {
				config := s.clientTLS(nil)
				config.MinVersion, config.MaxVersion = version, version
				if _, err := s.dialTLS(config); (err == nil) != offered[version] {
					t.Errorf("%s: %v", tls.VersionName(version), err)
				}
			}
		})
	}
}

func TestSecureWebSocket(t *testing.T) {
	s := newSite(t, "JKS")
	s.start(sslContext, "tcp", "wss", "")
	socket, _, err := websocket.Dial(testenv.Context(t), "wss://"+s.STOMP, &websocket.DialOptions{
		Subprotocols: []string{"v12.stomp"}, HTTPClient: &http.Client{Transport: &http.Transport{TLSClientConfig: s.clientTLS(nil)}},
	})
	if err != nil {
		t.Fatal(err)
	}
	c := must(probe.Over(t, websocket.NetConn(testenv.Context(t), socket, websocket.MessageText)))
	c.Subscribe("/queue/a").Send("/queue/a", "hello")
	c.Expect("hello")
}

func TestASilentClientIsLetGoBeforeLogin(t *testing.T) {
	s := newSite(t, "PEM")
	s.start(sslContext, "ssl", "stomp", "transport.connectAttemptTimeout=50")
	for _, address := range []string{s.OpenWire, s.STOMP} {
		conn := must(net.Dial("tcp", address))
		defer conn.Close()
		// The deadline is short of the default timeout, so only the option can end the connection.
		must(0, conn.SetDeadline(time.Now().Add(connector.DefaultLoginTimeout-time.Second)))
		if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s is still open", address)
		}
	}
}

func TestKeysThatCannotBeUsed(t *testing.T) {
	s := newSite(t, "JKS")
	s.write("other.p12", issue("broker", nil).keyStore("PKCS12"))
	for want, attributes := range map[string]string{
		"keyStore broker.ks: the password is wrong":   `keyStore="broker.ks" keyStorePassword="guess"`,
		"keyStore other.p12: the password is wrong":   `keyStore="other.p12" keyStorePassword="guess"`,
		"set keyStoreKeyPassword":                     `keyStore="broker.ks" keyStorePassword="store-secret" keyStoreKeyPassword="guess"`,
		"it holds no private key":                     `keyStore="broker.ts" keyStorePassword="store-secret"`,
		"it is not a JKS, PKCS12 or PEM file":         `keyStore="activemq.xml"`,
		"no such file":                                `keyStore="absent.ks"`,
		"client certificates need a trustStore":       `keyStore="broker.ks" keyStorePassword="store-secret"`,
		"leave nothing that is safe to offer; add TL": `keyStore="broker.ks" keyStorePassword="store-secret" trustStore="broker.ts"`,
	} {
		config := s.configure("<sslContext><sslContext "+attributes+"/></sslContext>", "ssl", "stomp+ssl", "needClientAuth=true&amp;enabledProtocols=TLSv1")
		output, err := exec.Command(testenv.BatonBinary(t), "check", config, "-Dopenwire.port=1", "-Dstomp.port=2").CombinedOutput()
		if err == nil || !strings.Contains(string(output), want) {
			t.Errorf("want %q, got:\n%s", want, output)
		}
	}
}

func (s *site) writeRealms() {
	s.write("login.config", `
		activemq-domain { org.apache.activemq.jaas.PropertiesLoginModule required
			org.apache.activemq.jaas.properties.user="users.properties" org.apache.activemq.jaas.properties.group="groups.properties"; };
		activemq-ssl-domain { org.apache.activemq.jaas.TextFileCertificateLoginModule required
			org.apache.activemq.jaas.textfiledn.user="subjects.properties" org.apache.activemq.jaas.textfiledn.group="groups.properties"; };`)
	s.write("users.properties", "ann=first-secret\n")
	s.write("subjects.properties", `app=CN=client, O="Example, Inc."`+"\nfleet=/CN=node-[0-9]+, .*/\n")
	s.write("groups.properties", "users=ann,app\n")
}

func TestDualLogins(t *testing.T) {
	s := newSite(t, "PEM")
	s.writeRealms()
	s.start(sslContext+"<plugins><jaasDualAuthenticationPlugin/></plugins>", "auto", "stomp+ssl", "")
	for want, c := range map[string]*probe.Client{
		"ann":   probe.Dial(t, s.OpenWire, "login", "ann", "passcode", "first-secret"),
		"app":   must(s.dialTLS(s.clientTLS(issue("client", s.authority)), "login", "ann")),
		"fleet": must(s.dialTLS(s.clientTLS(issue("node-7", s.authority)))),
	} {
		if got := whoAmI(c); got != want {
			t.Errorf("%s is known as %q", want, got)
		}
	}
	s.admits(false, issue("stranger", s.authority), issue("my-node-7", s.authority))
	if _, err := s.dialTLS(s.clientTLS(nil), "login", "ann", "passcode", "first-secret"); err == nil {
		t.Error("a password got in where a certificate is needed")
	}
	if _, err := probe.TryDial(t, s.OpenWire, "login", "ann", "passcode", "wrong-secret"); err == nil {
		t.Error("a wrong password got in")
	}
}

// TestJavaClientOverMutualTLS also shows that Baton reads what keytool writes, names a subject as Java does,
// and asks for no more permissions than ActiveMQ's stock config advises.
func TestJavaClientOverMutualTLS(t *testing.T) {
	s := newSite(t, "JKS")
	java := func(program string, arguments ...string) string {
		t.Helper()
		cmd := exec.CommandContext(testenv.Context(t), program, arguments...)
		cmd.Dir = s.directory
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", program, err, output)
		}
		return string(output)
	}
	const subject = `EMAILADDRESS=app@example.com, CN=client, OU=a + UID=b, O="Example, Inc.", DC=example, C=SE`
	for store, options := range map[string][]string{
		"broker.keys": {"-storetype", "JKS", "-dname", "CN=broker", "-ext", "san=ip:127.0.0.1"},
		"client.keys": {"-storetype", "PKCS12", "-dname", subject},
	} {
		java("keytool", append(options, "-J-XX:TieredStopAtLevel=1", "-genkeypair", "-keyalg", "RSA", "-keysize", "2048",
			"-keystore", store, "-storepass", storePassword, "-keypass", storePassword)...)
	}
	s.writeRealms()
	s.write("subjects.properties", "app="+subject)
	s.start(strings.NewReplacer("broker.ks", "broker.keys", "broker.ts", "client.keys").Replace(sslContext)+
		`<plugins><jaasCertificateAuthenticationPlugin configuration="activemq-ssl-domain"/>
		<authorizationPlugin><map><authorizationMap><authorizationEntries>
			<authorizationEntry queue="self" read="users" write="users" admin="users"/>
			<authorizationEntry topic="ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic" read="users"/>
		</authorizationEntries></authorizationMap></map></authorizationPlugin></plugins>`, "ssl", "stomp+ssl", "needClientAuth=true")

	output := java("java", append(peer.QuickJVM(
		"-Djavax.net.ssl.keyStore=client.keys", "-Djavax.net.ssl.keyStorePassword="+storePassword,
		"-Djavax.net.ssl.trustStore=broker.keys", "-Djavax.net.ssl.trustStorePassword="+storePassword),
		"-cp", testenv.DebianActiveMQ(t), must(filepath.Abs("testdata/WhoAmI.java")), "ssl://"+s.OpenWire)...)
	if !strings.Contains(output, "known as app") {
		t.Errorf("got:\n%s", output)
	}
}

func TestAGuestOfACertificateRealmNeedsACertificate(t *testing.T) {
	s := newSite(t, "PEM")
	s.write("login.config", "activemq-domain { org.apache.activemq.jaas.GuestLoginModule sufficient; };")
	s.start(sslContext+"<plugins><jaasCertificateAuthenticationPlugin/></plugins>", "auto", "stomp+ssl", "")
	if got := whoAmI(must(s.dialTLS(s.clientTLS(issue("client", s.authority))))); got != "guest" {
		t.Errorf("known as %q", got)
	}
	s.admits(false, nil)
	if _, err := probe.TryDial(t, s.OpenWire); err == nil || !strings.Contains(err.Error(), "needs a client certificate") {
		t.Errorf("without TLS: %v", err)
	}
}

func TestWantClientAuth(t *testing.T) {
	s := newSite(t, "PEM")
	s.start(sslContext, "ssl", "stomp+ssl", "wantClientAuth=true")
	s.admits(true, nil, issue("client", s.authority))
	s.admits(false, issue("client", issue("authority", nil)))
}

func TestPagesOfOtherSites(t *testing.T) {
	for name, c := range map[string]struct {
		children, options string
		admitted          bool
	}{
		"no logins":      {"", "", false},
		"allowedOrigins": {"", "allowedOrigins=*.example.com", true},
		"logins":         {secured("a"), "", true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "PEM")
			s.writeRealms()
			s.start(c.children, "tcp", "ws", c.options)
			socket, _, err := websocket.Dial(testenv.Context(t), "ws://"+s.STOMP, &websocket.DialOptions{
				HTTPHeader: http.Header{"Origin": {"https://shop.example.com"}},
			})
			if err == nil {
				_ = socket.CloseNow()
			}
			if (err == nil) != c.admitted {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestALargeFrameIsRefusedBeforeLogin(t *testing.T) {
	s := newSite(t, "PEM")
	s.start("", "tcp", "stomp", "")
	padding := strings.Repeat("x", connector.LoginFrameLimit/8)
	var headers []string
	for i := range 9 {
		headers = append(headers, "padding"+strconv.Itoa(i), padding)
	}
	if _, err := probe.TryDial(t, s.STOMP, headers...); err == nil {
		t.Error("it was taken")
	}
	probe.Dial(t, s.STOMP).Send("/queue/a", "", headers...)
}
