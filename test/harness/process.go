package harness

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
)

// Process is a child process whose output is kept for inspection.
type Process struct {
	name    string
	cmd     *exec.Cmd
	output  *output
	exited  chan struct{}
	exitErr error // Set before exited is closed.
}

// StartCommand runs any program until it is stopped.
func StartCommand(argv ...string) (*Process, error) { return startProcess(argv[0], argv) }

// startProcess runs argv until it is stopped, whatever becomes of the context
// that bounds the wait for its readiness.
func startProcess(name string, argv []string) (*Process, error) {
	p := &Process{name: name, output: &output{grew: make(chan struct{})}, exited: make(chan struct{})}
	p.cmd = exec.CommandContext(context.Background(), argv[0], argv[1:]...)
	p.cmd.Stdout, p.cmd.Stderr = p.output, p.output
	DieWithParent(p.cmd)
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	go func() {
		p.exitErr = p.cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

// startServer is startProcess with a wait for a line that contains ready.
// It leaves nothing running if it fails.
func startServer(ctx context.Context, name string, argv []string, ready string) (*Process, error) {
	p, err := startProcess(name, argv)
	if err != nil {
		return nil, err
	}
	if err := p.WaitForLine(ctx, func(line string) bool { return strings.Contains(line, ready) }); err != nil {
		p.Kill()
		return nil, err
	}
	return p, nil
}

// PID returns the process id. A command prefix that ends in exec, as taskset
// and prlimit do, leaves it that of the program itself.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Logs returns all that the process has written to stdout and stderr.
func (p *Process) Logs() string {
	text, _ := p.output.since(0)
	return text
}

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Terminate sends SIGTERM and waits. It returns an error unless the process
// exits with status 0, and kills it if ctx ends first.
func (p *Process) Terminate(ctx context.Context) error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // If it has ended already, its status tells how.
	select {
	case <-p.exited:
		if p.exitErr != nil {
			return fmt.Errorf("%s: %w", p.name, p.exitErr)
		}
		return nil
	case <-ctx.Done():
		p.Kill()
		return fmt.Errorf("%s outlived SIGTERM: %w", p.name, ctx.Err())
	}
}

// Kill sends SIGKILL and waits. It does nothing to a process that has ended.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // Fails only if it has ended already.
	<-p.exited
}

// WaitForLine waits for a line of output, past or future, that match accepts.
// The error carries the output if the process or ctx ends first.
func (p *Process) WaitForLine(ctx context.Context, match func(line string) bool) error {
	for read, ended := 0, false; ; {
		text, grew := p.output.since(read)
		for line := range strings.Lines(text[:strings.LastIndexByte(text, '\n')+1]) {
			if match(line) {
				return nil
			}
			read += len(line)
		}
		if ended {
			return fmt.Errorf("%s ended with %v:\n%s", p.name, p.cmd.ProcessState, p.Logs())
		}
		select {
		case <-grew:
		case <-p.exited:
			ended = true
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w:\n%s", p.name, ctx.Err(), p.Logs())
		}
	}
}

// output is a buffer that can be followed while it is written.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
	grew chan struct{} // Closed and replaced by every write.
}

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	close(o.grew)
	o.grew = make(chan struct{})
	return o.text.Write(b)
}

func (o *output) since(offset int) (text string, grew <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.text.Bytes()[offset:]), o.grew
}
