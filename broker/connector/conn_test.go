package connector

import (
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestTimeHeldBackIsNotThePeersSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		socket, peer := net.Pipe()
		conn := NewConn(socket, "test", time.Second)
		conn.SetReadTimeout(time.Second)
		conn.flush = func() { time.Sleep(time.Hour) }
		go func() { _, _ = peer.Write([]byte("\n")) }()
		must(t, conn.Input.Fill())
		if err := conn.Cause(conn.Input.Fill()); err == nil || !strings.Contains(err.Error(), "nothing received for 1s") {
			t.Errorf("real silence gave %v", err)
		}
	})
}
