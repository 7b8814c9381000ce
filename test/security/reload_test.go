package security_test

import (
	"crypto/tls"
	"errors"
	"strings"
	"testing"

	"github.com/go-stomp/stomp/v3/frame"

	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

// secured returns plugins with JAAS logins, under which the group "users" may use these queues.
func secured(queues string) string {
	return `<plugins><jaasAuthenticationPlugin/><authorizationPlugin><map><authorizationMap><authorizationEntries>
		<authorizationEntry queue="` + queues + `" read="users" write="users" admin="users"/>
		</authorizationEntries></authorizationMap></map></authorizationPlugin></plugins>`
}

func (s *site) login(user, password string) (*probe.Client, error) {
	return probe.TryDial(s.t, s.STOMP, "login", user, "passcode", password)
}

func TestReloadOfUsers(t *testing.T) {
	s := newSite(t, "PEM")
	s.writeRealms()
	s.write("users.properties", "ann=first-secret\nbob=bob-secret")
	s.start(secured("a"), "tcp", "stomp", "")
	ann, bob := must(s.login("ann", "first-secret")).Subscribe("/queue/a"), must(s.login("bob", "bob-secret"))

	s.write("users.properties", "ann=second-secret\ncy=cy-secret")
	s.write("groups.properties", "users=ann,cy")
	s.reload("reloaded")
	must(s.login("cy", "cy-secret")).Send("/queue/a", "still connected")
	ann.Expect("still connected")
	must(s.login("ann", "second-secret"))
	if _, err := s.login("ann", "first-secret"); err == nil {
		t.Error("the old password still works")
	}
	if err := bob.Answer(testenv.Patience); err == nil || errors.Is(err, probe.ErrSilent) {
		t.Errorf("a removed user got %v", err)
	}
}

func TestReloadOfPermissionsAndPolicies(t *testing.T) {
	s := newSite(t, "PEM")
	s.writeRealms()
	s.start(secured("a"), "tcp", "stomp", "")
	producer, consumer := must(s.login("ann", "first-secret")), must(s.login("ann", "first-secret")).Subscribe("/queue/a")
	producer.Send("/queue/a", "1")

	s.configure(secured("b")+`<destinationPolicy><policyMap><policyEntries><policyEntry queue="b" queuePrefetch="1"/>
		</policyEntries></policyMap></destinationPolicy>`, "tcp", "stomp", "")
	s.reload("reloaded")
	producer.Send("/queue/b", "1")
	producer.Send("/queue/b", "2")
	producer.Subscribe("/queue/b", "ack", "client").Expect("1")
	producer.ExpectNone()
	for what, err := range map[string]error{
		"a send": producer.Try(frame.SEND, "", "destination", "/queue/a"), "a subscription": consumer.Answer(testenv.Patience),
	} {
		if err == nil || !strings.Contains(err.Error(), "not authorized") {
			t.Errorf("%s that is no longer allowed got %v", what, err)
		}
	}
	if strings.Contains(s.Log(), "restart") {
		t.Error("a restart was asked for")
	}
	s.configure(secured("b"), "tcp", "stomp", "maximumConnections=5")
	s.reload("take effect only at a restart")
}

func TestABadFileKeepsTheOldSettings(t *testing.T) {
	s := newSite(t, "PEM")
	s.writeRealms()
	s.start(secured("a"), "ws", "stomp", "")
	ann := must(s.login("ann", "first-secret"))
	for children, cause := range map[string]string{
		"<plugins><jaasAuthenticationPlugn/></plugins>": "activemq.xml:1: <jaasAuthenticationPlugn> is not known",
		"<plugins>": "not well-formed",
		"":          "without a password takes a restart",
	} {
		s.configure(children, "ws", "stomp", "")
		s.reload("reload failed")
		ann.Send("/queue/a", "")
		if _, err := s.login("ann", "guess"); err == nil || !strings.Contains(s.Log(), cause) {
			t.Errorf("after %s: a wrong password got %v, or the log lacks %q", children, err, cause)
		}
	}
}

func TestASlaveKeepsWhatItReloaded(t *testing.T) {
	s := newSite(t, "PEM")
	s.writeRealms()
	config := testenv.Config(t, "single.xml", "<persistenceAdapter>", secured("a")+"<persistenceAdapter>")
	master, slave := testenv.BatonPair(t, config, testenv.Properties{"activemq.conf": s.directory})
	s.Broker = slave
	s.write("users.properties", "ann=second-secret")
	s.reload("reloaded")
	master.Kill()
	s.WaitMaster()
	must(s.login("ann", "second-secret")).Send("/queue/a", "")
}

func TestReloadOfCertificates(t *testing.T) {
	s := newSite(t, "JKS")
	s.start(sslContext, "ssl", "stomp+ssl", "needClientAuth=true")
	kept, revoked := issue("kept", s.authority), issue("revoked", s.authority)
	connected := must(s.dialTLS(s.clientTLS(kept)))
	s.admits(true, revoked)

	s.write("broker.ks", issue("renewed", s.authority).keyStore("PKCS12"))
	s.write("revoked.crl", s.authority.revoke(revoked))
	s.configure(strings.Replace(sslContext, "keyStore=", `crlPath="revoked.crl" keyStore=`, 1), "ssl", "stomp+ssl", "needClientAuth=true")
	s.reload("reloaded")
	connected.Send("/queue/a", "still connected")
	s.admits(true, kept)
	s.admits(false, revoked)
	conn := must(tls.Dial("tcp", s.STOMP, s.clientTLS(kept)))
	defer conn.Close()
	if name := conn.ConnectionState().PeerCertificates[0].Subject.CommonName; name != "renewed" {
		t.Errorf("the broker shows the certificate of %s", name)
	}
}

func TestReloadWidensAWildcardSubscription(t *testing.T) {
	s := newSite(t, "PEM")
	s.writeRealms()
	declared := `<destinations><queue physicalName="a.2"/><topic physicalName="a.2"/></destinations>`
	s.start(declared+secured("a.1,topic://a.1"), "tcp", "stomp", "")
	queues := must(s.login("ann", "first-secret")).Subscribe("/queue/a.*")
	durable := probe.Dial(t, s.STOMP, "login", "ann", "passcode", "first-secret", "client-id", "c").Subscribe("/topic/a.*", "activemq.subscriptionName", "s")
	s.configure(declared+secured("a.*,topic://a.*"), "tcp", "stomp", "")
	s.reload("reloaded")
	queues.Send("/queue/a.2,/topic/a.2", "now allowed")
	queues.Expect("now allowed")
	durable.Expect("now allowed")
}

func TestReloadTurnsLoginsOnAndKeepsThoseWhoGaveTheirPassword(t *testing.T) {
	s := newSite(t, "PEM")
	s.writeRealms()
	s.start("", "tcp", "stomp", "")
	ann, impostor := must(s.login("ann", "first-secret")), must(s.login("ann", "guess"))
	s.configure(secured("a"), "tcp", "stomp", "")
	s.reload("reloaded")
	ann.Send("/queue/a", "")
	if err := impostor.Answer(testenv.Patience); err == nil || errors.Is(err, probe.ErrSilent) {
		t.Errorf("a client with a wrong password got %v", err)
	}
}
