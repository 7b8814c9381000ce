package admin_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"baton/broker/admin/api"
	"baton/internal/testenv"
)

const logins = `<plugins><simpleAuthenticationPlugin anonymousAccessAllowed="true"><users>
	<authenticationUser username="boss" password="boss-secret" groups="admins"/>
	<authenticationUser username="clerk" password="clerk-secret" groups="clerks"/>
</users></simpleAuthenticationPlugin><authorizationPlugin><map><authorizationMap><authorizationEntries>
	<authorizationEntry queue="open" read="clerks" write="admins" admin="admins"/>
</authorizationEntries></authorizationMap></map></authorizationPlugin></plugins>`

var guardedPages = []string{"/", "/console/main.js", "/metrics", "/api/status", "/api/destinations", "/api/jolokia/version", "/admin/xml/queues.jsp"}

var changes = []string{
	"messages/send", "messages/delete", "messages/move", "messages/copy", "messages/retry", "destinations/create", "destinations/delete",
	"destinations/pause", "destinations/resume", "subscriptions/delete", "scheduled/delete", "connections/close", "handover",
}

func TestTheBrokersLoginsGuardAllButTheHealthChecks(t *testing.T) {
	t.Parallel()
	n := start(t, logins)
	boss, clerk := n.as("boss", "boss-secret"), n.as("clerk", "clerk-secret")
	equal(t, "health", n.page("/healthz")+n.page("/readyz"), "master\nmaster\n")
	for _, path := range guardedPages {
		for _, stranger := range []*node{n, n.as("boss", "wrong-secret"), n.as("anonymous", "")} {
			stranger.answers(401, "GET", path, "")
		}
		clerk.page(path)
	}
	for _, path := range changes {
		refused(t, n.try(path, struct{}{}), 401, "log in")
		refused(t, clerk.try(path, struct{}{}), 403, "may only look")
	}

	boss.send("open", "for all")
	boss.send("payroll\nforged line", "salary-secret")
	boss.post("messages/send", api.Send{Destination: "payroll", Body: "bonus-secret", DelayMillis: 3_600_000})
	clerk.holds("open", "for all")
	_, err := tryGet[api.Messages](clerk, "messages", "destination", "payroll")
	refused(t, err, 403, "")
	equal(t, "a job for a queue that may not be read", list[api.Job](clerk, "scheduled")[0].Message, nil)

	n.WaitLog(`made a change: user="boss" .*action=/api/messages/send .*payroll.*forged line`)
	n.WaitLog(`change has failed: user="clerk" .*action=/api/handover`)
	refused(t, clerk.try("destinations/delete", api.Target{Destination: "open"}), 403, "may only look")
	n.WaitLog(`change has failed: user="clerk" .*action=/api/destinations/delete request=.*open`)
	if log := n.Log(); strings.Contains(log, "secret") || strings.Contains(log, "\nforged") {
		t.Error("the log has a password, a body, or a line that a name has made")
	}
}

func TestChangesAreLoggedAtAnyLevel(t *testing.T) {
	t.Parallel()
	n := nodeOf(t, testenv.Baton(t, configWith(t, ""), nil, "--log-level", "error").WaitMaster())
	testenv.Eventually(t, "a change", func() bool { return n.try("destinations/create", api.Target{Destination: "q"}) == nil })
	n.post("messages/delete", api.Selection{Destination: "q", All: true})
	n.WaitLog(`(?s)begun a change.*made a change: .*action=/api/messages/delete`)
	if strings.Contains(n.Log(), "this node is the master") {
		t.Error("the rest of the log has lost its level")
	}
}

func TestRequestsFromOtherSitesAreRefused(t *testing.T) {
	t.Parallel()
	n := start(t, "")
	const send = `{"destination": "q"}`
	for _, headers := range [][]string{{"Origin", "http://other.example"}, {"Origin", "null"}, {"Sec-Fetch-Site", "same-site"}, {"Host", "other.example"}} {
		n.answers(403, "POST", "/api/messages/send", send, headers...)
	}
	for _, path := range guardedPages {
		n.answers(403, "GET", path, "", "Sec-Fetch-Site", "cross-site")
		n.answers(403, "GET", path, "", "Host", "other.example")
	}
	equal(t, "destinations", len(list[api.Destination](n, "destinations")), 0)
	n.page("/admin/", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document")
	n.answers(200, "POST", "/api/messages/send", send, "Origin", n.api.URL)
}

// startOnEveryAddress gives the admin port, and nothing else, to all of this host's addresses.
func startOnEveryAddress(t *testing.T, config string, properties testenv.Properties) *node {
	address := testenv.Address(t)
	b := testenv.Baton(t, config, properties, "--admin", strings.Replace(address, "127.0.0.1", "0.0.0.0", 1))
	b.Admin = address
	return nodeOf(t, b)
}

func TestBeyondLoopbackALoginIsNeeded(t *testing.T) {
	t.Parallel()
	config := configWith(t, "")
	n := startOnEveryAddress(t, config, nil).serving()
	n.page("/healthz")
	for _, path := range guardedPages {
		contains(t, n.answers(403, "GET", path, ""), "jetty-realm.properties")
	}

	realm := "\uFEFF# As an editor on Windows saves it\r\nadmin: admin, admin\r\nplain: pass word , admin\r\n" +
		"hashed: MD5:5f4dcc3b5aa765d61d8327deb882cf99, user\r\nhidden: OBF:1v2j1uum1xtv1zej1zer1xtn1uvk1v1v,admins\r\n"
	must(t, os.WriteFile(filepath.Join(filepath.Dir(config), "jetty-realm.properties"), []byte(realm), 0o600))
	n.Signal(syscall.SIGHUP)
	n.WaitLog("reloaded users")
	n.as("admin", "admin").answers(401, "GET", "/metrics", "")
	n.as("nobody", "").answers(401, "GET", "/metrics", "")
	equal(t, "who may change", []bool{
		n.as("plain", "pass word").status().MayChange, n.as("hashed", "password").status().MayChange, n.as("hidden", "password").status().MayChange,
	}, []bool{true, false, true})
}

func TestBehindAProxyALoginIsNeeded(t *testing.T) {
	t.Parallel()
	n := nodeOf(t, testenv.Baton(t, configWith(t, ""), nil, "--admin-url", "https://console.example")).serving()
	contains(t, n.answers(403, "GET", "/api/status", ""), "jetty-realm.properties")
}

func TestTheDefaultAddressIsOnLoopback(t *testing.T) {
	t.Parallel()
	master, slave := testenv.BatonPair(t, configWith(t, ""), nil, "--admin=")
	served := regexp.MustCompile(`url=(http://127\.0\.0\.1:8[12]\d\d)`)
	first, second := served.FindString(master.Log()), served.FindString(slave.Log())
	if first == "" || second == "" || first == second {
		t.Errorf("the nodes are at %q and %q, want two ports on loopback", first, second)
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil) // for its key, and a client that trusts it
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	must(t, err)
	keys := filepath.Join(t.TempDir(), "keys.pem")
	must(t, os.WriteFile(keys, append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})...), 0o600))

	url := "https://" + testenv.Address(t)
	config := configWith(t, `<sslContext><sslContext keyStore="`+keys+`"/></sslContext>`)
	n := nodeOf(t, testenv.Baton(t, config, nil, "--admin", url)).serving()
	n.api = api.Client{URL: url, HTTP: donor.Client()}
	equal(t, "URL", n.status().URL, url)

	testenv.Baton(t, configWith(t, ""), nil, "--admin", "https://"+testenv.Address(t)).WaitLog("needs a key")
}

// The image runs this config with these variables, and Compose and Kubernetes only set them.
func TestTheContainersConfigGivesTheConsoleItsLogin(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(testenv.Root(t), "deploy", "container.xml"))
	must(t, err)
	config := filepath.Join(t.TempDir(), "activemq.xml")
	onLoopback := strings.NewReplacer("0.0.0.0:61616", "127.0.0.1:${openwire.port}", "0.0.0.0:61613", "127.0.0.1:${stomp.port}")
	must(t, os.WriteFile(config, []byte(onLoopback.Replace(string(text))), 0o600))
	shared := testenv.Properties{"activemq.data": t.TempDir()}
	t.Setenv("BATON_USER", "admin")
	t.Setenv("BATON_PASSWORD", `a "<long>" pass:word`)
	t.Setenv("BATON_ADMIN_URL", "http://baton-0.baton:8161")
	master := startOnEveryAddress(t, config, shared).serving()
	t.Setenv("BATON_ADMIN_URL", "http://baton-1.baton:8161")
	slave := startOnEveryAddress(t, config, shared)
	slave.WaitSlave()

	equal(t, "a probe", slave.page("/healthz", "Host", "10.0.0.7:8161"), "slave\n")
	master.answers(401, "GET", "/metrics", "")
	master, slave = master.as("admin", os.Getenv("BATON_PASSWORD")), slave.as("admin", os.Getenv("BATON_PASSWORD"))
	master.answers(200, "POST", "/api/messages/send", `{"destination": "q"}`, "Host", "baton-0.baton:8161")
	slave.awaitMembers(2)
	equal(t, "the master", refused(t, slave.try("handover", api.Handover{}), 503, "slave"), "http://baton-0.baton:8161")
}
