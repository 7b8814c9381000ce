package cli_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"baton/broker/admin/api"
	"baton/internal/testenv"
)

func TestSendBrowseReceivePurge(t *testing.T) {
	t.Parallel()
	s := shellFor(t, single(t))
	s.prints("sent 1 message\n", "send", "orders", "first", "-H", "region=eu,west=1", "--priority", "7", "--ttl", "1h", "-H", "correlation-id=c:1")
	s.feeding("\ufeffsecond\r\n\r\nthird\nfourth").prints("sent 3 messages\n", "send", "queue://orders", "--lines")

	listing, hint := s.exits(0, "browse", "/queue/orders", "-n", "2")
	s.finds(listing+hint, `ID +SENT`, ` 7 +region=eu,west=1 +first\n`, `second\n`, `--offset 2`)
	m := decode[api.Message](t, s.run("browse", "orders", "--json", "-s", "region LIKE 'eu%'"))
	if m.Body != "first" || m.Kind != "text" || !m.Persistent || m.CorrelationID != "c:1" || time.Until(m.Expires) < time.Minute {
		t.Errorf("got %+v", m)
	}

	s.prints("first\nsecond\n", "receive", "orders", "-n", "2")
	s.fails(2, "empty", "purge", "orders", "--selector", "")
	s.fails(2, "empty", "receive", "orders", "--selector", " ")
	s.fails(2, "wildcard", "send", "orders.>", "stray")
	for _, name := range []string{"topics://news", "/temp-queue/a", "temp-topic://a", "topic://"} {
		s.fails(2, "topic://NAME", "send", name, "stray")
	}
	s.prints("deleted 0 messages\n", "--log-level", "WARN", "purge", "Queue://orders", "-s", "region = 'us'")
	s.prints("deleted 2 messages\n", "purge", "orders")
	s.prints("", "receive", "orders", "--wait", "50ms")
	s.fails(66, "only 0 of 1", "receive", "orders", "-n", "1", "--wait", "50ms")
	s.fails(66, "odrers", "purge", "odrers")
	s.fails(2, "selector", "browse", "orders", "-s", "a =")

	s.run("send", "later", "soon", "--delay", "50ms", "--no-persistent")
	s.finds(s.run("receive", "later", "-n", "1", "--json"), `"body":"soon"`, `"AMQ_SCHEDULED_DELAY":"50"|scheduledJobId`)
	durable := []string{"receive", "topic://news", "--durable", "d", "--client-id", "me"}
	s.prints("", append(durable, "--wait", "1ms")...)
	s.run("send", "/Topic/news", "")
	s.prints("\n", append(durable, "-n", "1")...)
}

func TestBodiesSurviveAndStayText(t *testing.T) {
	t.Parallel()
	s := shellFor(t, single(t))
	binary := strings.Repeat("\x00\xff\r\n", 300_000)
	s.feeding(binary).run("send", "q")
	if m := decode[api.Message](t, s.run("browse", "q", "--json")); m.Kind != "bytes" || m.Size != len(binary) || m.Truncated {
		t.Errorf("got %s of %d bytes", m.Kind, m.Size)
	}
	s.prints(binary, "receive", "q", "-n", "1", "--raw")

	const awkward = "a\x1b[2Jb\tc\u202ed"
	s.run("send", awkward, awkward+"\nline", "-H", "h="+awkward)
	for _, table := range []string{s.run("browse", awkward), s.run("status")} {
		if s.finds(table, `a\\x1b\[2Jb\\tc\\u202ed`); strings.ContainsAny(table, "\x1b\t\u202e") {
			t.Errorf("a table has control characters: %q", table)
		}
	}
}

func TestReceiveKeepsWhatItCannotWrite(t *testing.T) {
	t.Parallel()
	s := shellFor(t, single(t))
	s.run("send", "q", "precious")
	unwritable, err := os.Open(testenv.Config(t, "single.xml"))
	must(t, err)
	defer unwritable.Close()
	command := s.command("receive", "q")
	if command.Stdout = unwritable; command.Run() == nil {
		t.Error("the failed write went unnoticed")
	}
	s.prints("precious\n", "receive", "q", "-n", "1")
}

func TestAPipelineRidesOutAKill(t *testing.T) {
	t.Parallel()
	master, slave := testenv.BatonPair(t, testenv.Config(t, "single.xml"), nil)
	s := shellFor(t, master, slave)
	var lines strings.Builder
	for i := range 20_000 {
		fmt.Fprintln(&lines, i)
	}
	want, send := lines.String(), s.command("send", "q", "--lines", "--timeout", "90s")
	send.Stdin = nil
	input, err := send.StdinPipe()
	must(t, err)
	sender, receiver := testenv.Start(t, "send", send), testenv.Start(t, "receive", s.command("receive", "q"))
	_, err = io.WriteString(input, want[:len(want)/2])
	must(t, err)
	testenv.Eventually(t, "the first messages", func() bool { return receiver.Log() != "" })
	master.Kill()
	_, err = io.WriteString(input, want[len(want)/2:])
	must(t, err)
	must(t, input.Close())
	must(t, sender.Wait())
	testenv.Eventually(t, "the last message", func() bool { return strings.HasSuffix(receiver.Log(), "\n19999\n") })
	receiver.Signal(syscall.SIGINT)
	if must(t, receiver.Wait()); receiver.Log() != want || sender.Log() == "" {
		t.Errorf("received %d bytes, want %d", len(receiver.Log()), len(want))
	}
	s.prints("deleted 0 messages\n", "purge", "q")
}

func TestAnInterruptedSendSendsNoHalfLine(t *testing.T) {
	t.Parallel()
	s := shellFor(t, single(t))
	send := s.command("send", "q", "--lines")
	send.Stdin = nil
	input, err := send.StdinPipe()
	must(t, err)
	sender := testenv.Start(t, "send", send)
	_, err = io.WriteString(input, "whole\nhal")
	must(t, err)
	s.prints("whole\n", "receive", "q", "-n", "1")
	if sender.Stop() == nil {
		t.Error("it claims success")
	}
	s.finds(sender.Log(), "stopped with 1 message confirmed")
	s.prints("deleted 0 messages\n", "purge", "q")
}
