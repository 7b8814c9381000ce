package stomp_test

import (
	"bytes"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/go-stomp/stomp/v3"

	"baton/internal/testenv"
)

// open connects without a library, and writes the frames.
func open(t *testing.T, address, frames string) net.Conn {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { socket.Close() })
	must(t, socket.SetDeadline(time.Now().Add(testenv.Patience)))
	_, err = io.WriteString(socket, "CONNECT\n\n\x00"+frames)
	must(t, err)
	return socket
}

func TestBadClientsHarmNoOther(t *testing.T) {
	address := testenv.Baton(t, testenv.Config(t, "single.xml"), nil).WaitMaster().STOMP
	open(t, address, "SUBSCRIBE\ndestination:/topic/news\n\n\x00") // and never reads
	open(t, address, "SEND\ndestination:/topic/news\ncontent-length:104857600\n\nand no more")

	endless := open(t, address, "SEND\ndestination:/topic/news\n\n")
	go func() {
		for block := bytes.Repeat([]byte("x"), 1<<20); ; {
			if _, err := endless.Write(block); err != nil {
				return
			}
		}
	}()

	good, err := stomp.Dial("tcp", address)
	must(t, err)
	news, err := good.Subscribe("/topic/news", stomp.AckAuto)
	must(t, err)
	body := bytes.Repeat([]byte{0, 1}, 32<<10)
	for range 500 { // far more than the sockets of the subscriber that never reads can hold
		must(t, good.Send("/topic/news", "", body))
		m, err := news.Read()
		must(t, err)
		if !bytes.Equal(m.Body, body) {
			t.Fatalf("got another body, of %d bytes", len(m.Body))
		}
	}
	must(t, good.Disconnect())

	answer, err := io.ReadAll(endless)
	if err != nil || !strings.Contains(string(answer), "ERROR\nmessage:The maximum data length was exceeded (104857600 bytes)") {
		t.Errorf("an endless frame got %q, %v", answer, err)
	}
}

// TestFramesBeforeAnAbruptCloseCount covers a script that writes and exits with answers unread,
// which resets the connection.
func TestFramesBeforeAnAbruptCloseCount(t *testing.T) {
	address := testenv.Baton(t, testenv.Config(t, "single.xml"), nil).WaitMaster().STOMP
	const count = 200
	must(t, open(t, address, strings.Repeat("SEND\ndestination:q\nreceipt:r\n\nx\x00", count)).Close())
	awaitBodies(t, address, "/queue/q", strings.Split(strings.Repeat("x", count), "")...)
}
