package peer

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// stopTimeout is how long Stop waits before it kills.
	stopTimeout = 60 * time.Second
	// keptLog is the least that is kept of a process's latest output.
	keptLog = 4 << 20
	// PollInterval is how often a wait looks at its condition.
	PollInterval = 20 * time.Millisecond
)

// Process is a running child. Its methods are safe for concurrent use, also after it has exited.
type Process struct {
	cmd    *exec.Cmd
	log    tail
	exited chan struct{}
	err    error // set before exited is closed
}

// Start runs cmd. Its standard output and error, unless they are set, go to Log.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.log
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	}
	cmd.WaitDelay = 5 * time.Second
	started := make(chan error)
	go func() {
		// The kernel sends Pdeathsig when the starting thread ends, so that thread has to stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns the latest output.
func (p *Process) Log() string { return p.log.String() }

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait waits for the process to end, and returns what exec.Cmd.Wait did.
func (p *Process) Wait() error {
	<-p.exited
	return p.err
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Freeze suspends the process, as a long pause of its machine would.
// It returns once every thread has stopped, or the process has ended.
func (p *Process) Freeze() {
	p.Signal(syscall.SIGSTOP)
	for errors.Is(unix.Waitid(unix.P_PID, p.PID(), new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil), syscall.EINTR) {
	}
}

// Resume undoes Freeze.
func (p *Process) Resume() { p.Signal(syscall.SIGCONT) }

// Kill ends the process with SIGKILL and waits for it.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Stop ends the process with SIGTERM, and returns what Wait does.
func (p *Process) Stop() error { return p.stopWith(syscall.SIGTERM) }

func (p *Process) stopWith(signal syscall.Signal) error {
	p.Signal(signal)
	p.Resume()
	defer time.AfterFunc(stopTimeout, p.Kill).Stop()
	return p.Wait()
}

// Await polls until ready is true. It fails, quoting the log, if the process or ctx ends first.
func (p *Process) Await(ctx context.Context, ready func() bool) error {
	name := filepath.Base(p.cmd.Path)
	for !ready() {
		select {
		case <-p.exited:
			if ready() {
				return nil
			}
			return fmt.Errorf("%s ended (%s):\n%s", name, p.cmd.ProcessState, p.Log())
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w:\n%s", name, ctx.Err(), p.Log())
		case <-time.After(PollInterval):
		}
	}
	return nil
}

// tail keeps the end of what is written to it.
type tail struct {
	mutex sync.Mutex
	data  []byte
}

func (t *tail) Write(data []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.data = append(t.data, data...); len(t.data) > 2*keptLog {
		t.data = append(t.data[:0], t.data[len(t.data)-keptLog:]...)
	}
	return len(data), nil
}

func (t *tail) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return string(t.data)
}
