package proxy

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"baton/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// connect returns a proxy and the two ends of a connection through it.
func connect(t *testing.T) (p *Proxy, client, server net.Conn) {
	target := must(net.Listen("tcp", "127.0.0.1:0"))
	defer target.Close()
	p = must(Listen("127.0.0.1:0", target.Addr().String()))
	t.Cleanup(p.Close)
	client = must(net.Dial("tcp", p.Address()))
	server = must(target.Accept())
	t.Cleanup(func() { client.Close(); server.Close() })
	return p, client, server
}

func expectSilence(t *testing.T, conn net.Conn) {
	t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("something crossed the cut: %v", err)
	}
}

func expectThenClose(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(testenv.Patience))
	if got, err := io.ReadAll(conn); string(got) != want || err != nil {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func TestACutHoldsDataAndTheCloseUntilItHeals(t *testing.T) {
	for _, cut := range []func(*Proxy){(*Proxy).Cut, func(p *Proxy) { p.CutProcess(os.Getpid()) }} {
		p, client, server := connect(t)
		cut(p)
		must(server.Write([]byte("held")))
		server.Close()
		expectSilence(t, client)
		p.Heal()
		expectThenClose(t, client, "held")
	}
}

func TestCuttingOneProcessSparesOthers(t *testing.T) {
	p, client, server := connect(t)
	p.CutProcess(os.Getppid())
	must(client.Write([]byte("passes")))
	client.Close()
	expectThenClose(t, server, "passes")
}

func TestResetLosesWhatWasHeld(t *testing.T) {
	p, client, server := connect(t)
	p.Cut()
	must(client.Write([]byte("lost")))
	expectSilence(t, server)
	p.Reset()
	p.Heal()
	expectThenClose(t, server, "")
}

func TestARefusingTargetClosesTheClientUnlessCut(t *testing.T) {
	p, _, _ := connect(t)
	p.Cut()
	client := must(net.Dial("tcp", p.Address()))
	defer client.Close()
	expectSilence(t, client)
	p.Heal()
	expectThenClose(t, client, "")
}
