package storage

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-stomp/stomp/v3/frame"
	"github.com/hashicorp/go-hclog"

	"baton/broker"
	"baton/broker/connector"
	"baton/broker/connector/stomp"
	"baton/failover"
	"baton/internal/peer"
	"baton/internal/testenv"
	"baton/internal/testenv/probe"
	"baton/lock/locktest"
	"baton/persistence/kahadb"
	"baton/persistence/kahadb/disk/disktest"
)

const queue = "/queue/orders"

// node is a broker in the test's process, on a simulated disk.
type node struct {
	*failover.Node
	disk    *disktest.Disk
	lock    *locktest.Memory
	address string
}

func startNode(t *testing.T, limits broker.Limits) *node {
	n := &node{disk: disktest.New(), lock: new(locktest.Memory), address: testenv.Address(t)}
	store, options := kahadb.DefaultOptions(), broker.DefaultOptions()
	store.Disk, store.MaxFileLength = n.disk, 256<<10
	limits.Memory, limits.Destinations, limits.Clients = options.Limits.Memory, options.Limits.Destinations, options.Limits.Clients
	options.Limits = limits
	n.Node = failover.NewNode(kahadb.New(store, n.lock), failover.Membership{}, options, func(b *broker.Broker) (func(), error) {
		listener, err := connector.Listen(connector.Options{Address: n.address}, hclog.NewNullLogger(), stomp.New(b, stomp.DefaultOptions()))
		return func() { listener.Close() }, err
	})
	ended := make(chan error)
	go func() { ended <- n.Run(t.Context()) }()
	t.Cleanup(func() { must(t, <-ended) })
	return n
}

func (n *node) dial(t *testing.T) *probe.Client {
	testenv.Eventually(t, "a master", func() bool { return n.State().Broker != nil })
	return probe.Dial(t, n.address)
}

var large = strings.Repeat("x", 100_000)

func TestAFullDiskRefusesSendsUntilConsumersHaveDrainedIt(t *testing.T) {
	t.Parallel()
	n := startNode(t, broker.Limits{FailIfNoSpace: true})
	producer, consumer := n.dial(t), n.dial(t)
	n.disk.SetCapacity(12 << 20)
	sent, err := 0, error(nil)
	for ; err == nil; sent++ {
		err = producer.Try(frame.SEND, large, "destination", queue)
	}
	if used := n.State().Broker.Usage().Store; !strings.Contains(err.Error(), "disk is full") || used > 12<<20 {
		t.Fatalf("with %d bytes stored: %v", used, err)
	}
	consumer.Subscribe(queue, "ack", "client-individual")
	for range sent - 1 {
		consumer.Do(frame.ACK, "", "id", consumer.Expect(large).Header.Get("ack"))
	}
	testenv.Eventually(t, "room", func() bool { return n.dial(t).Try(frame.SEND, "again", "destination", queue) == nil })
	consumer.Expect("again")
}

func TestAFullDiskHoldsASendUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	n := startNode(t, broker.Limits{})
	producer := n.dial(t)
	n.disk.SetCapacity(n.disk.Used())
	producer.Send(queue, large) // into the room of the reserve
	must(t, producer.Post(frame.SEND, "held", "destination", queue))
	if err := producer.Answer(probe.Quiet); !errors.Is(err, probe.ErrSilent) {
		t.Fatalf("the send was answered: %v", err)
	}
	n.disk.SetCapacity(0)
	must(t, producer.Answer(testenv.Patience))
	producer.Subscribe(queue).Expect(large, "held")
}

func TestAReadOnlyDiskDropsClientsUntilItIsWritable(t *testing.T) {
	t.Parallel()
	n := startNode(t, broker.Limits{})
	producer := n.dial(t)
	producer.Send(queue, "before")
	reopening := make(chan struct{}, 1)
	n.disk.Intercept(func(call disktest.Call) error {
		if call.Op == disktest.Edit && len(reopening) == 0 {
			reopening <- struct{}{}
		}
		if call.Changes() {
			return syscall.EROFS
		}
		return nil
	})
	if err := producer.Try(frame.SEND, "unconfirmed", "destination", queue); !errors.Is(err, probe.ErrClosed) {
		t.Fatalf("the send was answered: %v", err)
	}
	testenv.Eventually(t, "an attempt to open the store", func() bool { return len(reopening) > 0 })
	if peer.Listening(n.address) {
		t.Fatal("the port is open")
	}
	n.disk.Intercept(nil)
	client := n.dial(t)
	client.Send(queue, "after")
	client.Subscribe(queue).Expect("before", "after")
}

// TestClientsAreLetGoWhileTheDiskStillHangs ends the term as the store does after its long wait.
func TestClientsAreLetGoWhileTheDiskStillHangs(t *testing.T) {
	t.Parallel()
	n := startNode(t, broker.Limits{})
	producer := n.dial(t)
	producer.Send(queue, "before")
	hanging, answer := context.WithCancel(t.Context())
	n.disk.Intercept(func(disktest.Call) error {
		<-hanging.Done()
		return nil
	})
	must(t, producer.Post(frame.SEND, "unconfirmed", "destination", queue))
	if err := producer.Answer(probe.Quiet); !errors.Is(err, probe.ErrSilent) {
		t.Fatalf("the send was answered: %v", err)
	}
	must(t, n.lock.Evict(t.Context(), n.State().Epoch))
	if err := producer.Answer(testenv.Patience); !errors.Is(err, probe.ErrClosed) || peer.Listening(n.address) {
		t.Fatalf("the client was kept, or the port is open: %v", err)
	}
	testenv.Eventually(t, "the step down", func() bool { return n.State().Broker == nil })
	answer()
	n.dial(t).Subscribe(queue).Expect("before")
}

func TestAFlippedBitIsNeverDelivered(t *testing.T) {
	t.Parallel()
	baton := testenv.Baton(t, testenv.Config(t, "single.xml"), nil).WaitMaster()
	producer := probe.Dial(t, baton.STOMP)
	for number := range 3 {
		producer.Send(queue, body(number))
	}
	must(t, baton.Stop())
	path := filepath.Join(baton.Properties["activemq.data"], "kahadb", "db-1.log")
	data, err := os.ReadFile(path)
	must(t, err)
	data[bytes.Index(data, []byte(body(1)))+20] ^= 1
	must(t, os.WriteFile(path, data, 0o600))

	consumer := probe.Dial(t, baton.Start().WaitMaster().STOMP)
	must(t, consumer.Post(frame.SUBSCRIBE, "", "destination", queue, "id", "1", "ack", "client-individual"))
	for f := consumer.Poll(testenv.Patience); f != nil; f = consumer.Poll(testenv.Patience) {
		if string(f.Body) != body(0) {
			t.Fatalf("got %q", f.Body)
		}
	}
	baton.WaitLog(`db-1\.log at offset \d+.*baton store salvage`)
}
