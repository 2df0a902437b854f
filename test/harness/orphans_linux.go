package harness

import (
	"os/exec"
	"syscall"
)

// DieWithParent keeps cmd from outliving a test that panics or times out.
func DieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
