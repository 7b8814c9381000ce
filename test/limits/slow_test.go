package limits_test

import (
	"bufio"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"baton/internal/testenv"
)

// await reads frames until one has the text, and reports whether one had.
func await(socket net.Conn, text string) bool {
	for frames := bufio.NewReader(socket); ; {
		if frame, err := frames.ReadString(0); err != nil || strings.Contains(frame, text) {
			return err == nil
		}
	}
}

func TestSubscribersThatNeverRead(t *testing.T) {
	b := start(t)
	// Together they would hold several times the memory limit, even at 1 MiB each.
	for range 40 {
		socket := b.open(b.STOMP, connectFrame+"SUBSCRIBE\nid:1\ndestination:/topic/news\nack:client\nreceipt:r\n\n\x00")
		if !await(socket, "RECEIPT") {
			t.Fatal("a subscription was refused")
		}
	}
	good := b.dial().Subscribe("/topic/news")
	for range 100 {
		good.Send("/topic/news", block, "persistent", "false")
		good.Expect(block)
	}
	large := strings.Repeat("x", mostMemory/30) // a copy for each of them is too much
	good.Send("/topic/news", large, "persistent", "false")
	good.Expect(large)
	b.serves(good)
}

func TestAClientThatNeverReadsItsReceiptsIsNoLongerRead(t *testing.T) {
	b := start(t)
	socket := b.open(b.STOMP, connectFrame)
	requests := []byte(strings.Repeat("SEND\ndestination:/topic/unheard\nreceipt:"+strings.Repeat("r", 100)+"\n\n\x00", 1000))
	var err error
	for sent := 0; err == nil; sent += len(requests) {
		if sent > mostMemory {
			t.Fatal("the broker reads on")
		}
		_ = socket.SetWriteDeadline(time.Now().Add(time.Second))
		_, err = socket.Write(requests)
	}
	b.serves(b.dial())
}

func TestATrickleBeforeLogin(t *testing.T) {
	address := testenv.Address(t)
	b := start(t, "</transportConnectors>", `<transportConnector uri="stomp://`+address+`?connectAttemptTimeout=300"/></transportConnectors>`)
	b.WaitLog("is the master")
	socket := b.open(address, "CONNECT\nlogin:")
	testenv.Eventually(t, "the end of the connection", func() bool {
		_, err := io.WriteString(socket, "x")
		return err != nil
	})
	b.WaitLog("no login within 300ms")
	b.serves(b.dial())
}

func TestLargeFramesThatNeverEnd(t *testing.T) {
	b := start(t)
	const clients = 30
	part := make([]byte, 2*mostMemory/clients)
	for i := range part {
		part[i] = 'x'
	}
	told := make(chan bool, clients)
	var sockets []net.Conn
	for i := range clients {
		length := []string{"", "content-length:20000000\n"}[i%2]
		socket := b.open(b.STOMP, connectFrame+"SEND\ndestination:/queue/a\n"+length+"\n")
		sockets = append(sockets, socket)
		go func() { _, _ = socket.Write(part) }()
		go func() { told <- await(socket, "a large frame arrived at less than 64 KiB a second") }()
	}
	good := b.dial()
	b.serves(good)
	if !<-told {
		t.Fatal("a connection ended without its reason")
	}
	b.serves(good)

	for _, socket := range sockets {
		socket.Close()
	}
	// A whole frame gets through, although it is larger than the memory limit.
	good.Send("/queue/large", string(part))
	b.dial().Subscribe("/queue/large").Expect(string(part))
}
