package testenv

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

var moduleRoot = sync.OnceValues(func() (string, error) {
	file, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(file))), err
})

// Root returns the top directory of the repository.
func Root(t testing.TB) string {
	t.Helper()
	root, err := moduleRoot()
	must(t, err)
	return root
}

// InCache calls fill with a directory of .cache, which no other process fills meanwhile.
func InCache(name string, fill func(dir string) error) error {
	root, err := moduleRoot()
	if err != nil {
		return err
	}
	dir := filepath.Join(root, ".cache", name)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	guard, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer guard.Close()
	if err := syscall.Flock(int(guard.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	return fill(dir)
}

func run(dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w:\n%s", cmd, err, output)
	}
	return nil
}

var buildBaton = sync.OnceValues(func() (path string, err error) {
	err = InCache("bin", func(dir string) error {
		path = filepath.Join(dir, "baton")
		return run(dir, "go", "build", "-buildvcs=false", "-o", path, "baton/cmd/baton")
	})
	return path, err
})

// BatonBinary returns the program that BATON_BIN names, or else builds it, once for all tests.
func BatonBinary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("BATON_BIN"); path != "" {
		return path
	}
	path, err := buildBaton()
	must(t, err)
	return path
}

const (
	pom = `<project><modelVersion>4.0.0</modelVersion><groupId>baton</groupId><artifactId>tests</artifactId>
<version>1</version><dependencies>%s</dependencies></project>`
	pomDependency = "<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>"
)

// Maven returns the classpath of the artifacts, each group:artifact:version, and all they need.
func Maven(t testing.TB, artifacts ...string) string {
	t.Helper()
	classpath, err := FetchMaven(artifacts...)
	must(t, err)
	return classpath
}

// FetchMaven is Maven for a program that is not a test.
func FetchMaven(artifacts ...string) (classpath string, err error) {
	dependencies := ""
	for _, artifact := range artifacts {
		parts := strings.Split(artifact, ":")
		dependencies += fmt.Sprintf(pomDependency, parts[0], parts[1], parts[2])
	}
	var jars []string
	err = InCache(fmt.Sprintf("maven/%.6x", sha256.Sum256([]byte(dependencies))), func(dir string) (err error) {
		if _, err := os.Stat(filepath.Join(dir, "jars")); err != nil {
			if err := resolve(dir, dependencies); err != nil {
				return err
			}
		}
		jars, err = filepath.Glob(filepath.Join(dir, "jars", "*.jar"))
		return err
	})
	return strings.Join(jars, ":"), err
}

// resolve fills dir/jars, which appears only once it is complete.
func resolve(dir, dependencies string) error {
	if err := os.WriteFile(filepath.Join(dir, "pom.xml"), fmt.Appendf(nil, pom, dependencies), 0o644); err != nil {
		return err
	}
	if err := run(dir, "mvn", "-B", "-q", "dependency:copy-dependencies", "-DoutputDirectory=partial"); err != nil {
		return err
	}
	return os.Rename(filepath.Join(dir, "partial"), filepath.Join(dir, "jars"))
}
