// Package conformance runs the STOMP cases in this folder against a broker. The broker must allow
// anonymous logins, run its scheduler and send advisories.
package conformance

import (
	"os/exec"
	"path/filepath"
	"testing"

	"baton/internal/testenv"
)

// Run checks the STOMP listener at host:port against all the cases.
func Run(t *testing.T, address string) {
	// The first two hold for ActiveMQ as well.
	for _, file := range []string{"stomp_cases.py", "dialect_cases.py", "baton_cases.py"} {
		t.Run(file, func(t *testing.T) {
			path := filepath.Join(testenv.Root(t), "test", "stomp", "conformance", file)
			output, err := exec.CommandContext(testenv.Context(t), "python3", "-B", path, address).CombinedOutput()
			if err != nil {
				t.Errorf("%v", err)
			}
			t.Logf("%s", output)
		})
	}
}
