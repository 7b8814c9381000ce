// Package limits_test sets bad clients on a real broker. Each must meet its limit, while a good
// client is served and the process stays small.
package limits_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-stomp/stomp/v3/frame"

	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

// usage has limits that a test reaches quickly, and mostMemory is what a process may take under them.
const (
	usage = `<systemUsage><systemUsage>
		<memoryUsage><memoryUsage limit="8 mb"/></memoryUsage>
		<destinationUsage><destinationUsage limit="2 mb"/></destinationUsage>
		<clientUsage><clientUsage limit="2 mb"/></clientUsage>
		</systemUsage></systemUsage>`
	mostMemory = 200 << 20
)

const connectFrame = "CONNECT\naccept-version:1.2\n\n\x00"

type broker struct {
	*testenv.Broker
	t *testing.T
}

func config(t *testing.T, replacements ...string) string {
	return testenv.Config(t, "single.xml", append(replacements, "<persistenceAdapter>", usage+"<persistenceAdapter>")...)
}

func start(t *testing.T, replacements ...string) broker {
	t.Parallel()
	return broker{testenv.Baton(t, config(t, replacements...), nil).WaitMaster(), t}
}

func (b broker) checkMemory() {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", b.PID()))
	found := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if found == nil {
		b.t.Fatalf("the broker is gone: %v", err)
	}
	peak, _ := strconv.Atoi(string(found[1]))
	if b.t.Logf("the broker took %d MiB at most", peak>>10); peak<<10 > mostMemory {
		b.t.Errorf("that is more than %d MiB", mostMemory>>20)
	}
}

func (b broker) dial(headers ...string) *probe.Client {
	b.t.Helper()
	return probe.Dial(b.t, b.STOMP, headers...)
}

// serves checks that a client can subscribe to a new queue, and send to it in a transaction, and
// that the process has never been large.
func (b broker) serves(c *probe.Client) {
	b.t.Helper()
	c.Subscribe("/queue/good")
	c.Do(frame.BEGIN, "", "transaction", "good")
	c.Send("/queue/good", "served", "transaction", "good")
	c.Do(frame.COMMIT, "", "transaction", "good")
	c.Expect("served")
	c.Do(frame.UNSUBSCRIBE, "", "id", "/queue/good")
	b.checkMemory()
}

// open connects without a library, and writes the text.
func (b broker) open(address, text string) net.Conn {
	b.t.Helper()
	socket, err := net.Dial("tcp", address)
	if err == nil {
		b.t.Cleanup(func() { socket.Close() })
		_ = socket.SetDeadline(time.Now().Add(testenv.Patience))
		_, err = io.WriteString(socket, text)
	}
	if err != nil {
		b.t.Fatal(err)
	}
	return socket
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got %v, want an error with %q", err, part)
	}
}
