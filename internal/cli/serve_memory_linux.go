package cli

import (
	"math"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// memoryCap returns the lower of the process's limit on data and its cgroup's on memory.
func memoryCap() (uint64, error) {
	lowest := uint64(math.MaxInt64)
	if bytes, err := memlimit.FromCgroup(); err == nil {
		lowest = bytes
	}
	var data syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_DATA, &data)
	return min(lowest, data.Cur), err
}

// heedMemoryCap has the collector work harder near a cap, unless GOMEMLIMIT says when.
// The other third is for what Go maps and does not count, and for the page cache.
func heedMemoryCap() error {
	_, err := memlimit.Set(memlimit.WithProvider(memoryCap), memlimit.WithRatio(2.0/3))
	return err
}
