package link

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"syscall"
	"time"
)

// The handshake:
//
//	master   greeting, in the clear; TLS starts after it if it says so
//	master   its nonce
//	slave    its nonce, HMAC-SHA256(secret, "slave" | both nonces | TLS keying material)
//	master   the same for "master", or zeros if the slave's proof was wrong
//
// The slave goes first, so a stranger who connects gets nothing to test guesses against.
// The keying material ties the proofs to this TLS session, so that they cannot be relayed.
const (
	plainGreeting    = "BATON REPLICATION 1 TCP\n"
	tlsGreeting      = "BATON REPLICATION 1 TLS\n"
	nonceSize        = 32
	handshakeTimeout = 5 * time.Second
)

var (
	// ErrNoMaster is wrapped by the error for a connection that was refused or closed unanswered.
	ErrNoMaster = errors.New("no master answers there")
	// ErrSecret says that the two ends have different secrets.
	ErrSecret = errors.New("the two nodes have different values of securityToken")
)

// Credentials are what the nodes of a group share.
type Credentials struct {
	Secret string
	// TLS is nil for plain TCP. The slave checks the master's certificate against RootCAs.
	TLS *tls.Config
}

func (c Credentials) greeting() string {
	if c.TLS != nil {
		return tlsGreeting
	}
	return plainGreeting
}

// Accept is the master's side of the handshake. The caller closes conn.
func (c Credentials) Accept(conn net.Conn) (*Conn, error) {
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	if _, err := io.WriteString(conn, c.greeting()); err != nil {
		return nil, err
	}
	if c.TLS != nil {
		conn = tls.Server(conn, c.TLS)
	}
	mine := nonce()
	answer, err := exchange(conn, mine, nonceSize+sha256.Size)
	if err != nil {
		return nil, err
	}
	ofSlave, ofMaster, err := c.proofs(conn, mine, answer[:nonceSize])
	if err != nil {
		return nil, err
	}
	if !hmac.Equal(answer[nonceSize:], ofSlave) {
		_, _ = conn.Write(make([]byte, sha256.Size))
		return nil, ErrSecret
	}
	_, err = conn.Write(ofMaster)
	return newConn(conn), err
}

// TurnAway greets a connection that the caller is about to close, so that a slave does not take a
// busy master for a dead one.
func (c Credentials) TurnAway(conn net.Conn) { _, _ = io.WriteString(conn, c.greeting()) }

// Join is the slave's side of the handshake, with the master on that host. The caller closes conn.
func (c Credentials) Join(conn net.Conn, host string) (*Conn, error) {
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	if err := c.ReadGreeting(conn); err != nil {
		return nil, err
	}
	if c.TLS != nil {
		config := c.TLS.Clone()
		config.ServerName = host
		conn = tls.Client(conn, config)
	}
	theirs, mine := make([]byte, nonceSize), nonce()
	if _, err := io.ReadFull(conn, theirs); err != nil {
		return nil, err
	}
	ofSlave, ofMaster, err := c.proofs(conn, theirs, mine)
	if err != nil {
		return nil, err
	}
	answer, err := exchange(conn, slices.Concat(mine, ofSlave), sha256.Size)
	if err != nil {
		return nil, err
	}
	if !hmac.Equal(answer, ofMaster) {
		return nil, ErrSecret
	}
	return newConn(conn), nil
}

// ReadGreeting is the first step of Join. It succeeds if a master is at the other end.
func (c Credentials) ReadGreeting(conn net.Conn) error {
	greeting := make([]byte, len(plainGreeting))
	if _, err := io.ReadFull(conn, greeting); err != nil {
		return Classify(err)
	}
	switch string(greeting) {
	case c.greeting():
		return nil
	case plainGreeting, tlsGreeting:
		return errors.New("one node binds to ssl:// and the other to tcp://")
	}
	return fmt.Errorf("%w: that is not the replication port of this version of Baton", ErrProtocol)
}

// Classify wraps ErrNoMaster around the error of a dial or first read if it shows that the master's
// process is gone. A proxy or a container's port mapping accepts first and then closes.
func Classify(err error) error {
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: %w", ErrNoMaster, err)
	}
	return err
}

func (c Credentials) proofs(conn net.Conn, masterNonce, slaveNonce []byte) (ofSlave, ofMaster []byte, err error) {
	var session []byte
	if secure, ok := conn.(*tls.Conn); ok {
		state := secure.ConnectionState()
		session, err = state.ExportKeyingMaterial("EXPORTER-baton-replication", nil, sha256.Size)
	}
	prove := func(role string) []byte {
		mac := hmac.New(sha256.New, []byte(c.Secret))
		mac.Write(slices.Concat([]byte(role), masterNonce, slaveNonce, session))
		return mac.Sum(nil)
	}
	return prove("slave"), prove("master"), err
}

func nonce() []byte {
	random := make([]byte, nonceSize)
	_, _ = rand.Read(random) // It never fails.
	return random
}

func exchange(conn net.Conn, request []byte, answerSize int) ([]byte, error) {
	if _, err := conn.Write(request); err != nil {
		return nil, err
	}
	answer := make([]byte, answerSize)
	_, err := io.ReadFull(conn, answer)
	return answer, err
}
