package peer

import (
	"os"
	"os/exec"
	"syscall"
)

// tempDir makes a directory that is deleted soon after this process ends, however it ends: a shell
// waits for the end of a pipe that only this process holds open.
func tempDir(prefix string) (string, error) {
	dir, err := os.MkdirTemp("", prefix)
	if err != nil {
		return "", err
	}
	janitor := exec.Command("sh", "-c", `read -r _; sleep 2; rm -rf "$0"`, dir)
	janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if _, err := janitor.StdinPipe(); err != nil {
		return "", err
	}
	if err := janitor.Start(); err != nil {
		return "", err
	}
	go janitor.Wait() //nolint:errcheck // It never returns; it keeps the pipe from being collected.
	return dir, nil
}
