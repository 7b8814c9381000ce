// Package jms runs programs that use ActiveMQ's Java client against a broker: the JMS conformance
// cases, work that goes on through a crash, and a load generator.
package jms

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"baton/internal/peer"
	"baton/internal/testenv"
)

//go:embed java/*.java
var sources embed.FS

// compile builds the named classes, unless they are in the cache, and returns the classpath that runs
// them. The sources are written for javax.jms, and are renamed for a client that has moved to jakarta.jms.
func compile(ctx context.Context, classpath string, classes ...string) (built string, err error) {
	files, key := map[string][]byte{}, sha256.New()
	key.Write([]byte(classpath))
	for _, class := range classes {
		source, err := sources.ReadFile("java/" + class + ".java")
		if err != nil {
			return "", err
		}
		if strings.Contains(classpath, "jakarta.jms-api-3") {
			source = bytes.ReplaceAll(source, []byte("javax.jms"), []byte("jakarta.jms"))
		}
		files[class+".java"] = source
		key.Write(source)
	}
	err = testenv.InCache(fmt.Sprintf("java/%.6x", key.Sum(nil)), func(dir string) error {
		built = filepath.Join(dir, "classes")
		if _, err := os.Stat(built); err == nil {
			return nil
		}
		return javac(ctx, dir, classpath, files)
	})
	return built + ":" + classpath, err
}

// javac fills dir/classes, which appears only once it is complete.
func javac(ctx context.Context, dir, classpath string, files map[string][]byte) error {
	partial := filepath.Join(dir, "partial")
	// The jars' manifests name paths that do not exist, which is no fault of these sources.
	args := []string{"--release", "25", "-Xlint:all,-path", "-Werror", "-proc:none", "-cp", classpath, "-d", partial}
	for _, option := range peer.QuickJVM() {
		args = append(args, "-J"+option)
	}
	for name, source := range files {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, source, 0o600); err != nil {
			return err
		}
		args = append(args, path)
	}
	if _, err := run(ctx, "javac", args); err != nil {
		return err
	}
	return os.Rename(partial, filepath.Join(dir, "classes"))
}

// run returns the standard output of a program, or an error that holds all that it printed.
func run(ctx context.Context, program string, args ...[]string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, slices.Concat(args...)...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", program, err, output, &stderr)
	}
	return string(output), nil
}
