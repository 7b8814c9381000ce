package link

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"baton/persistence/kahadb/journal"
)

const secret = "a secret that must not travel"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sockets returns the two ends of a loopback connection.
func sockets(t *testing.T) (accepted, dialled net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	dialled, err = net.Dial("tcp", listener.Addr().String())
	must(t, err)
	accepted, err = listener.Accept()
	must(t, err)
	t.Cleanup(func() { accepted.Close(); dialled.Close() })
	return accepted, dialled
}

// testTLS has a certificate for 127.0.0.1, and trusts it.
func testTLS() *tls.Config {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return &tls.Config{Certificates: server.TLS.Certificates, RootCAs: roots}
}

// tap records what passes through a connection.
type tap struct {
	net.Conn
	sent, received bytes.Buffer
}

func (c *tap) Read(data []byte) (int, error)  { return io.TeeReader(c.Conn, &c.received).Read(data) }
func (c *tap) Write(data []byte) (int, error) { return io.MultiWriter(c.Conn, &c.sent).Write(data) }

type outcome struct {
	master, slave       *Conn
	masterErr, slaveErr error
	wire                *tap // at the slave
}

func shake(t *testing.T, master, slave Credentials, host string) (o outcome) {
	accepted, dialled := sockets(t)
	o.wire = &tap{Conn: dialled}
	done := make(chan struct{})
	go func() {
		defer close(done)
		o.master, o.masterErr = master.Accept(accepted)
	}()
	if o.slave, o.slaveErr = slave.Join(o.wire, host); o.slaveErr != nil {
		dialled.Close()
	}
	<-done
	return o
}

func TestFramesArriveAndTheSecretStaysHome(t *testing.T) {
	for name, config := range map[string]*tls.Config{"tcp": nil, "ssl": testTLS()} {
		t.Run(name, func(t *testing.T) {
			credentials := Credentials{Secret: secret, TLS: config}
			o := shake(t, credentials, credentials, "127.0.0.1")
			must(t, errors.Join(o.masterErr, o.slaveErr))
			file := bytes.Repeat([]byte("journal "), maxChunk/3)
			from, mark := journal.Position{File: 7, Offset: 5}, Progress{Bytes: 1 << 40, Stamp: time.Hour}
			go func() {
				_ = o.master.QueueBytes(Append, bytes.NewReader(file), from, uint32(len(file)))
				_ = o.master.SendProgress(Mark, mark)
			}()
			var got []byte
			frame, err := o.slave.Read(time.Minute)
			for ; err == nil && frame.Kind == Append; frame, err = o.slave.Read(time.Minute) {
				if want := (journal.Position{File: 7, Offset: 5 + uint32(len(got))}); frame.At != want {
					t.Fatalf("a chunk at %s, want %s", frame.At, want)
				}
				got = append(got, frame.Data...)
			}
			if err != nil || frame.Progress != mark || !bytes.Equal(got, file[5:]) {
				t.Fatalf("%d of %d bytes, then %+v, %v", len(got), len(file)-5, frame.Progress, err)
			}
			wire := o.wire.sent.String() + o.wire.received.String()
			if strings.Contains(wire, secret) || strings.Contains(wire, "journal journal") != (config == nil) {
				t.Fatal("the wire shows the secret, or shows the journal under TLS")
			}
		})
	}
}

func TestMismatchesAreRefusedByBothEnds(t *testing.T) {
	secure := Credentials{Secret: secret, TLS: testTLS()}
	for want, test := range map[string]struct {
		master, slave Credentials
		host          string
	}{
		"securityToken":     {Credentials{Secret: secret}, Credentials{Secret: "another"}, ""},
		"ssl://":            {secure, Credentials{Secret: secret}, ""},
		"unknown authority": {secure, Credentials{Secret: secret, TLS: &tls.Config{RootCAs: x509.NewCertPool()}}, "127.0.0.1"},
		"not other.host":    {secure, secure, "other.host"},
	} {
		o := shake(t, test.master, test.slave, test.host)
		if o.masterErr == nil || o.slaveErr == nil || !strings.Contains(o.slaveErr.Error(), want) || errors.Is(o.slaveErr, ErrNoMaster) {
			t.Errorf("want %q; the master says %v and the slave %v", want, o.masterErr, o.slaveErr)
		}
	}
}

func TestRecordedHandshakeDoesNotPass(t *testing.T) {
	credentials := Credentials{Secret: secret}
	recorded := shake(t, credentials, credentials, "").wire

	accepted, dialled := sockets(t)
	_, _ = dialled.Write(recorded.sent.Bytes())
	if _, err := credentials.Accept(accepted); !errors.Is(err, ErrSecret) {
		t.Errorf("Accept of a replayed slave = %v", err)
	}
	accepted, dialled = sockets(t)
	_, _ = accepted.Write(recorded.received.Bytes())
	if _, err := credentials.Join(dialled, ""); !errors.Is(err, ErrSecret) {
		t.Errorf("Join of a replayed master = %v", err)
	}
}

func TestOnlyAnUnansweredConnectionIsAHint(t *testing.T) {
	credentials := Credentials{Secret: secret}
	for _, busy := range []bool{false, true} {
		accepted, dialled := sockets(t)
		if busy {
			credentials.TurnAway(accepted)
		}
		accepted.Close()
		if _, err := credentials.Join(dialled, ""); err == nil || errors.Is(err, ErrNoMaster) == busy {
			t.Errorf("with a greeting = %v, Join = %v", busy, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00\x02{}\x07\x00\x00\x00\x10aaaaaaaabbbbbbbb"))
	f.Add([]byte("\x05\x00\x00\x00\x0a\x00\x00\x00\x01\x00\x00\x00\x1cab"))
	f.Add([]byte("\x03\x00\x00\x00\x0a\x00\x00\x00\x01\x7f\xff\xff\xffab"))
	f.Add([]byte("\x04\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		conn := &Conn{in: bufio.NewReader(bytes.NewReader(stream))}
		for {
			frame, err := conn.parse()
			if err != nil {
				if !errors.Is(err, ErrProtocol) && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
					t.Fatalf("unexpected error %v", err)
				}
				return
			}
			end := int64(frame.At.Offset) + int64(len(frame.Data))
			if frame.Kind < Welcome || frame.Kind > Ack || end > journal.MaxFileLength || len(frame.Data) > len(stream) {
				t.Fatalf("accepted kind %d with %d bytes at %s", frame.Kind, len(frame.Data), frame.At)
			}
		}
	})
}
