// Package proxy is a TCP relay that can be cut, which lets a drill partition a network without root.
//
// A cut is a black hole, as a real partition is: nothing passes, not even the news that the other
// end has closed, and new connections hang. What was held back passes when the cut heals.
package proxy

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const dialTimeout = 5 * time.Second

// Proxy relays the connections made to one loopback address. It is safe for concurrent use.
type Proxy struct {
	listener net.Listener
	target   string
	relays   sync.WaitGroup
	delay    atomic.Int64

	mutex sync.Mutex
	// changed is signalled when the cut heals and when a link is dropped.
	changed sync.Cond
	cut     *cut
	links   map[*link]bool // nil once closed
}

// cut is one partition. It is a pointer, so that a link can remember which it was judged under.
type cut struct{ affects func(client net.Conn) bool }

// link is one relayed connection.
type link struct {
	client, server net.Conn
	judged         *cut
	affected       bool
}

// Listen starts relaying from an address to a target.
func Listen(address, target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, target: target, links: map[*link]bool{}}
	p.changed.L = &p.mutex
	p.relays.Go(p.accept)
	return p, nil
}

// Address returns where the proxy listens.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Cut stops all traffic until Heal.
func (p *Proxy) Cut() { p.set(&cut{func(net.Conn) bool { return true }}) }

// CutProcess stops the traffic of the connections that one process makes, until Heal.
func (p *Proxy) CutProcess(pid int) {
	p.set(&cut{func(client net.Conn) bool { return madeBy(pid, client) }})
}

// Delay holds all that is read for that long before passing it on, in each direction.
func (p *Proxy) Delay(delay time.Duration) { p.delay.Store(int64(delay)) }

// Heal ends a cut.
func (p *Proxy) Heal() { p.set(nil) }

func (p *Proxy) set(c *cut) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.cut = c
	p.changed.Broadcast()
}

// Reset closes every connection, and loses what a cut holds back.
func (p *Proxy) Reset() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.dropAll()
}

// Close stops the proxy and closes its connections.
func (p *Proxy) Close() {
	p.listener.Close()
	p.mutex.Lock()
	p.dropAll()
	p.links = nil
	p.mutex.Unlock()
	p.relays.Wait()
}

func (p *Proxy) dropAll() {
	for l := range p.links {
		p.drop(l)
	}
}

func (p *Proxy) drop(l *link) {
	l.client.Close()
	if l.server != nil {
		l.server.Close()
	}
	delete(p.links, l)
	p.changed.Broadcast()
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.relays.Go(func() { p.relay(&link{client: client}) })
	}
}

// relay closes the client at once if the target refuses, which is as near as it can come to refusing.
func (p *Proxy) relay(l *link) {
	p.mutex.Lock()
	if p.links != nil {
		p.links[l] = true
	}
	p.mutex.Unlock()
	defer p.end(l)
	if !p.pass(l) {
		return
	}
	server, err := net.DialTimeout("tcp", p.target, dialTimeout)
	if err != nil {
		return
	}
	p.mutex.Lock()
	l.server = server
	p.mutex.Unlock()
	p.relays.Go(func() {
		defer p.end(l)
		p.forward(l, l.client, server)
	})
	p.forward(l, server, l.client)
}

func (p *Proxy) end(l *link) {
	p.pass(l)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.drop(l)
}

func (p *Proxy) forward(l *link, to, from net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !p.pass(l) {
			return
		}
		time.Sleep(time.Duration(p.delay.Load()))
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// pass waits while the link is cut, and reports whether it is still open.
func (p *Proxy) pass(l *link) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for p.links[l] && p.cut != nil {
		if l.judged != p.cut {
			l.judged, l.affected = p.cut, p.cut.affects(l.client)
		}
		if !l.affected {
			break
		}
		p.changed.Wait()
	}
	return p.links[l]
}
