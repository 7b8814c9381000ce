package broker

import (
	"crypto/x509"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"baton/broker/auth"
	"baton/protocol/message"
	"baton/protocol/openwire"
)

// Client describes the other end of a connection.
type Client struct {
	Info *openwire.ConnectionInfo
	// Protocol, Connector and Remote are for logs and reports.
	Protocol  string
	Connector string
	Remote    string
	// Certificates is the verified chain of a TLS client.
	Certificates []*x509.Certificate
	// Network is set if the other end is a bridge.
	Network bool
	// Drop asks the connector to close the socket, and then the Connection as usual. It must not block.
	Drop func(error)
}

// Connection is a client's presence in the broker. Two goroutines drive it: a writer, which calls
// Ready, Take and Written, and a reader, which calls all other methods and lastly Close. Any
// goroutine may call Post and Abort.
type Connection struct {
	broker    *Broker
	client    Client
	id        string
	since     time.Time
	principal atomic.Pointer[auth.Principal]
	accounts  *accounts
	ready     chan struct{}
	// gone is closed when the broker has let go of all that the connection had.
	gone     chan struct{}
	teardown sync.Once

	// input guards the reader's state, which the retrying of held sends shares.
	input      sync.Mutex
	work       *work
	routes     map[message.Destination]*route
	routeBytes int
	lastRoute  *route
	held       []send
	retrying   bool
	heldBytes  atomic.Int64
	blockedBy  atomic.Pointer[shortage]
	// pausedUntil is when pacing lets the reader go on; 0 if it is not paced.
	pausedUntil atomic.Int64

	// These are guarded by the broker's mu, and transactions by its txMu.
	producers    map[message.ProducerID]*openwire.ProducerInfo
	temporaries  map[*destination]struct{}
	transactions map[message.TransactionID]*Transaction
	// temporaryPath is the path of the temporary destination that a bridge is making.
	temporaryPath []string
	// announced holds the far consumers that a bridge has reported.
	announced map[openwire.ConsumerID]*openwire.ConsumerInfo

	// spare belongs to the writer.
	spare []Output

	// mu guards the rest, and the flights of the consumers. changed tells of progress in it.
	mu        sync.Mutex
	changed   sync.Cond
	consumers map[*Consumer]struct{}
	outputs   []Output
	// outputBytes is the size of the deliveries that are not written yet.
	outputBytes int64
	// flightBytes is the sum of the consumers' heldBytes.
	flightBytes int64
	// writes counts the calls of Written, and unread is what housekeeping has seen of it.
	writes  int64
	unread  unread
	woken   bool
	blocked []*Consumer
	// storing counts the works that wait for the store.
	storing      int
	storingBytes int64
	// unsynced is set while a lazy acknowledgement may not be durable.
	unsynced        bool
	aborted, closed bool
}

// replaceTimeout is how long a reconnecting client waits for its old connection to be cleared away.
const replaceTimeout = 10 * time.Second

// Connect logs a client in. A connection with the same id is taken to be its own, half dead, and is
// replaced.
func (b *Broker) Connect(client Client) (*Connection, error) {
	info := *client.Info
	if len(info.ClientID) > MaxNameLength || len(info.ConnectionID) > MaxNameLength {
		return nil, refuse(ErrInvalidClientID, "a client or connection id is longer than %d bytes", MaxNameLength)
	}
	security := b.settings.Load().security
	principal, err := security.Login(info.UserName, info.Password, client.Certificates)
	if err != nil {
		return nil, refuse(ErrSecurity, "%v", err)
	}
	info.Password, client.Info = "", &info
	c := b.newConnection(client)
	c.principal.Store(principal)
	for {
		old, err := b.enrol(c)
		if old == nil {
			if err != nil {
				return nil, err
			}
			if b.settings.Load().security != security {
				c.recheck() // A reload has come between the login and the enrolment.
			}
			return c, nil
		}
		if old.id == c.id && old.userName() == c.userName() {
			old.drop(errors.New("the client has reconnected"))
		} else if !old.leaving() {
			return nil, err
		}
		select {
		case <-old.gone:
		case <-time.After(replaceTimeout):
			return nil, err
		}
	}
}

func (b *Broker) newConnection(client Client) *Connection {
	c := &Connection{
		broker: b, client: client, id: string(client.Info.ConnectionID), since: time.Now(), accounts: b.budgets.open(),
		ready: make(chan struct{}, 1), gone: make(chan struct{}),
		producers:    map[message.ProducerID]*openwire.ProducerInfo{},
		temporaries:  map[*destination]struct{}{},
		transactions: map[message.TransactionID]*Transaction{},
		consumers:    map[*Consumer]struct{}{},
	}
	c.changed.L = &c.mu
	return c
}

// enrol registers a connection, or returns the one that is in its way.
func (b *Broker) enrol(c *Connection) (*Connection, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.running() {
		return nil, ErrClosed
	}
	clientID := c.client.Info.ClientID
	old := b.connections[c.id]
	if old == nil && clientID != "" {
		old = b.clientIDs[clientID]
	}
	if old != nil {
		return old, refuse(ErrInvalidClientID, "Broker: %s - Client: %s already connected from %s", b.options.Name, clientID, old.client.Remote)
	}
	b.connections[c.id] = c
	if clientID != "" {
		b.clientIDs[clientID] = c
	}
	b.advise(connectionTopic, nil, c.client.Info)
	return nil, nil
}

func (c *Connection) leaving() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.aborted
}

// drop ends a connection on the broker's initiative.
func (c *Connection) drop(cause error) {
	c.Abort()
	if c.client.Drop != nil {
		c.client.Drop(cause)
	}
}

// unanswerable closes the output of a connection whose request has an unknown outcome, so that its
// client asks the next master.
func (c *Connection) unanswerable(err error) error {
	c.mu.Lock()
	c.closed, c.outputs = true, nil
	c.mu.Unlock()
	c.drop(err)
	return ErrClosed
}

// Abort says that the socket is of no more use, and frees a reader that waits in Flush or Drain.
func (c *Connection) Abort() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.aborted = true
	c.changed.Broadcast()
}

// Disconnect ends a connection in good order: it waits for held sends, lets go of everything, and
// answers token only then, so that the client may use its id again at once.
func (c *Connection) Disconnect(token any) {
	c.Drain()
	if c.release() {
		c.Reply(token, nil)
	}
	c.Close()
}

// Close ends the connection. Its open transactions are rolled back, and the messages in flight are
// delivered again.
func (c *Connection) Close() {
	c.release()
	c.sync()
	c.mu.Lock()
	c.aborted, c.closed = true, true
	c.mu.Unlock()
	signal(c.ready)
}

// release lets go of all that the connection has, and reports whether every send was carried out.
func (c *Connection) release() (complete bool) {
	complete = true
	c.teardown.Do(func() {
		b := c.broker
		c.input.Lock()
		if complete = len(c.held) == 0; !complete {
			b.log.Warn("a client left while flow control held its sends; they were never confirmed",
				"client", c.client.Remote, "sends", len(c.held))
		}
		for i := range c.held {
			b.heldBytes.Add(-c.held[i].size())
		}
		c.held = nil
		c.syncLocked()
		c.input.Unlock()

		b.txMu.Lock()
		transactions := slices.Collect(maps.Values(c.transactions))
		b.txMu.Unlock()
		for _, tx := range transactions {
			tx.abandon()
		}
		// All stop first, so that none is given what another gives back.
		consumers := c.consumerList()
		c.stop(consumers...)
		for _, consumer := range consumers {
			c.removeConsumer(consumer, DeliveredAll)
		}
		b.dismiss(c)
		close(c.gone)
	})
	return complete
}

func (c *Connection) consumerList() []*Consumer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.consumers))
}

func (b *Broker) dismiss(c *Connection) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id := range c.producers {
		c.removeProducer(id)
	}
	for d := range c.temporaries {
		b.remove(d)
	}
	delete(b.connections, c.id)
	delete(b.clientIDs, c.client.Info.ClientID)
	b.advise(connectionTopic, nil, &openwire.RemoveInfo{ObjectID: c.client.Info.ConnectionID, LastDeliveredSequenceID: DeliveredAll})
}
