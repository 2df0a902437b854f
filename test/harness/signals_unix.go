//go:build unix

package harness

import "syscall"

// Freeze stops the process where it is, with its connections open.
func (p *Process) Freeze() { _ = p.cmd.Process.Signal(syscall.SIGSTOP) } // Fails only if it has ended.

// Thaw undoes Freeze.
func (p *Process) Thaw() { _ = p.cmd.Process.Signal(syscall.SIGCONT) }
