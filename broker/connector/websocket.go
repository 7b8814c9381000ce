package connector

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"

	"github.com/coder/websocket"

	"baton/internal/wsstream"
)

// stompSubprotocols are the names that STOMP clients offer, best first.
var stompSubprotocols = []string{"v12.stomp", "v11.stomp", "v10.stomp", "stomp"}

// upgrade answers the client's HTTP request and puts a WebSocket around the stream. It reads the
// request itself, without an http.Server, so that the listener's limits cover this stage too.
func (c *Conn) upgrade(options *Options) error {
	limited := &io.LimitedReader{R: c.stream, N: LoginFrameLimit}
	answer := &upgradeAnswer{stream: c.stream, header: http.Header{}, input: bufio.NewReader(limited)}
	request, err := http.ReadRequest(answer.input)
	if err != nil {
		if limited.N > 0 && isHangUp(err) {
			return err
		}
		// The parser's error quotes the input, which may hold a secret.
		return answer.refuse(http.StatusBadRequest,
			fmt.Errorf("expected a WebSocket request of at most %d bytes", LoginFrameLimit))
	}
	limited.N = math.MaxInt64
	request.RemoteAddr = c.socket.RemoteAddr().String()
	if !isTrustedOrigin(request, options.AllowedOrigins) {
		if !options.LoginRequired {
			return answer.refuse(http.StatusForbidden, fmt.Errorf(
				"pages from %.100q may not connect: add it to allowedOrigins in the connector's URI, or require logins",
				request.Header.Get("Origin")))
		}
		// A browser presents its certificate for any page, so a foreign page must bring a password.
		c.certificates = nil
	}
	socket, err := websocket.Accept(answer, request, &websocket.AcceptOptions{
		Subprotocols:       stompSubprotocols,
		InsecureSkipVerify: true, // skips only the library's own check of the origin
	})
	if err != nil {
		return answer.refuse(answer.status, err)
	}
	c.stream, c.framed = wsstream.New(c.stream, socket), true
	return nil
}

// upgradeAnswer is the http.ResponseWriter for one upgrade request.
type upgradeAnswer struct {
	stream net.Conn
	input  *bufio.Reader
	header http.Header
	status int
}

func (a *upgradeAnswer) Header() http.Header    { return a.header }
func (a *upgradeAnswer) WriteHeader(status int) { a.status = status }

// Write discards the library's text for a refusal, which it also returns as an error.
func (a *upgradeAnswer) Write(text []byte) (int, error) { return len(text), nil }

func (a *upgradeAnswer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return a.stream, bufio.NewReadWriter(a.input, bufio.NewWriter(a.stream)), a.send(a.status, "")
}

func (a *upgradeAnswer) refuse(status int, cause error) error {
	a.header.Set("Content-Type", "text/plain; charset=utf-8")
	a.header.Set("Connection", "close")
	_ = a.send(status, cause.Error()+"\n")
	return cause
}

func (a *upgradeAnswer) send(status int, body string) error {
	var text bytes.Buffer
	fmt.Fprintf(&text, "HTTP/1.1 %d %s\r\n", status, http.StatusText(status))
	_ = a.header.Write(&text)
	text.WriteString("\r\n" + body)
	_, err := text.WriteTo(a.stream)
	return err
}
