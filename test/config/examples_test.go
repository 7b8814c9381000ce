package config_test

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"baton/internal/testenv"
)

// Where Debian's activemq package keeps its configs.
const (
	debianConfig   = "/etc/activemq/instances-available/main/activemq.xml"
	debianExamples = "/usr/share/doc/activemq/examples/conf"
)

const exitConfig = 78

// baton runs a subcommand to its end.
func baton(t *testing.T, directory string, arguments ...string) (output string, exitCode int) {
	t.Helper()
	cmd := exec.CommandContext(testenv.Context(t), testenv.BatonBinary(t), arguments...)
	cmd.Dir, cmd.Env = directory, append(os.Environ(), "ACTIVEMQ_ENCRYPTION_PASSWORD=activemq")
	text, err := cmd.CombinedOutput()
	if exit := (*exec.ExitError)(nil); err != nil && !errors.As(err, &exit) {
		t.Fatal(err)
	}
	return string(text), cmd.ProcessState.ExitCode()
}

func TestDebiansConfigs(t *testing.T) {
	refusals := map[string][]string{
		"activemq-demo.xml":                    {"multicast", "Java code"},
		"activemq-dynamic-network-broker1.xml": {"multicast"},
		"activemq-dynamic-network-broker2.xml": {"multicast"},
		"activemq-jdbc-performance.xml":        {"another database"},
		"activemq-jdbc.xml":                    {"another database"},
		"activemq.xml":                         {"another database"},
	}
	paths, err := filepath.Glob(debianExamples + "/activemq*.xml")
	if err != nil || len(paths) < 2*len(refusals) {
		t.Fatalf("found %d examples; install Debian's activemq package with its documentation (%v)", len(paths), err)
	}
	for _, path := range append(paths, debianConfig) {
		name := strings.TrimPrefix(path, debianExamples+"/")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			directory := t.TempDir()
			output, exitCode := baton(t, directory, "check", path, "--print", "-Dactivemq.base="+directory)
			if left, _ := os.ReadDir(directory); len(left) > 0 {
				t.Errorf("check made %s", left[0].Name())
			}
			if reasons := refusals[name]; reasons != nil {
				missing := slices.ContainsFunc(reasons, func(reason string) bool { return !strings.Contains(output, reason) })
				if exitCode != exitConfig || missing {
					t.Fatalf("want a refusal for %v; got exit code %d:\n%s", reasons, exitCode, output)
				}
			} else if exitCode != 0 || strings.Contains(output, "manager") {
				t.Fatalf("exit code %d:\n%s", exitCode, output)
			} else {
				startOnLoopback(t, path, directory)
			}
		})
	}
}

// TestAStockConfig has what ActiveMQ's own download puts in conf/activemq.xml, which Debian replaces.
func TestAStockConfig(t *testing.T) {
	t.Parallel()
	path, err := filepath.Abs("testdata/stock.xml")
	if err != nil {
		t.Fatal(err)
	}
	startOnLoopback(t, path, t.TempDir())
}

var hostAndPort = regexp.MustCompile(`://(0\.0\.0\.0|localhost|127\.0\.0\.1):\d+`)

func startOnLoopback(t *testing.T, path, directory string) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	copied := filepath.Join(directory, "activemq.xml")
	text = hostAndPort.ReplaceAllFunc(text, func([]byte) []byte { return []byte("://" + testenv.Address(t)) })
	if err := os.WriteFile(copied, text, 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(testenv.BatonBinary(t), "start", copied, "--admin", "off", "-Dactivemq.conf="+debianExamples)
	cmd.Dir, cmd.Env = directory, append(os.Environ(), "ACTIVEMQ_ENCRYPTION_PASSWORD=activemq")
	node := testenv.Start(t, "baton", cmd)
	if err := node.Await(testenv.Context(t), func() bool { return strings.Contains(node.Log(), "is the master") }); err != nil {
		t.Fatal(err)
	}
	if err := node.Stop(); err != nil {
		t.Error(err)
	}
}

func TestWithNoConfigASecondNodeIsTheSlave(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	run := func(role string) *testenv.Broker {
		ports := map[string]string{"stomp.port": testenv.Address(t), "openwire.port": testenv.Address(t)}
		cmd := exec.Command(testenv.BatonBinary(t), "start", "--admin", "off", "--log-format", "json")
		for _, name := range slices.Sorted(maps.Keys(ports)) {
			cmd.Args = append(cmd.Args, "-D"+name+"="+strings.TrimPrefix(ports[name], "127.0.0.1:"))
		}
		cmd.Dir = directory
		node := &testenv.Broker{Process: testenv.Start(t, role, cmd), STOMP: ports["stomp.port"]}
		testenv.Eventually(t, role, func() bool { return strings.Contains(node.Log(), role) })
		return node
	}
	master := run("is the master")
	slave := run("slave")
	broker{master, t}.send("/queue/a", "kept")
	if err := master.Stop(); err != nil {
		t.Error(err)
	}
	testenv.Eventually(t, "a takeover", func() bool { return strings.Contains(slave.Log(), `"@message":"this node is the master"`) })
	broker{slave, t}.hold("/queue/a").Expect("kept")
	if _, err := os.Stat(filepath.Join(directory, "activemq-data", "kahadb")); err != nil {
		t.Error(err)
	}
}

func TestExitCodes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		arguments []string
		exitCode  int
		want      string
	}{
		{[]string{"version"}, 0, "baton "},
		{[]string{"startt"}, 2, `did you mean "start"`},
		{[]string{"start", "absent.xml"}, exitConfig, "absent.xml: cannot read the config"},
		{[]string{"start", testenv.Config(t, "single.xml"), "-Dstomp.port=0"}, exitConfig, "${openwire.port} has no value"},
	} {
		if output, exitCode := baton(t, t.TempDir(), c.arguments...); exitCode != c.exitCode || !strings.Contains(output, c.want) {
			t.Errorf("%v: exit code %d:\n%s", c.arguments, exitCode, output)
		}
	}
}
