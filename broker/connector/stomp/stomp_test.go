package stomp

import (
	"bytes"
	"compress/zlib"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"baton/broker"
	"baton/broker/connector"
	"baton/internal/inbuf"
	"baton/persistence/memory"
	"baton/protocol/message"
	"baton/protocol/stomp"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// client is the far end of a pipe to a broker of its own.
type client struct {
	net.Conn
	t      testing.TB
	frames *stomp.Reader
	served chan struct{}
}

func newClient(t testing.TB, options Options) *client {
	settings := broker.DefaultOptions()
	settings.Persistent = false
	store := memory.NewStore()
	b, err := broker.New(settings, store)
	must(t, err)
	near, far := net.Pipe()
	c := &client{Conn: far, t: t, frames: stomp.NewReader(inbuf.New(far)), served: make(chan struct{})}
	c.frames.Version = stomp.V12
	go func() {
		defer close(c.served)
		conn := connector.NewConn(near, "test", time.Hour)
		_ = New(b, options).Serve(conn)
		conn.Close()
	}()
	t.Cleanup(func() {
		far.Close()
		<-c.served
		b.Close()
		must(t, store.Close())
	})
	return c
}

func connect(t testing.TB, options Options, headers string) *client {
	c := newClient(t, options)
	c.write("CONNECT\naccept-version:1.2\n" + headers + "\n\x00")
	c.expect(stomp.Connected)
	return c
}

func (c *client) write(text string) {
	_, err := io.WriteString(c, text)
	must(c.t, err)
}

func (c *client) expect(command string) *stomp.Frame {
	frame, err := c.frames.Next()
	if err != nil {
		c.t.Fatal(err)
	}
	if frame.Command != command {
		c.t.Fatalf("got %s %s, want %s", frame.Command, frame.Body, command)
	}
	return frame
}

func TestHeartBeatsLeaveWithinTheInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := connect(t, DefaultOptions(), "heart-beat:0,1000\n")
		for delay := time.Duration(0); delay < 700*time.Millisecond; delay += 100 * time.Millisecond {
			time.Sleep(delay)
			c.write("BEGIN\ntransaction:" + delay.String() + "\nreceipt:r\n\n\x00")
			c.expect(stomp.Receipt)
			start, beat := time.Now(), make([]byte, 8)
			if n, err := c.Read(beat); string(beat[:n]) != "\n" || time.Since(start) >= time.Second {
				t.Fatalf("got %q, %v after %v", beat[:n], err, time.Since(start))
			}
		}
	})
}

func TestDefaultHeartBeatAndGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := DefaultOptions()
		options.DefaultHeartBeat.Send, options.GraceMultiplier = time.Second, 1.5
		c, start := connect(t, options, ""), time.Now()
		if <-c.served; time.Since(start) != 4*time.Second {
			t.Errorf("a silent client was closed after %v", time.Since(start))
		}
	})
}

func TestPersistentByDefaultCanBeTurnedOff(t *testing.T) {
	options := DefaultOptions()
	options.PersistentByDefault = false
	c := connect(t, options, "")
	c.write("SUBSCRIBE\nid:1\ndestination:q\n\n\x00SEND\ndestination:q\n\n\x00")
	if persistent := c.expect(stomp.Message).Get("persistent"); persistent != nil {
		t.Errorf("persistent:%s", persistent)
	}
}

func TestTransactionDoesNotCommitWithoutARefusedSend(t *testing.T) {
	for headers, commit := range map[string]string{
		"destination:q\npriority:high":                               stomp.Error,
		"destination:/queue/":                                        stomp.Error,
		"destination:" + strings.Repeat("q", broker.MaxNameLength+1): stomp.Error,
		"destination:q\npriority:high\nreceipt:heard":                stomp.Receipt,
		"destination:/remote-temp-queue/gone":                        stomp.Receipt,
	} {
		c := connect(t, DefaultOptions(), "")
		c.write("BEGIN\ntransaction:t\n\n\x00SEND\ntransaction:t\ndestination:q\n\ninside\x00" +
			"SEND\ntransaction:t\n" + headers + "\n\n\x00COMMIT\ntransaction:t\nreceipt:r\n\n\x00")
		c.expect(stomp.Error)
		c.expect(commit)
		c.write("SEND\ndestination:q\n\nafter\x00SUBSCRIBE\nid:1\ndestination:q\n\n\x00")
		if first := string(c.expect(stomp.Message).Body); (first == "inside") != (commit == stomp.Receipt) {
			t.Errorf("%.50q: the queue starts with %q", headers, first)
		}
	}
}

func TestSizeOptions(t *testing.T) {
	for cause, options := range map[string]Options{
		"data length was exceeded (50 bytes)": {MaxDataLength: 50},
		"frame size was exceeded (80 bytes)":  {MaxDataLength: 1000, MaxFrameSize: 80},
	} {
		c := connect(t, options, "")
		c.write("SEND\ndestination:q\nreceipt:r\n\n" + strings.Repeat("x", 50) + "\x00")
		c.expect(stomp.Receipt)
		c.write("SEND\ndestination:q\nreceipt:r\n\n" + strings.Repeat("x", 51))
		if got := c.expect(stomp.Error).Get("message"); !bytes.Contains(got, []byte(cause)) {
			t.Errorf("got %q, want %q", got, cause)
		}
	}
}

func TestUnreadReceiptsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := connect(t, DefaultOptions(), "")
		frame := "SEND\ndestination:/topic/t\nreceipt:" + strings.Repeat("r", 10_000) + "\n\n\x00"
		for sent := 0; sent < 2*maxLongReceipts; sent += len(frame) {
			if _, err := io.WriteString(c, frame); err != nil {
				return
			}
		}
		t.Error("the broker kept reading")
	})
}

// TestMessagesFromJava covers what no STOMP client can send.
func TestMessagesFromJava(t *testing.T) {
	var deflated bytes.Buffer
	writer := zlib.NewWriter(&deflated)
	_, _ = writer.Write(message.TextBody([]byte("inflated")))
	must(t, writer.Close())
	forged := message.NewProperties(map[string]any{
		"content-length": "1", "destination": "x", "message-id": "x", "a:\nb": 1.5, "type": "mine",
	})
	const usual = "expires:0\npriority:0\ntimestamp:0\n"
	for want, m := range map[string]*message.Message{
		usual + "\ninflated":                                         {Kind: message.Text, Compressed: true, Body: deflated.Bytes()},
		usual + "content-length:3\n\na\x00b":                         {Kind: message.Text, Body: message.TextBody([]byte("a\x00b"))},
		"a\\c\\nb:1.5\ntype:mine\n" + usual + "content-length:0\n\n": {Kind: message.Bytes, Type: "theirs", Properties: forged},
		usual + "reply-to:/queue/a,/topic/b\n\n":                     {Kind: message.Stream, Body: []byte("x"), ReplyTo: message.NewQueue("a,topic://b")},
		"transformation-error:a compressed body is damaged: zlib: invalid header\n" + usual + "\nbad": {Kind: message.Text, Compressed: true, Body: []byte("bad")},
	} {
		m.Destination = message.NewQueue("q")
		var buffer connector.Buffer
		(&encoder{}).encodeMessage(&buffer, &subscription{}, &broker.Output{Message: m})
		if want = "MESSAGE\ndestination:/queue/q\nmessage-id::0:0:0\n" + want + stomp.End; string(buffer.Bytes) != want {
			t.Errorf("got  %q\nwant %q", buffer.Bytes, want)
		}
	}
}

// FuzzSession checks that whatever a client sends, the broker answers with whole frames and lets go.
func FuzzSession(f *testing.F) {
	f.Add("SUBSCRIBE\nid:1\ndestination:q,/temp-topic/t\nack:client\nselector:a=1\ntransformation:jms-json\n\n\x00" +
		"BEGIN\ntransaction:t\n\n\x00SEND\ndestination:q\na:1\nreply-to:/temp-queue/r\ntransformation:jms-map-xml\n\n<map/>\x00" +
		"NACK\nid:0123456789-1\ntransaction:t\n\n\x00COMMIT\ntransaction:t\nreceipt:\\n\n\n\x00UNSUBSCRIBE\nid:1\n\n\x00DISCONNECT\n\n\x00")
	f.Fuzz(func(t *testing.T, input string) {
		c := connect(t, DefaultOptions(), "")
		go func() {
			_, _ = io.WriteString(c, input+"\x00\n\n\x00DISCONNECT\n\n\x00")
			_ = c.SetReadDeadline(time.Now().Add(100 * time.Millisecond)) // the input may have announced a long body
		}()
		for {
			_, err := c.frames.Next()
			if errors.As(err, new(stomp.FrameError)) && !strings.Contains(err.Error(), "maximum") {
				t.Fatal(err)
			} else if err != nil {
				return
			}
		}
	})
}
