// Package packages tests the ways in which Baton reaches a machine.
package packages

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"baton/internal/testenv"
)

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

func passesADrill(t *testing.T, program string) {
	t.Helper()
	if report := run(t, t.TempDir(), program, "drill", "--fault", "kill", "--rounds", "1"); !strings.Contains(report, "PASSED") {
		t.Errorf("the drill of %s said:\n%s", program, report)
	}
}

func TestUnpackedPackagesRunADrill(t *testing.T) {
	dist, name := t.TempDir(), "baton-v1.2.3-linux-"+runtime.GOARCH
	run(t, testenv.Root(t), "make", "package", "VERSION=v1.2.3", "DIST="+dist, "ARCHITECTURES="+runtime.GOARCH)

	run(t, dist, "tar", "-xzf", name+".tar.gz")
	passesADrill(t, filepath.Join(dist, name, "bin/baton"))

	run(t, dist, "dpkg-deb", "--extract", "baton_1.2.3_"+runtime.GOARCH+".deb", "root")
	program := filepath.Join(dist, "root/usr/bin/baton")
	passesADrill(t, program)
	if version := run(t, dist, program, "version"); !strings.HasPrefix(version, "baton v1.2.3 ") {
		t.Errorf("the version is %q", version)
	}
	run(t, dist, program, "check", "root/etc/baton/activemq.xml", "-Dactivemq.data="+dist)

	// systemd looks for the programs that a unit names.
	unit, err := os.ReadFile(filepath.Join(dist, "root/lib/systemd/system/baton.service"))
	if err == nil {
		err = os.WriteFile(filepath.Join(dist, "baton.service"), []byte(strings.ReplaceAll(string(unit), "/usr/bin/baton", program)), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if complaints := run(t, dist, "systemd-analyze", "verify", "./baton.service"); strings.Contains(complaints, "baton.service") {
		t.Errorf("systemd-analyze said:\n%s", complaints)
	}
}

func TestACloneInstallsAndRunsADrill(t *testing.T) {
	dir := t.TempDir()
	run(t, dir, "git", "clone", "--quiet", "--depth=1", "file://"+testenv.Root(t), "clone")
	run(t, dir, "make", "-C", "clone", "install", "PREFIX="+dir)
	if err := os.RemoveAll(filepath.Join(dir, "clone")); err != nil {
		t.Fatal(err)
	}
	passesADrill(t, filepath.Join(dir, "bin/baton"))
}

func TestSystemdHearsOfReadinessAndRole(t *testing.T) {
	config, shared := testenv.Config(t, "single.xml"), testenv.Properties{"activemq.data": t.TempDir()}
	master := testenv.Baton(t, config, shared).WaitMaster()

	path := filepath.Join(t.TempDir(), "notify")
	socket, err := net.ListenPacket("unixgram", path)
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	expect := func(want string) {
		t.Helper()
		text := make([]byte, 256)
		_ = socket.SetReadDeadline(time.Now().Add(time.Minute))
		if n, _, err := socket.ReadFrom(text); err != nil || !strings.HasPrefix(string(text[:n]), want) {
			t.Fatalf("systemd heard %q, %v; want %q", text[:n], err, want)
		}
	}
	t.Setenv("NOTIFY_SOCKET", path)
	testenv.Baton(t, config, shared)
	expect("READY=1\nSTATUS=slave")
	master.Kill()
	expect("READY=1\nSTATUS=master")
}
