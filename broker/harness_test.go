package broker

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"baton/persistence"
	"baton/persistence/memory"
	"baton/protocol/message"
	"baton/protocol/openwire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 20 * time.Second

// tester is the part of testing.T that property tests have too.
type tester interface {
	Helper()
	Fatalf(string, ...any)
	Cleanup(func())
}

func eventually(t tester, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(200 * time.Microsecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T comparable](t tester, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// rig is a broker under test.
type rig struct {
	*Broker
	t tester
}

func start(t tester, configure ...func(*Options)) rig {
	return startOn(t, memory.NewStore(), configure...)
}

func startOn(t tester, store persistence.Store, configure ...func(*Options)) rig {
	t.Helper()
	options := DefaultOptions()
	for _, f := range configure {
		f(&options)
	}
	b, err := New(options, store)
	must(t, err)
	t.Cleanup(func() {
		b.Close()
		_ = store.Close()
	})
	return rig{b, t}
}

// withPolicy makes one policy cover every destination.
func withPolicy(change func(*Policy)) func(*Options) {
	return func(o *Options) {
		policy := DefaultPolicy()
		change(&policy)
		o.Policies = append(o.Policies, policy)
	}
}

func (r rig) counts(name message.Destination) Counts {
	if list := r.Destinations(name); len(list) == 1 {
		return list[0].Counts
	}
	return Counts{}
}

// settle waits until no queue has work under way and every client has taken its output.
func (r rig) settle() {
	r.t.Helper()
	quiet := 0
	eventually(r.t, "the broker came to rest", func() bool {
		must(r.t, r.settled())
		quiet++
		for _, q := range r.queueList() {
			q.mu.Lock()
			if q.tending {
				quiet = 0
			}
			q.mu.Unlock()
		}
		for _, c := range r.connectionList() {
			c.mu.Lock()
			if c.outputBytes > 0 || len(c.outputs) > 0 || c.storing > 0 || len(c.blocked) > 0 && !r.memoryTight(0) {
				quiet = 0
			}
			c.mu.Unlock()
		}
		return quiet >= 2
	})
}

// peer plays a connector and its client.
type peer struct {
	*Connection
	t        tester
	sequence int64
	writer   sync.WaitGroup

	mu      sync.Mutex
	dropped error
}

// inbox is what one consumer has been given.
type inbox struct {
	peer     *peer
	consumer *Consumer
	outputs  []Output
}

type answer chan error

func (r rig) connect(change ...func(*Client)) *peer {
	r.t.Helper()
	p, err := r.tryConnect(change...)
	must(r.t, err)
	return p
}

func (r rig) tryConnect(change ...func(*Client)) (*peer, error) {
	p := &peer{t: r.t}
	client := Client{Info: &openwire.ConnectionInfo{ConnectionID: openwire.ConnectionID(r.NewConnectionID())}, Drop: func(err error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.dropped = err
		p.writer.Go(p.Close)
	}}
	for _, f := range change {
		f(&client)
	}
	var err error
	if p.Connection, err = r.Connect(client); err != nil {
		return nil, err
	}
	p.writer.Go(p.write)
	r.t.Cleanup(p.hangUp)
	return p, nil
}

func as(clientID string) func(*Client) { return func(c *Client) { c.Info.ClientID = clientID } }

func (p *peer) hangUp() {
	p.Close()
	p.writer.Wait()
}

func (p *peer) write() {
	for range p.Ready() {
		outputs, open := p.Take()
		p.mu.Lock()
		for _, o := range outputs {
			if o.Consumer != nil {
				box := o.Consumer.Attachment.(*inbox)
				box.outputs = append(box.outputs, o)
			} else if reply, ok := o.Token.(answer); ok {
				reply <- o.Err
			}
		}
		p.mu.Unlock()
		if p.Written(outputs); !open {
			return
		}
	}
}

// call makes a request and waits for its answer.
func (p *peer) call(request func(token any)) error {
	reply := make(answer, 1)
	request(reply)
	p.Flush()
	select {
	case err := <-reply:
		return err
	case <-time.After(patience):
		return errors.New("no answer")
	}
}

// message makes a persistent message. Properties are given as name, value, name, value.
func (p *peer) message(to message.Destination, text string, properties ...any) *message.Message {
	p.sequence++
	m := &message.Message{
		ID:          message.ID{Producer: message.ProducerID{Connection: p.id, Session: 1, Value: 1}, Sequence: p.sequence},
		Destination: to, Kind: message.Bytes, Priority: message.DefaultPriority, Persistent: true,
		Timestamp: nowMillis(), Body: []byte(text),
	}
	for pair := range slices.Chunk(properties, 2) {
		m.Properties = m.Properties.With(pair[0].(string), pair[1])
	}
	return m
}

func (p *peer) trySend(m *message.Message, tx *Transaction) error {
	return p.call(func(token any) { p.Send(m, tx, token) })
}

func (p *peer) send(messages ...*message.Message) {
	p.t.Helper()
	for _, m := range messages {
		p.Send(m, nil, nil)
		p.Flush()
	}
	must(p.t, p.call(func(token any) { p.Reply(token, nil) }))
}

func (p *peer) sendTexts(to message.Destination, texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		p.send(p.message(to, text))
	}
}

func (p *peer) trySubscribe(name message.Destination, change ...func(*openwire.ConsumerInfo)) (*inbox, error) {
	p.sequence++
	info := &openwire.ConsumerInfo{ConsumerID: openwire.ConsumerID{Connection: p.id, Value: p.sequence}, Destination: name, PrefetchSize: 1000}
	for _, f := range change {
		f(info)
	}
	box := &inbox{peer: p}
	var err error
	box.consumer, err = p.Subscribe(info, SubscribeOptions{Attachment: box}, nil)
	return box, err
}

func (p *peer) subscribe(name message.Destination, change ...func(*openwire.ConsumerInfo)) *inbox {
	p.t.Helper()
	box, err := p.trySubscribe(name, change...)
	must(p.t, err)
	return box
}

func prefetch(n int) func(*openwire.ConsumerInfo) {
	return func(i *openwire.ConsumerInfo) { i.PrefetchSize = int32(n) }
}

func selecting(text string) func(*openwire.ConsumerInfo) {
	return func(i *openwire.ConsumerInfo) { i.Selector = text }
}

func named(name string) func(*openwire.ConsumerInfo) {
	return func(i *openwire.ConsumerInfo) { i.SubscriptionName = name }
}

func browsing(i *openwire.ConsumerInfo) { i.Browser = true }

// drain takes what has come so far.
func (b *inbox) drain() []Output {
	b.peer.mu.Lock()
	defer b.peer.mu.Unlock()
	outputs := b.outputs
	b.outputs = nil
	return outputs
}

// take waits for the next n outputs.
func (b *inbox) take(n int) (outputs []Output) {
	b.peer.t.Helper()
	eventually(b.peer.t, fmt.Sprintf("%d deliveries from %s", n, b.consumer.Info.Destination), func() bool {
		b.peer.mu.Lock()
		defer b.peer.mu.Unlock()
		if len(b.outputs) < n {
			return false
		}
		outputs, b.outputs = b.outputs[:n:n], b.outputs[n:]
		return true
	})
	return outputs
}

func texts(outputs []Output) (list []string) {
	for _, o := range outputs {
		if o.Message == nil {
			list = append(list, "end")
		} else {
			list = append(list, string(o.Message.Body))
		}
	}
	return list
}

// expect takes these messages, after which nothing more may be on its way.
func (b *inbox) expect(want ...string) []Output {
	b.peer.t.Helper()
	outputs := b.take(len(want))
	rig{b.peer.broker, b.peer.t}.settle()
	equal(b.peer.t, "deliveries from "+b.consumer.Info.Destination.String(), texts(append(outputs, b.drain()...)), want)
	return outputs
}

func (b *inbox) tryAck(ack Ack, tx *Transaction) error {
	return b.peer.call(func(token any) { b.peer.Ack(b.consumer, ack, tx, token) })
}

func (b *inbox) ack(outputs ...Output) {
	b.peer.t.Helper()
	for _, o := range outputs {
		b.peer.Ack(b.consumer, Ack{Tag: o.Tag}, nil, nil)
	}
	must(b.peer.t, b.peer.call(func(token any) { b.peer.Reply(token, nil) }))
}

func (b *inbox) close() { b.peer.Unsubscribe(b.consumer, DeliveredAll) }

func numbers(from, to int) (list []string) {
	for i := from; i < to; i++ {
		list = append(list, fmt.Sprint(i))
	}
	return list
}

func property(o Output, name string) any {
	value, _ := o.Message.Properties.Get(name)
	return value
}

var (
	orders = message.NewQueue("orders")
	news   = message.NewTopic("news")
	dlq    = message.NewQueue("ActiveMQ.DLQ")
)
