package namesrv

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/hashicorp/go-hclog"

	"baton/internal/testenv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t testing.TB, options Options) *Server {
	t.Helper()
	if options.Log = hclog.NewNullLogger(); options.Address == "" {
		options.Address = testenv.Address(t)
	}
	s, err := Listen(options)
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func remotesOf(t testing.TB, servers ...*Server) (remotes []*Remote) {
	for _, s := range servers {
		one, err := Remotes([]string{s.Address()}, s.options.Token, nil)
		must(t, err)
		remotes = append(remotes, one...)
	}
	return remotes
}

// node is a master of the queues, or a slave if its epoch is 0.
func node(group, host string, epoch uint64, queues ...string) Registration {
	r := Registration{Cluster: DefaultCluster, Group: group, Master: epoch > 0, Node: Node{
		Name: host, Epoch: epoch, OpenWire: []string{"tcp://" + host + ":61616"}, STOMP: []string{"stomp://" + host + ":61613"},
	}}
	for _, queue := range queues {
		r.Destinations = append(r.Destinations, Destination{"queue://" + queue, Use{Readers: 2, Writers: 1, Permission: "rw"}})
	}
	return r
}

func join(t testing.TB, r Registration, servers ...*Server) *Registrar {
	t.Helper()
	registrar, err := Register(remotesOf(t, servers...), r, hclog.NewNullLogger())
	must(t, err)
	t.Cleanup(registrar.Close)
	return registrar
}

// ask makes a request with headers, which are names and values in turn.
func ask(t testing.TB, s *Server, method, path string, headers ...string) (*http.Response, string) {
	t.Helper()
	request, err := http.NewRequest(method, "http://"+s.Address()+path, nil)
	must(t, err)
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response, string(body)
}

func awaitAnswer(t testing.TB, s *Server, path, want string) {
	t.Helper()
	testenv.Eventually(t, path+" to answer "+want, func() bool {
		_, body := ask(t, s, "GET", path)
		return strings.TrimSpace(body) == want
	})
}

func routesOf(t testing.TB, s *Server, queue string) (routes []Route) {
	_, body := ask(t, s, "GET", "/v1/routes?queue="+queue)
	must(t, json.Unmarshal([]byte(body), &routes))
	return routes
}

func TestLookUps(t *testing.T) {
	t.Parallel()
	s := listen(t, Options{})
	join(t, node("one", "a2", 0), s)
	master := join(t, node("one", "a1", 1, "orders"), s)
	join(t, node(`"two"`, "b1", 1, "orders", "bills"), s)
	awaitAnswer(t, s, "/v1/failover/openwire?queue=orders", "tcp://b1:61616,tcp://a1:61616,tcp://a2:61616")
	awaitAnswer(t, s, "/v1/failover/stomp?queue=bills", "stomp://b1:61613")
	awaitAnswer(t, s, "/v1/failover/stomp?topic=bills&group=one", "stomp://a1:61613,stomp://a2:61613")
	if routes := routesOf(t, s, "bills"); len(routes) != 1 || routes[0].Group.Name != `"two"` || routes[0].Use != (Use{2, 1, "rw"}) {
		t.Errorf("got %+v", routes)
	}

	master.Close()
	awaitAnswer(t, s, "/v1/failover/openwire?queue=orders", "tcp://b1:61616,tcp://a2:61616")

	other := node("three", "c1", 1)
	other.Cluster, other.Node.OpenWire = "other", []string{"tcp://c1:1", "ssl://c1:2"}
	join(t, other, s)
	awaitAnswer(t, s, "/v1/failover/openwire?cluster=other", "ssl://c1:2")
	awaitAnswer(t, s, "/v1/failover/openwire?cluster=other&tls=false", "tcp://c1:1")
	if clusters, err := remotesOf(t, s)[0].Clusters(t.Context()); err != nil || len(clusters) != 2 || len(clusters[0].Groups) != 2 {
		t.Errorf("got %+v, %v", clusters, err)
	}
	for path, status := range map[string]int{
		"/v1/failover/openwire": 400, "/v1/failover/mqtt": 400, "/v1/routes": 400, "/v1/routes?queue=a&topic=b": 400,
		"/v1/clusters?wait=forever": 400, "/v1/clusters?quue=a": 400, "/v1/failover/stomp?group=none": 503,
	} {
		if response, body := ask(t, s, "GET", path); response.StatusCode != status {
			t.Errorf("%s: got %s %s", path, response.Status, body)
		}
	}
}

func TestWaitingForAChange(t *testing.T) {
	t.Parallel()
	s := listen(t, Options{})
	registrar := join(t, node("one", "a", 1, "orders"), s)
	awaitAnswer(t, s, "/v1/failover/stomp", "stomp://a:61613")
	first, _ := ask(t, s, "GET", "/v1/routes?queue=bills")
	tag := first.Header.Get("ETag")
	if response, _ := ask(t, s, "GET", "/v1/routes?queue=bills&wait=20ms", "If-None-Match", tag); response.StatusCode != http.StatusNotModified {
		t.Errorf("with no change: %s", response.Status)
	}
	time.AfterFunc(50*time.Millisecond, func() { registrar.Update(node("one", "a", 1, "other")) })
	time.AfterFunc(100*time.Millisecond, func() { registrar.Update(node("one", "a", 1, "bills")) })
	if _, body := ask(t, s, "GET", "/v1/routes?queue=bills&wait=1m", "If-None-Match", tag); !strings.Contains(body, `"name":"one"`) {
		t.Errorf("after a change: %s", body)
	}
}

func TestReadOnlyReachesEveryNameServerAndOutlastsThem(t *testing.T) {
	t.Parallel()
	told, other := listen(t, Options{}), listen(t, Options{})
	join(t, node("a/1", "a", 1, "orders"), told, other)
	join(t, node("b", "b", 1, "orders"), told, other)
	awaitAnswer(t, told, "/v1/failover/stomp", "stomp://a:61613,stomp://b:61613")
	must(t, remotesOf(t, told)[0].SetReadOnly(t.Context(), DefaultCluster, "a/1", true))
	awaitAnswer(t, other, "/v1/failover/stomp?access=read", "stomp://a:61613,stomp://b:61613")
	awaitAnswer(t, other, "/v1/failover/stomp", "stomp://b:61613")

	told.Close()
	other.Close()
	other = listen(t, Options{Address: other.Address()})
	awaitAnswer(t, other, "/v1/failover/stomp?access=read", "stomp://a:61613,stomp://b:61613")
	if routes := routesOf(t, other, "orders"); routes[0].Permission != "r" || routes[1].Permission != "rw" {
		t.Errorf("after a restart: %+v", routes)
	}
	must(t, remotesOf(t, other)[0].SetReadOnly(t.Context(), DefaultCluster, "a/1", false))
	awaitAnswer(t, other, "/v1/failover/stomp", "stomp://a:61613,stomp://b:61613")
}

// rawReport sends one report and no more, and returns the answer.
func rawReport(t *testing.T, s *Server, r report) (answer notice) {
	conn, _, err := websocket.Dial(t.Context(), "http://"+s.Address()+"/v1/register", nil)
	must(t, err)
	t.Cleanup(func() { _ = conn.CloseNow() })
	must(t, wsjson.Write(t.Context(), conn, r))
	must(t, wsjson.Read(t.Context(), conn, &answer))
	return answer
}

func TestASilentNodeIsEvicted(t *testing.T) {
	t.Parallel()
	s := listen(t, Options{Silence: 2 * time.Second})
	if answer := rawReport(t, s, report{Registration: node("g", "a", 0), Instance: "a"}); answer.Error != "" {
		t.Fatal(answer.Error)
	}
	awaitAnswer(t, s, "/v1/failover/stomp", errNoBroker.Error())
}

func TestBadRegistrationsAreRefused(t *testing.T) {
	t.Parallel()
	s := listen(t, Options{})
	for _, r := range []Registration{node("", "a", 0), node("g\n", "a", 0), node("g", "a:1,tcp://b", 0), node("g", "a:1?x=y&b", 0), node("g", "a", 1)} {
		if answer := rawReport(t, s, report{Registration: r, Instance: "a"}); answer.Error == "" {
			t.Errorf("accepted %+v", r)
		}
	}
	awaitAnswer(t, s, "/v1/clusters", "[]")
}

func TestDestinationsAreSentOnlyWhenTheyChange(t *testing.T) {
	t.Parallel()
	reports := make(chan report, 10)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		for err == nil {
			var next report
			err = wsjson.Read(t.Context(), conn, &next)
			reports <- next
		}
	}))
	defer listener.Close()
	registrar := join(t, node("g", "a", 1, "orders"), &Server{address: listener.Listener.Addr().String()})
	first := <-reports
	registrar.Update(node("g", "a", 2, "orders"))
	second := <-reports
	registrar.Update(node("g", "a", 2, "orders", "bills"))
	third := <-reports
	if got := fmt.Sprint(len(first.Destinations), second.Destinations == nil, len(third.Destinations), third.DataVersion-second.DataVersion); got != "1 true 2 1" {
		t.Errorf("got %s", got)
	}
}

func TestChangesNeedTheToken(t *testing.T) {
	t.Parallel()
	if _, err := Listen(Options{Address: ":0", Token: " \n"}); !errors.Is(err, ErrNeedsToken) {
		t.Errorf("beyond loopback with no token: %v", err)
	}
	const change = "/v1/clusters/default/groups/g/read-only"
	open, guarded := listen(t, Options{}), listen(t, Options{Token: "secret\r\n"})
	join(t, node("g", "a", 1), guarded)
	awaitAnswer(t, guarded, "/v1/failover/stomp", "stomp://a:61613")
	for _, test := range []struct {
		server       *Server
		method, path string
		headers      []string
		status       int
	}{
		{guarded, "PUT", change, nil, 401},
		{guarded, "GET", "/v1/register", []string{"Authorization", "Bearer wrong"}, 401},
		{guarded, "PUT", change, []string{"Authorization", "bearer secret"}, 204},
		{open, "PUT", change, nil, 404},
		{open, "GET", "/v1/register", []string{"Origin", "http://site.example"}, 403},
		{open, "GET", "/v1/clusters", []string{"Host", "site.example"}, 403},
	} {
		if response, body := ask(t, test.server, test.method, test.path, test.headers...); response.StatusCode != test.status {
			t.Errorf("%s %s %v: got %s %s", test.method, test.path, test.headers, response.Status, body)
		}
	}
}

func TestAddresses(t *testing.T) {
	remotes, err := Remotes([]string{"\ufeffa; b:1,", "HTTPS://[::1]/\r\n"}, "", nil)
	if got := fmt.Sprint(remotes); err != nil || got != "[http://a:9876 http://b:1 https://[::1]:9876]" {
		t.Errorf("got %s, %v", got, err)
	}
	for _, address := range []string{"", "tcp://a", "a:b", "user:secret@a", "a/path"} {
		if _, err := Remotes([]string{address}, "", nil); err == nil {
			t.Errorf("accepted %q", address)
		}
	}
}
