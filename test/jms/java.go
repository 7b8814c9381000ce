// Package jms runs programs that use ActiveMQ's Java client against a broker: the JMS conformance
// cases, work that goes on through a crash, and a load generator.
package jms

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"baton/internal/peer"
)

//go:embed java/*.java
var sources embed.FS

// compile builds the named classes into dir, and returns the classpath that runs them. The sources
// are written for javax.jms, and are renamed for a client that has moved to jakarta.jms.
func compile(ctx context.Context, dir, classpath string, classes ...string) (string, error) {
	// The jars' manifests name paths that do not exist, which is no fault of these sources.
	args := []string{"-Xlint:all,-path", "-Werror", "-proc:none", "-encoding", "UTF-8", "-cp", classpath, "-d", dir}
	for _, option := range peer.QuickJVM() {
		args = append(args, "-J"+option)
	}
	for _, class := range classes {
		source, err := sources.ReadFile("java/" + class + ".java")
		if err != nil {
			return "", err
		}
		if strings.Contains(classpath, "jakarta.jms-api-3") {
			source = bytes.ReplaceAll(source, []byte("javax.jms"), []byte("jakarta.jms"))
		}
		path := filepath.Join(dir, class+".java")
		if err := os.WriteFile(path, source, 0o600); err != nil {
			return "", err
		}
		args = append(args, path)
	}
	_, err := run(ctx, "javac", args)
	return dir + ":" + classpath, err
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
