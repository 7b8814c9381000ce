package connector

import (
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"
)

func TestOriginRule(t *testing.T) {
	const remote, local = "192.0.2.1:5000", "127.0.0.1:5000"
	allowed := []string{"*.Partner.example", "https://shop.test:8443/"}
	for _, c := range []struct {
		origin, host, peer, header, value string
		trusted                           bool
	}{
		{"", "mq.example.com", remote, "", "", true},
		{"http://localhost:3000", "localhost:61614", local, "", "", true},
		{"http://[::1]:3000", "mq.example.com", remote, "", "", true},
		{"https://app.example.co.uk", "MQ.example.co.uk:61614", remote, "", "", true},
		{"http://intranet", "intranet:61614", remote, "", "", true},
		{"http://192.0.2.7:8080", "192.0.2.7:61614", remote, "", "", true},
		{"https://app.example.com", "127.0.0.1:61614", local, "X-Forwarded-Host", "app.example.com", true},
		{"https://app.example.com", "app.example.com", local, "X-Forwarded-For", "192.0.2.1", true},
		{"https://www.partner.example:444", "mq.example.com", remote, "", "", true},
		{"https://shop.test:8443", "mq.example.com", remote, "", "", true},
		{"http://shop.test:8443", "mq.example.com", remote, "", "", false},
		{"https://other.co.uk", "mq.example.co.uk", remote, "", "", false},
		{"http://198.51.2.7", "192.0.2.7:61614", remote, "", "", false},
		{"https://stranger.test", "localhost:61614", local, "", "", false},
		{"http://rebound.test", "rebound.test:61614", local, "", "", false},
		{"https://localhost.stranger.test", "localhost:61614", local, "", "", false},
		{"null", "", remote, "", "", false},
	} {
		request := &http.Request{Host: c.host, RemoteAddr: c.peer, Header: http.Header{"Origin": {c.origin}, c.header: {c.value}}}
		if got := isTrustedOrigin(request, allowed); got != c.trusted {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestForeignPageCannotUseTheBrowsersCertificate(t *testing.T) {
	for origin, want := range map[string]int{"http://localhost": 1, "https://stranger.test": 0} {
		socket, browser := net.Pipe()
		go func() {
			fmt.Fprintf(browser, "GET / HTTP/1.1\r\nHost: mq\r\nOrigin: %s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"+
				"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n", origin)
			_, _ = io.Copy(io.Discard, browser)
		}()
		conn := NewConn(socket, "test", time.Hour)
		conn.certificates = []*x509.Certificate{{}}
		must(t, conn.upgrade(&Options{LoginRequired: true}))
		if got := len(conn.Client("stomp", nil).Certificates); got != want {
			t.Errorf("%s logs in with %d certificates", origin, got)
		}
		socket.Close()
	}
}
