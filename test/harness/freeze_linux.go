package harness

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Freeze stops the process where it is, with its connections open. It waits for
// that, since on a busy machine threads run on for a while after the signal.
func (p *Process) Freeze() {
	if p.cmd.Process.Signal(unix.SIGSTOP) != nil {
		return // It has ended.
	}
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		err = unix.Waitid(unix.P_PID, p.PID(), new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
	}
}

// Thaw undoes Freeze.
func (p *Process) Thaw() { _ = p.cmd.Process.Signal(unix.SIGCONT) } // Fails only if it has ended.
