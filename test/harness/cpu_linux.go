package harness

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// CPUTime is what all threads of the process have used. Its clock counts
// nanoseconds, where /proc counts hundredths of a second.
func (p *Process) CPUTime() (time.Duration, error) {
	const schedulerClock = 2
	clock := ^int32(p.PID())<<3 | schedulerClock // As clock_getcpuclockid(3) makes it.
	var used unix.Timespec
	if err := unix.ClockGettime(clock, &used); err != nil {
		return 0, fmt.Errorf("read the CPU time of process %d: %w\n%s", p.PID(), err, p.Logs())
	}
	return time.Duration(used.Nano()), nil
}
