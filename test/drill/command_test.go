package drill_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"baton/failover/drill"
	"baton/failover/drill/history"
	"baton/failover/drill/perf"
	"baton/internal/testenv"
)

// baton runs a command that must succeed, and returns its standard output.
func baton(t *testing.T, arguments ...string) []byte {
	t.Helper()
	var log strings.Builder
	command := exec.Command(testenv.BatonBinary(t), arguments...)
	command.Stderr = &log
	output, err := command.Output()
	if err != nil {
		t.Fatalf("baton %v: %v\n%s%s", arguments, err, &log, output)
	}
	return output
}

func batonJSON[T any](t *testing.T, arguments ...string) (result T) {
	t.Helper()
	if err := json.Unmarshal(baton(t, append(arguments, "--json")...), &result); err != nil {
		t.Fatal(err)
	}
	return result
}

func expectEmpty(t *testing.T, directory string) {
	t.Helper()
	if entries, err := os.ReadDir(directory); len(entries) > 0 || err != nil {
		t.Errorf("%s holds %v (%v)", directory, entries, err)
	}
}

func TestThePlainDrillPassesAndLeavesNothing(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	output := string(baton(t, "drill", "--directory", directory))
	for _, want := range []string{"round 6: stop the master", "a → b", "b → a", "Outage after kill: median", "PASSED"} {
		if !strings.Contains(output, want) {
			t.Errorf("no %q in:\n%s", want, output)
		}
	}
	expectEmpty(t, directory)
}

func TestADrillFromAConfigTakesItsTuningAndSparesItsPlaces(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	config := testenv.Config(t, "replicated.xml", "<replicatedKahaDB ", `<replicatedKahaDB sync="async" minInSync="2" journalMaxFileLength="1mb" `,
		"<zookeeper-locker ", `<zookeeper-locker zkSessionTimeout="3s" `)
	arguments := []string{"drill", config, "--rounds", "1", "--fault", "kill,wipe", "--rate", "1000",
		"-Dbroker.name=live", "-Dactivemq.data=" + data, "-Dzk.address=" + testenv.Address(t), "-Dreplication.secret=the live secret"}
	for _, port := range []string{"openwire", "stomp", "replication"} {
		arguments = append(arguments, fmt.Sprintf("-D%s.port=%d", port, testenv.Port(t)))
	}
	report := batonJSON[drill.Report](t, arguments...)
	options := report.Options
	if options.Store != drill.Async || options.Locker != drill.ZooKeeper || options.LockTimeout != 3*time.Second ||
		options.StoreAttributes["minInSync"] != "2" || len(report.Rounds) != 2 || report.Confirmed == 0 {
		t.Errorf("got %+v", report)
	}
	if text := fmt.Sprint(options); strings.Contains(text, data) || strings.Contains(text, "127.0.0.1") || strings.Contains(text, "secret") {
		t.Errorf("the drill took a place from the config: %s", text)
	}
	expectEmpty(t, data)
}

func TestDrillsThatCannotBeAreRefused(t *testing.T) {
	for arguments, want := range map[string]string{
		"--store replicated --locker file":  "choose from zookeeper, lease",
		"--fault wipe":                      "does not apply to shared KahaDB files",
		"--nodes 1":                         "--nodes must be from 2",
		"--store-attribute Directory=other": "a drill chooses Directory itself",
	} {
		output, err := exec.Command(testenv.BatonBinary(t), strings.Fields("drill "+arguments)...).CombinedOutput()
		if err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%s gives %v: %s", arguments, err, output)
		}
	}
}

// sabotaged runs a drill in which a shell expression is added to the name of the shared directory.
// In it, $2 is the node's config and $starts how often the node has been started.
func sabotaged(t *testing.T, suffix string, patience time.Duration) *drill.Report {
	t.Helper()
	c := options(t, drill.Pairing{Store: drill.KahaDB}, "kill-all")
	script := fmt.Sprintf("#!/bin/sh\necho >>\"$2.starts\"\nstarts=$(wc -l <\"$2.starts\")\nsed -i \"s|/shared[0-9]*\\\"|/shared%s\\\"|\" \"$2\"\nexec %q \"$@\"\n", suffix, c.Program)
	c.Program, c.Directory, c.Rounds, c.Patience = filepath.Join(t.TempDir(), "baton"), t.TempDir(), 1, patience
	// A child writes the script, because this process cannot run a file that its forks may hold open.
	if err := exec.Command("sh", "-c", `printf %s "$0" >"$1" && chmod +x "$1"`, script, c.Program).Run(); err != nil {
		t.Fatal(err)
	}
	report, err := drill.Run(t.Context(), c)
	if err != nil || report.Passed || report.Evidence == "" {
		t.Fatalf("a broken group was not failed: %v\n%s", err, report)
	}
	return report
}

func TestADrillFailsAGroupThatForgetsItsFiles(t *testing.T) {
	t.Parallel()
	if report := sabotaged(t, "$starts", testenv.Patience); report.Counts[history.Lost] == 0 {
		t.Errorf("no loss was found:\n%s", report)
	}
}

func TestADrillFailsAGroupWhoseLockExcludesNobody(t *testing.T) {
	t.Parallel()
	if report := sabotaged(t, "$$", 10*time.Second); report.Counts[history.TwoMasters] == 0 {
		t.Errorf("the second master was not found:\n%s", report)
	}
}

func TestPerfRunsEveryKindOfWorkloadOnBaton(t *testing.T) {
	t.Parallel()
	broker := testenv.Baton(t, testenv.Config(t, "single.xml"), nil).WaitMaster()
	for _, workload := range []struct {
		flags    string
		received int64
	}{
		{"--producers 32 --consumers 4", 2000},
		{"--producers 2 --outstanding 256 --ack client --size 20000", 2000},
		{"--no-persistent --outstanding 0 --ack auto --destination /topic/t --consumers 3", 6000},
		{"--backlog --transaction 100", 2000},
		{"--consumers 0", 0},
		{"--producers 0", 2000},
	} {
		result := batonJSON[perf.Result](t, strings.Fields("perf "+broker.STOMP+" --messages 2000 "+workload.flags)...)
		if result.Received != workload.received || result.Leftover != 0 || result.Throughput <= 0 {
			t.Errorf("%s gives %+v", workload.flags, result)
		}
	}
	if output := baton(t, "perf", "stomp://"+broker.STOMP, "--warm-up", "0s", "--duration", "1s", "--rate", "500"); !strings.Contains(string(output), "0 missing") {
		t.Errorf("got:\n%s", output)
	}
}
