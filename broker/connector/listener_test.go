package connector

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/hashicorp/go-hclog"

	"baton/internal/testenv"
)

// echo is a protocol whose connections start with its byte, and get back what they send.
type echo byte

func (e echo) Recognises(first byte) bool { return first == byte(e) }

func (e echo) Serve(conn *Conn) error {
	for {
		if _, err := conn.Input.Peek(1); err != nil {
			return err
		}
		data := conn.Input.Bytes()
		conn.Input.Discard(len(data))
		if _, err := fmt.Fprintf(conn, "%c>%s", e, data); err != nil {
			return err
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T, options Options) *Listener {
	t.Helper()
	if options.Address == "" {
		options.Address = "127.0.0.1:0"
	}
	listener, err := Listen(options, hclog.NewNullLogger(), echo('a'), echo('b'))
	must(t, err)
	t.Cleanup(func() { listener.Close(); listener.Wait() })
	return listener
}

func dial(t *testing.T, listener *Listener) net.Conn {
	t.Helper()
	socket, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	must(t, socket.SetDeadline(time.Now().Add(testenv.Patience)))
	t.Cleanup(func() { socket.Close() })
	return socket
}

// ask returns the answer to one byte; "" if the connection ends instead.
func ask(socket net.Conn, question string) string {
	_, _ = io.WriteString(socket, question)
	answer := make([]byte, 3)
	n, _ := io.ReadFull(socket, answer)
	return string(answer[:n])
}

func expectEnd(t *testing.T, socket net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, socket); !isHangUp(err) {
		t.Fatal(err)
	}
}

// testTLS returns a server's configuration, and an HTTP client that trusts it.
func testTLS(t *testing.T) (*tls.Config, *http.Client) {
	server := httptest.NewTLSServer(nil)
	t.Cleanup(server.Close)
	return &tls.Config{Certificates: server.TLS.Certificates}, server.Client()
}

func TestFirstByteChoosesTheProtocol(t *testing.T) {
	listener := listen(t, Options{})
	for question, want := range map[string]string{"a": "a>a", "b": "b>b", "c": ""} {
		if got := ask(dial(t, listener), question); got != want {
			t.Errorf("%s: got %q, want %q", question, got, want)
		}
	}
}

func TestMaxConnections(t *testing.T) {
	listener := listen(t, Options{MaxConnections: 1})
	first := dial(t, listener)
	if got := ask(first, "a") + ask(dial(t, listener), "b"); got != "a>a" {
		t.Fatalf("got %q from two connections", got)
	}
	first.Close()
	testenv.Eventually(t, "a free place", func() bool { return ask(dial(t, listener), "b") == "b>b" })
}

func TestLoginTimeoutCoversEveryStage(t *testing.T) {
	secure, _ := testTLS(t)
	for _, options := range []Options{{}, {TLS: secure}, {WebSocket: true}} {
		options.LoginTimeout = 50 * time.Millisecond
		expectEnd(t, dial(t, listen(t, options)))
	}
	talker := dial(t, listen(t, Options{LoginTimeout: 50 * time.Millisecond}))
	testenv.Eventually(t, "the end of a client that talks but never logs in", func() bool { return ask(talker, "a") == "" })
}

func TestCloseEndsConnectionsAndHandsThePortOn(t *testing.T) {
	old := listen(t, Options{Address: testenv.Address(t)})
	socket := dial(t, old)
	ask(socket, "a")
	time.AfterFunc(20*time.Millisecond, func() { old.Close() })
	successor := listen(t, Options{Address: old.Addr().String()})
	expectEnd(t, socket)
	if got := ask(dial(t, successor), "a"); got != "a>a" {
		t.Errorf("got %q", got)
	}
}

func TestSecureWebSocket(t *testing.T) {
	secure, client := testTLS(t)
	ctx := testenv.Context(t)
	socket, _, err := websocket.Dial(ctx, "wss://"+listen(t, Options{TLS: secure, WebSocket: true}).Addr().String()+"/any/path",
		&websocket.DialOptions{HTTPClient: client, Subprotocols: []string{"v10.stomp", "v12.stomp"}})
	must(t, err)
	defer func() { _ = socket.CloseNow() }()
	if socket.Subprotocol() != "v12.stomp" {
		t.Errorf("subprotocol %q", socket.Subprotocol())
	}
	for text, want := range map[string]websocket.MessageType{"aé": websocket.MessageText, "a\xff": websocket.MessageBinary} {
		must(t, socket.Write(ctx, websocket.MessageBinary, nil))
		must(t, socket.Write(ctx, websocket.MessageBinary, []byte(text)))
		if kind, got, err := socket.Read(ctx); kind != want || string(got) != "a>"+text {
			t.Errorf("%q: got %v %q, %v", text, kind, got, err)
		}
	}
}

func TestForeignPageNeedsABrokerWithLogins(t *testing.T) {
	for loginRequired, want := range map[bool]int{false: http.StatusForbidden, true: http.StatusSwitchingProtocols} {
		address := listen(t, Options{WebSocket: true, LoginRequired: loginRequired}).Addr().String()
		socket, response, err := websocket.Dial(testenv.Context(t), "ws://"+address,
			&websocket.DialOptions{HTTPHeader: http.Header{"Origin": {"https://stranger.test"}}})
		if response == nil || response.StatusCode != want {
			t.Fatalf("LoginRequired %v: got %v, %v", loginRequired, response, err)
		}
		if err == nil {
			_ = socket.CloseNow()
		}
	}
}

func TestWebSocketPortExplainsARefusal(t *testing.T) {
	listener := listen(t, Options{WebSocket: true})
	for request, want := range map[string]string{
		"CONNECT\npasscode:secret\n\n\x00":                        "expected a WebSocket request",
		"GET / HTTP/1.1\r\nLong: " + strings.Repeat("x", 100_000): "at most 32768 bytes",
		"GET / HTTP/1.1\r\nHost: mq\r\n\r\n":                      "426 Upgrade Required",
	} {
		socket := dial(t, listener)
		_, err := io.WriteString(socket, request)
		answer, readErr := io.ReadAll(socket)
		if errors.Join(err, readErr) != nil || !strings.Contains(string(answer), want) {
			t.Errorf("%.30q: got %q, %v, %v", request, answer, err, readErr)
		}
	}
}
