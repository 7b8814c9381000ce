package connector

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"
)

// Dial connects to another broker, which has until the timeout to let Run start. Secure is nil for plain TCP.
func Dial(ctx context.Context, name, address string, secure *tls.Config, timeout time.Duration) (*Conn, error) {
	socket, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	conn := NewConn(socket, name, timeout)
	if secure != nil {
		if err := conn.encrypt(ctx, tls.Client(socket, secure)); err != nil {
			socket.Close()
			return nil, err
		}
	}
	return conn, nil
}

// encrypt makes the handshake, and notes the peer's certificates.
func (c *Conn) encrypt(ctx context.Context, secure *tls.Conn) error {
	if err := secure.HandshakeContext(ctx); err != nil {
		return fmt.Errorf("TLS handshake: %w", err)
	}
	c.stream = secure
	if chains := secure.ConnectionState().VerifiedChains; len(chains) > 0 {
		c.certificates = chains[0]
	}
	return nil
}
