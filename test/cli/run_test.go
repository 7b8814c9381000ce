// Package cli_test runs the client commands of the real binary against real nodes.
package cli_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"baton/internal/testenv"
)

// shell runs baton with no BATON_ variables but its own, which always name the test's own addresses.
type shell struct {
	*testing.T
	variables []string
	input     string
}

func shellFor(t *testing.T, nodes ...*testenv.Broker) shell {
	admin, brokers := []string{testenv.Address(t)}, []string{testenv.Address(t)} // a node that is down
	for _, node := range nodes {
		admin, brokers = append(admin, node.Admin), append(brokers, node.STOMP)
	}
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "BATON_") })
	return shell{T: t, variables: append(inherited, "BATON_ADMIN="+strings.Join(admin, ","), "BATON_BROKER="+strings.Join(brokers, ","))}
}

func (s shell) with(variables ...string) shell {
	s.variables = slices.Concat(s.variables, variables)
	return s
}

func (s shell) feeding(input string) shell {
	s.input = input
	return s
}

func (s shell) command(arguments ...string) *exec.Cmd {
	command := exec.CommandContext(testenv.Context(s), testenv.BatonBinary(s), arguments...)
	command.Env, command.Stdin = s.variables, strings.NewReader(s.input)
	return command
}

// exits checks the exit code, and returns the standard output and error.
func (s shell) exits(code int, arguments ...string) (output, log string) {
	s.Helper()
	var stdout, stderr strings.Builder
	command := s.command(arguments...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState.ExitCode() != code {
		s.Fatalf("baton %q: %v, want exit code %d\n%s%s", arguments, err, code, &stdout, &stderr)
	}
	return stdout.String(), stderr.String()
}

func (s shell) run(arguments ...string) string {
	s.Helper()
	output, _ := s.exits(0, arguments...)
	return output
}

func (s shell) prints(want string, arguments ...string) {
	s.Helper()
	if got := s.run(arguments...); got != want {
		s.Fatalf("baton %q printed %.300q, want %.300q", arguments, got, want)
	}
}

func (s shell) fails(code int, pattern string, arguments ...string) {
	s.Helper()
	_, log := s.exits(code, arguments...)
	s.finds(log, pattern)
}

func (s shell) finds(text string, patterns ...string) {
	s.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			s.Errorf("no %q in:\n%s", pattern, text)
		}
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func single(t *testing.T) *testenv.Broker {
	return testenv.Baton(t, testenv.Config(t, "single.xml"), nil).WaitMaster()
}

// password is that of the users "root", who is an admin, and "guest".
const password = `a:b\c`

func withLogins(t *testing.T, replacements ...string) string {
	return testenv.Config(t, "single.xml", append([]string{"<persistenceAdapter>", `<plugins><simpleAuthenticationPlugin><users>
	  <authenticationUser username="root" password="` + password + `" groups="admins"/>
	  <authenticationUser username="guest" password="` + password + `" groups="guests"/>
	</users></simpleAuthenticationPlugin></plugins><persistenceAdapter>`}, replacements...)...)
}
