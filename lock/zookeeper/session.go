package zookeeper

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/hashicorp/go-hclog"
)

// session is one ZooKeeper session. It is thrown away after a failure, never repaired: a client
// that has seen later data than the servers have, as after a restore, is refused for ever.
type session struct {
	*zk.Conn
	granted atomic.Int64 // the timeout, as a time.Duration
	// stretch multiplies the waits for an answer. It is 1 once the session is set up.
	stretch atomic.Int64
}

// connect opens a session, logs in and makes sure that the group's nodes exist.
//
// Each failure doubles the patience of the next try. A new session costs the servers a synced
// write, so slow ones would be kept slow, and never be reached, by tries that all give up early.
func (l *Locker) connect(ctx context.Context) (*session, error) {
	s := new(session)
	s.granted.Store(int64(l.options.SessionTimeout))
	s.stretch.Store(1 << min(l.failures.Load(), maxDoublings))
	logger := l.options.Logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug})
	var err error
	s.Conn, _, err = zk.Connect(l.servers, l.options.SessionTimeout,
		zk.WithLogger(logger), zk.WithHostProvider(new(rotation)), zk.WithDialer(s.dial))
	if err != nil {
		return nil, err
	}
	if err := s.do(ctx, func() error { return l.prepare(s) }); err != nil {
		l.failures.Add(1)
		go s.Close()
		return nil, err
	}
	l.failures.Store(0)
	s.stretch.Store(1)
	return s, nil
}

func (s *session) timeout() time.Duration { return time.Duration(s.granted.Load()) }

// do bounds calls of the client library, which take no context. If it gives up they go on until
// the session is closed, so the caller must read what they set only after success.
func (s *session) do(ctx context.Context, calls func() error) error {
	result := make(chan error, 1)
	go func() { result <- calls() }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(max(s.timeout(), s.stretched(minPatience))):
		return errors.New("ZooKeeper does not answer")
	}
}

const (
	// minPatience keeps a short session timeout from failing a set-up that takes many round trips.
	minPatience  = 2 * time.Second
	maxDoublings = 3
)

func (s *session) stretched(wait time.Duration) time.Duration {
	return wait * time.Duration(s.stretch.Load())
}

func (l *Locker) prepare(s *session) error {
	if l.options.User != "" {
		if err := s.AddAuth("digest", []byte(l.options.User+":"+l.options.Password)); err != nil {
			return err
		}
	}
	exists, _, err := s.Exists(l.epochPath)
	if err == nil && !exists {
		err = l.createNodes(s)
	}
	if err == nil && l.options.User != "" {
		err = l.closeOpenNodes(s)
	}
	return err
}

// createNodes leaves the parents of the group's path open, since other groups may share them.
func (l *Locker) createNodes(s *session) error {
	path := ""
	for name := range strings.SplitSeq(l.epochPath[1:], "/") {
		path += "/" + name
		acl := l.acl
		if len(path) < len(l.root) {
			acl = zk.WorldACL(zk.PermAll)
		}
		exists, _, err := s.Exists(path)
		if err == nil && !exists {
			_, err = s.Create(path, nil, zk.FlagPersistent, acl)
		}
		if err != nil && !errors.Is(err, zk.ErrNodeExists) {
			return err
		}
	}
	return nil
}

// closeOpenNodes protects nodes that were made before the group had a password.
// It leaves alone an ACL that an operator has set.
func (l *Locker) closeOpenNodes(s *session) error {
	for _, path := range []string{l.root, l.epochPath, l.recordPath} {
		acl, _, err := s.GetACL(path)
		if err == nil && len(acl) == 1 && acl[0] == zk.WorldACL(zk.PermAll)[0] {
			_, err = s.SetACL(path, l.acl, -1)
		}
		if err != nil && !errors.Is(err, zk.ErrNoNode) {
			return err
		}
	}
	return nil
}

// rotation is a zk.HostProvider that leaves names to the dialer. The library's own resolves them
// once, and fails if any server's name is missing, as that of a stopped container is.
type rotation struct {
	servers     []string
	next, tried int
}

func (r *rotation) Init(servers []string) error { r.servers = servers; return nil }
func (r *rotation) Len() int                    { return len(r.servers) }
func (r *rotation) Connected()                  { r.tried = 0 }

func (r *rotation) Next() (server string, pause bool) {
	if pause = r.tried == len(r.servers); pause {
		r.tried = 0
	}
	r.tried++
	r.next = (r.next + 1) % len(r.servers)
	return r.servers[r.next], pause
}

func (s *session) dial(network, address string, timeout time.Duration) (net.Conn, error) {
	conn, err := net.DialTimeout(network, address, timeout)
	if err != nil {
		return nil, err
	}
	return &serverConn{Conn: conn, session: s, patience: s.stretched(timeout)}, nil
}

// serverConn looks at a server's first answer, for two things that the library does not offer: the
// timeout that was granted, and moving on from a frozen server while the session can still be saved.
type serverConn struct {
	net.Conn
	session  *session
	patience time.Duration
	reader   io.Reader
}

func (c *serverConn) Read(buffer []byte) (int, error) {
	if c.reader == nil {
		var head [12]byte // int32 length, int32 protocol version, int32 timeout in milliseconds
		_ = c.SetReadDeadline(time.Now().Add(c.patience))
		if _, err := io.ReadFull(c.Conn, head[:]); err != nil {
			return 0, err
		}
		if binary.BigEndian.Uint32(head[4:]) != 0 {
			return 0, errors.New("the server is not ZooKeeper")
		}
		if granted := binary.BigEndian.Uint32(head[8:]); granted > 0 {
			c.session.granted.Store(int64(granted) * int64(time.Millisecond))
		}
		c.reader = io.MultiReader(bytes.NewReader(head[:]), c.Conn)
	}
	return c.reader.Read(buffer)
}
