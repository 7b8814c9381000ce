// Command mutants removes each fence and each sync in turn, and demands that a test then fails.
// It changes no file: the compiler gets the changed source as an overlay. Run it in the project's root.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// mutant is one safeguard taken out, and the tests that should notice.
type mutant struct{ name, file, old, replacement, tests string }

var mutants = []mutant{
	{"kahadb: sync before confirming", "persistence/kahadb/writer.go", "err := w.appender.Sync();", "err := error(nil);", "^TestPowerCuts$"},
	{"file lock: check of the locked file", "lock/file/term.go", "err := t.verify();", "err := error(nil);", "TestCheckSeesTamperingAtOnce"},
	{"file lock: held beneath another locker", "lock/file/beneath.go", "b.file.acquire(during, elected.Epoch())", "elected, during.Err()", "TestFrozenMasterKeepsTheFiles"},
	{"jdbc: epoch", "persistence/jdbc/transaction.go", "tx.queue(checkFence, s.epoch)", "", "TestOldMasterIsFenced"},
	{"jdbc: proof of the lock", "persistence/jdbc/transaction.go", "tx.Queue(s.guard)", "", "TestMasterThatActiveMQReplaced"},
	{"jdbc: synchronous_commit", "lock/jdbc/postgres/session.go", "'off', 'on'", "'off', 'off'", "TestOutageEndsTheTerm"},
	{"jdbc: wait for the standby", "persistence/jdbc/transaction.go", ", postgres.Replicated(s.conn)", "", "TestCommitThatMissedTheStandby"},
	{"replicated: slave's sync", "persistence/replicated/receiver.go", "err := c.appender.Sync();", "err := error(nil);", "TestConfirmationWaits"},
	{"replicated: wait for the slaves", "persistence/replicated/source.go", "return m.roster.confirmable(written, m.now())", "return true", "TestConfirmationWaits"},
	{"replicated: only its master changes the record", "persistence/replicated/master.go", "return current, errDeposed", "return m.record, nil", "TestMasterThatMissedItsDeposal"},
	{"replicated: only a node in sync wins", "persistence/replicated/election.go", "case r.lists(node.ID) && (", "case (", "TestSimulation"},
	{"replicated: wait for a joiner", "persistence/replicated/roster.go", "p.listed || p.proposed || p.joining", "p.listed", "TestSimulation|TestRoster"},
	{"replicated: serve only what the slaves hold", "persistence/replicated/replicated.go", "err = m.await(m.roster.replicated)", "", "TestNewMasterServesOnly"},
	{"async: bound on the lag", "persistence/replicated/roster.go", "behind <= r.maxLagBytes && now-p.acked.Stamp < r.maxLagTime", "r.maxLagTime > 0", "TestRoster|TestSimulation"},
	{"async: wait out the old master", "persistence/replicated/replicated.go", "lock.Sleep(ctx, previous.MaxLag)", "nil", "TestAsyncMasterIsNotEvicted"},
}

func main() {
	only := flag.String("only", "", "run the mutants whose names hold this text")
	flag.Parse()
	status := 0
	for _, m := range mutants {
		if !strings.Contains(m.name, *only) {
			continue
		}
		if failed, err := m.run(); err != nil {
			status = 1
			fmt.Printf("FAIL  %s: %v\n", m.name, err)
		} else {
			fmt.Printf("ok    %s: %s fails without it\n", m.name, failed)
		}
	}
	os.Exit(status)
}

var failure = regexp.MustCompile(`(?m)^--- FAIL: (\S+)`)

// run returns the name of a test that failed.
func (m mutant) run() (string, error) {
	directory, err := os.MkdirTemp("", "baton-mutant-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(directory)
	overlay, err := m.writeOverlay(directory)
	if err != nil {
		return "", err
	}
	output, err := exec.Command("go", "test", "-overlay", overlay, "-vet=off", "-failfast", "-run", m.tests, m.testedIn()).CombinedOutput()
	if found := failure.FindSubmatch(output); found != nil {
		return string(found[1]), nil
	}
	if err != nil {
		return "", fmt.Errorf("%w:\n%s", err, output)
	}
	return "", errors.New("no test noticed")
}

// testedIn returns the package of the tests. The sessions' settings matter only to the store.
func (m mutant) testedIn() string {
	if strings.HasPrefix(m.name, "jdbc") {
		return "./persistence/jdbc"
	}
	return "./" + filepath.Dir(m.file)
}

func (m mutant) writeOverlay(directory string) (path string, err error) {
	source, err := os.ReadFile(m.file)
	if err != nil {
		return "", err
	}
	if count := bytes.Count(source, []byte(m.old)); count != 1 {
		return "", fmt.Errorf("%s holds %q %d times, not once", m.file, m.old, count)
	}
	changed, path := filepath.Join(directory, "changed.go"), filepath.Join(directory, "overlay.json")
	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{m.file: changed}})
	return path, errors.Join(err,
		os.WriteFile(changed, bytes.Replace(source, []byte(m.old), []byte(m.replacement), 1), 0o600),
		os.WriteFile(path, overlay, 0o600))
}
