package client_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"baton/failover/client"
	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

func withOutbox(directory string) client.Options {
	return client.Options{Outbox: client.OutboxOptions{Directory: directory}}
}

func TestOutboxOutlastsAnOutageAndRestarts(t *testing.T) {
	t.Parallel()
	b, directory := single(t), filepath.Join(t.TempDir(), "an outbox")
	b.Kill()
	for run := range 3 {
		c := dial(t, b.STOMP, withOutbox(directory))
		sendNumbers(t, c, "/queue/q", run*1200, (run+1)*1200)
		if _, err := client.Dial(testenv.Context(t), b.STOMP, withOutbox(directory)); err == nil {
			t.Fatal("two clients have one outbox")
		}
		must(t, c.Close(testenv.Context(t)))
	}
	b.Start()
	expectOnly(t, dial(t, b.STOMP, withOutbox(directory)), "/queue/q", numbers(3600)...)
	if files, _ := filepath.Glob(filepath.Join(directory, "*.messages")); len(files) > 1 {
		t.Errorf("forwarded files are kept: %v", files)
	}
}

// A copy from before the forwarding is what a crash leaves between a commit and the note of it.
func TestOutboxSendsNothingTwiceAfterACrashOfBothEnds(t *testing.T) {
	t.Parallel()
	b, directory, crashed, ctx := single(t), t.TempDir(), t.TempDir(), testenv.Context(t)
	b.Kill()
	c := dial(t, b.STOMP, withOutbox(directory))
	must(t, sendNumbers(t, c, "/queue/q", 0, 1000).Wait(ctx))
	must(t, os.CopyFS(crashed, os.DirFS(directory)))
	b.Start()
	must(t, c.Flush(ctx))
	must(t, c.Close(ctx))
	b.Kill()
	b.Start()
	expectOnly(t, dial(t, b.STOMP, withOutbox(crashed)), "/queue/q", numbers(1000)...)
}

func TestCopiesOfAnEmptyOutboxEachHaveTheirResendsRecognised(t *testing.T) {
	t.Parallel()
	b, original, copied, ctx := single(t), t.TempDir(), t.TempDir(), testenv.Context(t)
	must(t, dial(t, b.STOMP, withOutbox(original)).Close(ctx))
	must(t, os.CopyFS(copied, os.DirFS(original)))
	var deaf atomic.Bool
	options := deafWhile(&deaf)
	options.Outbox.Directory = original
	older, newer := dial(t, b.STOMP, options), dial(t, b.STOMP, withOutbox(copied))
	subscribe(t, older, "/queue/connected", client.SubscribeOptions{})
	sendNumbers(t, newer, "/queue/q", 0, 1)
	must(t, newer.Flush(ctx))

	deaf.Store(true)
	sendNumbers(t, older, "/queue/q", 1, 2)
	awaitStored(t, b, "/queue/q", 2)
	b.Kill()
	deaf.Store(false)
	b.Start()
	expectOnly(t, older, "/queue/q", "0", "1")
}

func TestNothingOvertakesARefusedMessage(t *testing.T) {
	t.Parallel()
	b, options, ctx := single(t), withOutbox(t.TempDir()), testenv.Context(t)
	b.Kill()
	refused, verdict := make(chan string, 1), make(chan bool)
	options.Outbox.Refused = func(m client.Message, _ error) bool {
		refused <- string(m.Body)
		return <-verdict
	}
	c := dial(t, b.STOMP, options)
	sendNumbers(t, c, "/queue/q", 0, 3)
	must(t, c.Send(ctx, client.Message{Destination: "/queue/q", Body: []byte("bad"), Headers: map[string]string{"priority": "high"}}))
	must(t, sendNumbers(t, c, "/queue/q", 3, 6).Wait(ctx))

	reader := probe.Dial(t, b.Start().WaitMaster().STOMP).Subscribe("/queue/q")
	reader.Expect("0", "1", "2")
	if body := <-refused; body != "bad" {
		t.Errorf("%q was refused", body)
	}
	reader.ExpectNone()
	verdict <- true
	reader.Expect("3", "4", "5")
}

func TestAFullOutboxMakesSendsWait(t *testing.T) {
	t.Parallel()
	b, options := single(t), withOutbox(t.TempDir())
	b.Kill()
	options.Outbox.Limit = -1
	if _, err := client.Dial(t.Context(), b.STOMP, options); err == nil {
		t.Error("a limit that lets no send through was accepted")
	}
	options.Outbox.Limit = 1000
	c, large := dial(t, b.STOMP, options), strings.Repeat("x", 1000)
	must(t, c.Send(testenv.Context(t), text("/queue/q", large)))
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := c.Send(brief, text("/queue/q", "too much")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	b.Start()
	expectOnly(t, c, "/queue/q", large)
}
