package migration

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"baton/persistence"
	"baton/persistence/kahadb/takeover"
	"baton/protocol/message"
)

// driver runs testdata/StoreDriver.java, and so ActiveMQ's own stores.
type driver struct {
	input io.Writer
	lines *bufio.Scanner
}

func startDriver(t testing.TB, classpath string) *driver {
	return driverOf(t, quickJava(t, classpath, "StoreDriver"))
}

func driverOf(t testing.TB, cmd *exec.Cmd) *driver {
	_, input, lines := converse(t, "StoreDriver", cmd)
	return &driver{input, lines}
}

// run runs commands, one to a line or separated by semicolons, and returns their output, sorted.
func (d *driver) run(t testing.TB, format string, args ...any) string {
	t.Helper()
	var answer []string
	for command := range strings.FieldsFuncSeq(fmt.Sprintf(format, args...), func(r rune) bool { return r == ';' || r == '\n' }) {
		if command = strings.TrimSpace(command); command == "" {
			continue
		}
		_, err := fmt.Fprintln(d.input, command)
		must(t, err)
		for d.lines.Scan() && d.lines.Text() != "ok" && d.lines.Text() != "failed" {
			answer = append(answer, d.lines.Text())
		}
		if d.lines.Text() != "ok" {
			t.Fatalf("ActiveMQ failed at %q:\n%s", command, strings.Join(answer, "\n"))
		}
	}
	return sortedLines(answer)
}

func sortedLines(lines []string) string {
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// write plays a history in a new store, in which "restart" is a clean one. It returns the true
// state, and the directory as a crash and as a clean stop leave it.
func (d *driver) write(t testing.TB, history string) (state, crashed, stopped string) {
	t.Helper()
	stopped = t.TempDir()
	d.run(t, "begin-history; open %s; %s", stopped, strings.ReplaceAll(history, "restart", "close; open "+stopped))
	// The rollback waits for the disk, which a subscriber's acknowledgement does not.
	state, crashed = d.run(t, "rollback 0; dump; dump-history"), clone(t, stopped)
	d.run(t, "close")
	return state, crashed, stopped
}

// dump returns what ActiveMQ finds in a copy of a directory.
func (d *driver) dump(t testing.TB, directory string) string {
	t.Helper()
	return d.run(t, "open %s; dump; dump-prepared; close", clone(t, directory))
}

func clone(t testing.TB, directory string) string {
	t.Helper()
	copied := t.TempDir()
	must(t, os.CopyFS(copied, os.DirFS(directory)))
	return copied
}

func withoutIndex(t testing.TB, directory string) string {
	t.Helper()
	copied := clone(t, directory)
	for _, name := range []string{"db.data", "db.redo", "db.free"} {
		must(t, os.RemoveAll(filepath.Join(copied, name)))
	}
	return copied
}

// takeoverOptions has files so small that most patches take several.
func takeoverOptions(directory string) takeover.Options {
	return takeover.Options{Directory: directory, MaxFileLength: 4096, Logger: hclog.NewNullLogger(), Check: func() error { return nil }}
}

// dumpStore describes a store as StoreDriver's dump does.
func dumpStore(t testing.TB, store persistence.Store) string {
	t.Helper()
	state, err := store.Recover()
	must(t, err)
	var lines []string
	for _, d := range state.Destinations {
		cursor := persistence.Cursor{Destination: d.Destination, Priority: persistence.AnyPriority}
		if d.Destination.IsQueue() {
			lines = append(lines, d.Destination.String()+":"+dumpBacklog(t, store, cursor))
		}
		for _, s := range d.Subscriptions {
			cursor.Subscription = s.Key
			lines = append(lines, fmt.Sprintf("%s %s (%s):%s", d.Destination, s.Key.Name, s.Selector, dumpBacklog(t, store, cursor)))
		}
	}
	for _, batch := range state.Prepared {
		var parts []string
		for _, add := range batch.Adds {
			parts = append(parts, fmt.Sprint("+", add.Message.ID.Sequence))
		}
		for _, remove := range batch.Removes {
			parts = append(parts, fmt.Sprint("-", remove.ID.Sequence))
		}
		lines = append(lines, "prepared "+batch.XID.Global+": "+strings.Join(parts, " "))
	}
	return sortedLines(lines)
}

func dumpBacklog(t testing.TB, store persistence.Store, cursor persistence.Cursor) string {
	t.Helper()
	var messages []*message.Message
	for end := false; !end; {
		page, err := store.Read(cursor, persistence.Limit{Messages: 1000, Bytes: 1 << 20})
		must(t, err)
		for _, stored := range page.Messages {
			messages, cursor.After = append(messages, stored.Message), stored.Seq
		}
		end = page.End
	}
	if strings.HasSuffix(cursor.Destination.Name, "priority") { // ActiveMQ reads high, default, then low
		class := func(m *message.Message) int { return cmp.Compare(m.Priority, message.DefaultPriority) }
		slices.SortStableFunc(messages, func(a, b *message.Message) int { return class(b) - class(a) })
	}
	var text strings.Builder
	for _, m := range messages {
		fmt.Fprint(&text, " ", m.ID.Sequence, strings.Repeat("r", int(m.Redeliveries)))
	}
	return text.String()
}
