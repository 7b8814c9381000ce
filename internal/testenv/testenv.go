// Package testenv gives tests the real things: free ports, child processes, Baton, ActiveMQ,
// PostgreSQL and ZooKeeper. What a test starts is ended with it, and its log is shown on failure.
// scripts/install-deps installs the programs; a test that lacks one fails.
package testenv

import (
	"context"
	"embed"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"baton/internal/peer"
)

// Patience is the deadline of every wait. It is long because tests share a loaded machine.
const Patience = 90 * time.Second

// shownLog is how much of the end of a log a failed test shows.
const shownLog = 16 << 10

//go:embed configs/*.xml
var configs embed.FS

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Context returns a context that ends after Patience, or with the test.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Eventually waits until the condition holds, and fails the test after Patience.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(peer.PollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Port returns a free loopback port that no other test gets until this one ends.
func Port(t testing.TB) int {
	t.Helper()
	port, err := peer.ReservePort()
	must(t, err)
	t.Cleanup(port.Close)
	return port.Number
}

// Address returns 127.0.0.1 with a Port.
func Address(t testing.TB) string {
	t.Helper()
	return peer.Address(Port(t))
}

// Start runs cmd until the test ends, and shows its log under the name if the test fails.
func Start(t testing.TB, name string, cmd *exec.Cmd) *peer.Process {
	t.Helper()
	process, err := peer.Start(cmd)
	must(t, err)
	t.Cleanup(func() {
		process.Kill()
		showLog(t, name, process.Log())
	})
	return process
}

func showLog(t testing.TB, name, log string) {
	if t.Failed() {
		t.Logf("log of %s:\n%s", name, log[max(0, len(log)-shownLog):])
	}
}

// Config writes one of the files in configs/, such as "single.xml", to a directory of its own and
// returns its path. The replacements are pairs of old and new text; each old text must occur.
func Config(t testing.TB, name string, replacements ...string) string {
	t.Helper()
	data, err := configs.ReadFile("configs/" + name)
	must(t, err)
	text := string(data)
	for i := 0; i < len(replacements); i += 2 {
		if !strings.Contains(text, replacements[i]) {
			t.Fatalf("%s does not contain %q", name, replacements[i])
		}
		text = strings.ReplaceAll(text, replacements[i], replacements[i+1])
	}
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
