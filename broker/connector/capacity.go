package connector

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

// maxRefusals is how many clients at once may be told why they are turned away. Others are only closed.
const maxRefusals = 8

// Capacity is what the listeners of one process share: its connections, and memory for large frames.
type Capacity struct {
	connections int
	refusals    chan struct{}
	frames      frameBudget

	mutex sync.Mutex
	open  connections
}

// NewCapacity allows a number of connections, whose large frames may take frameBytes together.
func NewCapacity(connections int, frameBytes int64) *Capacity {
	c := &Capacity{connections: connections, refusals: make(chan struct{}, maxRefusals)}
	c.frames.limit, c.frames.holders = frameBytes, map[*claim]struct{}{}
	return c
}

func (c *Capacity) enter(conn *Conn) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.open.add(conn, c.connections) {
		return fmt.Errorf("the broker has the %d connections that its open files (ulimit -n) and memory allow", c.connections)
	}
	return nil
}

func (c *Capacity) leave(conn *Conn) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	delete(c.open.set, conn)
}

// connections is a set with a limit. The zero value is empty.
type connections struct {
	set      map[*Conn]struct{}
	lastShed time.Time
}

// add reports whether there was room; a limit of 0 is none. If not, it makes room for the next try.
func (s *connections) add(conn *Conn, limit int) bool {
	if limit > 0 && len(s.set) >= limit {
		s.shed()
		return false
	}
	if s.set == nil {
		s.set = map[*Conn]struct{}{}
	}
	s.set[conn] = struct{}{}
	return true
}

// shed drops the peers whose time for a login is over. OpenWire lets them stay, because Java clients
// log in only at a connection's first use, but they must not keep out those who would log in.
func (s *connections) shed() {
	if now := time.Now(); now.Sub(s.lastShed) >= time.Second {
		s.lastShed = now
		for conn := range s.set {
			if conn.abort.Load() == nil && now.After(conn.loginDue) {
				conn.Drop(errNeverLoggedIn)
			}
		}
	}
}

var errNeverLoggedIn = errors.New("it has not logged in, and another client needs its place")
