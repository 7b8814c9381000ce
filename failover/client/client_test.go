package client_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"baton/failover/client"
	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

// deafConn can lose what the broker says, while what the client says still arrives.
type deafConn struct {
	net.Conn
	deaf *atomic.Bool
}

func (c deafConn) Read(buffer []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(buffer); err != nil || !c.deaf.Load() {
			return n, err
		}
	}
}

func deafWhile(deaf *atomic.Bool) client.Options {
	return client.Options{HeartBeat: -1, Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return deafConn{conn, deaf}, err
	}}
}

// awaitStored waits until a broker has stored that many numbers, and leaves them there.
func awaitStored(t *testing.T, b *testenv.Broker, queue string, count int) {
	watcher := probe.Dial(t, b.STOMP).Subscribe(queue, "ack", "client")
	watcher.Expect(numbers(count)...)
	watcher.Do("DISCONNECT", "")
}

func TestResendsAfterAKillAreStoredOnce(t *testing.T) {
	t.Parallel()
	master, slave := testenv.BatonPair(t, testenv.Config(t, "single.xml"), nil)
	var deaf atomic.Bool
	c := dial(t, failover("", master.STOMP, slave.STOMP), deafWhile(&deaf))
	early := subscribe(t, c, "/queue/later", client.SubscribeOptions{})

	deaf.Store(true)
	sendNumbers(t, c, "/queue/q", 0, 1000) // a whole window, of which no receipt arrives
	awaitStored(t, master, "/queue/q", 1000)
	master.Kill()
	deaf.Store(false)
	sendNumbers(t, c, "/queue/q", 1000, 3000)
	must(t, c.Flush(testenv.Context(t)))

	expectOnly(t, c, "/queue/q", numbers(3000)...)
	must(t, c.Send(testenv.Context(t), text("/queue/later", "resubscribed")))
	expect(t, early, "resubscribed")
}

func TestAnAcknowledgementThatIsCutOffCausesNoRepeat(t *testing.T) {
	t.Parallel()
	relay := relayTo(t, single(t))
	c, ctx := dial(t, relay.Address(), client.Options{}), testenv.Context(t)
	must(t, sendNumbers(t, c, "/queue/q", 0, 3).Wait(ctx))
	s := subscribe(t, c, "/queue/q", client.SubscribeOptions{})
	first, err := s.Receive(ctx)
	must(t, err)
	relay.Cut()
	receipt := first.Ack()
	relay.Reset()
	relay.Heal()
	if err := receipt.Wait(ctx); !errors.Is(err, client.ErrInterrupted) {
		t.Fatalf("got %v", err)
	}
	must(t, expect(t, s, "1", "2").Ack().Wait(ctx))
	must(t, s.Close(ctx))
	expectOnly(t, c, "/queue/q")
}

func TestASilentBrokerIsGivenUp(t *testing.T) {
	t.Parallel()
	b := single(t)
	relay := relayTo(t, b)
	c := dial(t, failover("randomize=false", relay.Address(), b.STOMP), client.Options{HeartBeat: 100 * time.Millisecond})
	relay.Cut()
	sendNumbers(t, c, "/queue/q", 0, 2)
	expectOnly(t, c, "/queue/q", "0", "1")
}

func TestPriorityBackupReturns(t *testing.T) {
	t.Parallel()
	near, far := single(t), single(t)
	near.Kill()
	c := dial(t, failover("priorityBackup=true", near.STOMP, far.STOMP), client.Options{})
	s := subscribe(t, c, "/queue/q", client.SubscribeOptions{})
	probe.Dial(t, near.Start().WaitMaster().STOMP).Send("/queue/q", "home")
	expect(t, s, "home")
}

func TestLimitsOnWaiting(t *testing.T) {
	t.Parallel()
	b, ctx := single(t), testenv.Context(t)
	patient, limited := dial(t, failover("timeout=50", b.STOMP), client.Options{}), dial(t, failover("maxReconnectAttempts=2", b.STOMP), client.Options{})
	s := subscribe(t, limited, "/queue/other", client.SubscribeOptions{})
	b.Kill()

	var attempts atomic.Int32
	_, atStart := client.Dial(ctx, failover("startupMaxReconnectAttempts=2", b.STOMP), client.Options{
		Dial: func(context.Context, string, string) (net.Conn, error) { attempts.Add(1); return nil, io.EOF },
	})
	_, receiving := s.Receive(ctx)
	for _, err := range []error{atStart, receiving, patient.Send(ctx, text("/queue/q", "late")), limited.Send(ctx, text("/queue/q", "late"))} {
		if !errors.Is(err, client.ErrUnreachable) {
			t.Errorf("got %v", err)
		}
	}
	if attempts.Load() != 3 {
		t.Errorf("made %d attempts, want the first and two more", attempts.Load())
	}
	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	if _, err := client.Dial(brief, failover("timeout=0", b.STOMP), client.Options{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a timeout of 0 is no limit, but got %v", err)
	}
	b.Start()
	testenv.Eventually(t, "the client with a timeout to come back", func() bool { return patient.Broker() != "" })
	expectOnly(t, patient, "/queue/q")
}

func TestRefusalsLeaveTheClientUsable(t *testing.T) {
	t.Parallel()
	b, ctx := guarded(t), testenv.Context(t)
	c := dial(t, b.STOMP, client.Options{User: "app", Password: password})
	_, login := client.Dial(ctx, b.STOMP, client.Options{User: "app", Password: "wrong"})
	_, selector := c.Subscribe(ctx, "/queue/open.q", client.SubscribeOptions{Selector: "a ="})
	for err, denied := range map[error]bool{login: true, selector: false, c.Send(ctx, text("/queue/closed", "x")): true} {
		if refusal, ok := errors.AsType[*client.RefusedError](err); !ok || refusal.Denied != denied {
			t.Errorf("got %#v, want a refusal with Denied %t", err, denied)
		}
	}
	long := client.Message{Destination: "/queue/open.q", Headers: map[string]string{"h": strings.Repeat(":", 6000)}}
	if err := c.Send(ctx, long); err == nil {
		t.Error("a header that would end the connection was sent")
	}
	expectOnly(t, c, "/queue/open.q")
}

func TestAMessageAboveTheBrokersLimitFailsAlone(t *testing.T) {
	t.Parallel()
	c, ctx := dial(t, single(t, "${stomp.port}", "${stomp.port}?wireFormat.maxDataLength=1000").STOMP, client.Options{}), testenv.Context(t)
	sendNumbers(t, c, "/queue/q", 0, 1)
	large, err := c.SendAsync(ctx, text("/queue/q", strings.Repeat("x", 2000)))
	must(t, err)
	sendNumbers(t, c, "/queue/q", 1, 2)
	if err := large.Wait(ctx); !errors.As(err, new(*client.RefusedError)) {
		t.Errorf("got %v", err)
	}
	expectOnly(t, c, "/queue/q", "0", "1")
}

// exerciseDialect uses all that the client assumes of a broker.
func exerciseDialect(t *testing.T, address string) {
	c, ctx := dial(t, address, client.Options{ClientID: "dialect"}), testenv.Context(t)
	const awkward = "a:b\\c\nd é"
	messages := []client.Message{{Body: []byte("text é"), Text: true}, {Body: []byte("by\x00tes\xff")}, {}, {Body: []byte("te\x00xt"), Text: true}}
	for _, m := range messages {
		m.Destination, m.Headers = "/queue/q", map[string]string{"note": awkward}
		must(t, c.Send(ctx, m))
	}
	browser, consumer := subscribe(t, c, "/queue/q", client.SubscribeOptions{Browse: true, Prefetch: 1}), (*client.Subscription)(nil)
	for _, m := range messages {
		expect(t, browser, string(m.Body))
	}
	if _, err := browser.Receive(ctx); !errors.Is(err, io.EOF) {
		t.Errorf("browsing ends with %v", err)
	}
	consumer = subscribe(t, c, "/queue/q", client.SubscribeOptions{})
	for _, m := range messages[:3] {
		d := expect(t, consumer, string(m.Body))
		if d.Text != m.Text || d.Headers["note"] != awkward || d.Headers["persistent"] != "true" {
			t.Errorf("%q arrived as %+v", m.Body, d.Message)
		}
	}
	rejected, err := consumer.Receive(ctx)
	must(t, err)
	must(t, rejected.Nack().Wait(ctx))
	expect(t, subscribe(t, c, "/queue/ActiveMQ.DLQ", client.SubscribeOptions{}), "te\x00xt")

	durable := client.SubscribeOptions{Durable: "d"}
	must(t, subscribe(t, c, "/topic/t", durable).Close(ctx))
	must(t, c.Send(ctx, text("/topic/t", "kept")))
	expect(t, subscribe(t, c, "/topic/t", durable), "kept")

	spooled := dial(t, address, withOutbox(t.TempDir()))
	sendNumbers(t, spooled, "/queue/spooled", 0, 50)
	expectOnly(t, spooled, "/queue/spooled", numbers(50)...)

	must(t, c.Close(ctx))
	if err := c.Send(ctx, text("/queue/q", "")); !errors.Is(err, client.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestDialectOfBaton(t *testing.T) {
	t.Parallel()
	exerciseDialect(t, single(t).STOMP)
}

func TestDialectOfActiveMQ(t *testing.T) {
	t.Parallel()
	exerciseDialect(t, testenv.ActiveMQ(t, testenv.DebianActiveMQ(t), testenv.Config(t, "single.xml"), nil).WaitMaster().STOMP)
}

func TestTLSChecksTheCertificate(t *testing.T) {
	t.Parallel()
	keys := httptest.NewTLSServer(nil)
	keys.Close()
	b := single(t, "stomp://", "stomp+ssl://", "<persistenceAdapter>", `<sslContext keyStore="`+testenv.KeyStore(t)+`"/><persistenceAdapter>`)
	url := failover("maxReconnectAttempts=0", "stomp+ssl://"+b.STOMP)
	if _, err := client.Dial(testenv.Context(t), url, client.Options{}); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("with an unknown authority: %v", err)
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(keys.Certificate())
	expectOnly(t, dial(t, url, client.Options{TLS: &tls.Config{RootCAs: trusted}}), "/queue/q")
}
