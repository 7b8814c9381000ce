package migration

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"baton/internal/peer"
	"baton/internal/testenv"
)

// shell is one bash, into which the guide's blocks of commands are typed in order.
type shell struct {
	t      *testing.T
	input  io.Writer
	lines  *bufio.Scanner
	blocks []string
}

// next types the next block, which must contain the given text, and returns its output.
func (s *shell) next(contains string) string {
	s.t.Helper()
	expectContains(s.t, s.blocks[0], contains)
	defer func() { s.blocks = s.blocks[1:] }()
	return s.typeIn(s.blocks[0])
}

func (s *shell) typeIn(commands string) string {
	s.t.Helper()
	_, err := fmt.Fprintf(s.input, "%s\necho finished\n", commands)
	must(s.t, err)
	var printed []string
	for s.lines.Scan() {
		if s.lines.Text() == "finished" {
			return strings.Join(printed, "\n")
		}
		printed = append(printed, s.lines.Text())
	}
	s.t.Fatalf("this failed:\n%s\n%s", commands, strings.Join(printed, "\n"))
	return ""
}

// prelude ends the shell at the first failure. The function stands for the script in ActiveMQ's
// bin, so that the test decides the JVM's directories.
const prelude = `set -e
activemq() {
  if [ "$1" = start ]; then %s >> activemq.log 2>&1 & ACTIVEMQ=$!; else kill "$ACTIVEMQ"; wait "$ACTIVEMQ" || true; fi
}
activemq start`

// The commands of docs/migration.md are run as they stand, but for the values of its two variables.
func TestGuide(t *testing.T) {
	guide, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "migration.md"))
	must(t, err)
	work, stompPort := t.TempDir(), strconv.Itoa(testenv.Port(t))
	config := testenv.Config(t, "single.xml", `/kahadb"/>`, `/kahadb"><locker><shared-file-locker lockAcquireSleepInterval="100"/></locker></kahaDB>`,
		"${activemq.data}", work, "${stomp.port}", stompPort, "${openwire.port}", strconv.Itoa(testenv.Port(t)))
	must(t, os.Symlink(testenv.BatonBinary(t), filepath.Join(work, "baton")))
	bash := exec.Command("bash")
	bash.Dir, bash.Env = work, append(os.Environ(), "PATH="+work+":"+os.Getenv("PATH"), "no_proxy=127.0.0.1")
	bash.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process, input, lines := converse(t, "bash", bash)
	// The brokers are in the shell's process group, and end with the test or when it takes too long.
	endAll := func() { _ = syscall.Kill(-process.PID(), syscall.SIGKILL) }
	watchdog := time.AfterFunc(3*testenv.Patience, endAll)
	t.Cleanup(func() { watchdog.Stop(); endAll() })
	s := &shell{t: t, input: input, lines: lines}
	values := strings.NewReplacer("/opt/activemq/conf/activemq.xml", config, "127.0.0.1:8162", testenv.Address(t))
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(guide), -1) {
		s.blocks = append(s.blocks, values.Replace(block[1]))
	}
	group := &testenv.Broker{STOMP: "127.0.0.1:" + stompPort}
	master := func() *client {
		testenv.Eventually(t, "a master", func() bool { return peer.Listening(group.STOMP) })
		return connect(t, group)
	}
	relay := func(expected, next string) {
		c := master()
		must(t, c.subscribe("/queue/relay"))
		c.expect(t, expected)
		must(t, c.send("/queue/relay", next))
		c.Close()
	}

	activeMQ := peer.ActiveMQCommand(testenv.DebianActiveMQ(t), config, work, peer.QuickJVM()...)
	s.typeIn(fmt.Sprintf(prelude, "'"+strings.Join(activeMQ.Args, "' '")+"'"))
	must(t, master().send("/queue/relay", "to Baton"))
	must(t, master().send("/queue/later", "delayed", "AMQ_SCHEDULED_DELAY", "3600000"))
	s.next("CONFIG=")
	expectContains(t, s.next("baton check"), "queue://relay", "holds 1 delayed message", "Takeover: would succeed")
	expectSame(t, "step 2 prints", s.next("baton start"), "slave")
	expectSame(t, "step 3 prints", s.next("activemq stop"), "master")
	relay("to Baton", "to ActiveMQ")
	expectSame(t, "Baton's delayed messages", browseJobs(t, group), "delayed")
	s.next("activemq start")
	s.next("kill")
	relay("to ActiveMQ", "after the hand-back")
	expectContains(t, s.next("handback"), "Moved 1 delayed message")
	relay("after the hand-back", "the end")
	expectSame(t, "ActiveMQ's delayed messages", browseJobs(t, group), "delayed")
	s.typeIn("activemq stop")
	if len(s.blocks) > 0 {
		t.Fatalf("the guide has commands that were not run: %q", s.blocks)
	}
}
