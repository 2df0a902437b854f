//go:build linux

package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Chill drops the instance's files from the page cache, and no others. It fails unless
// nearly all has gone. Taking mapped pages from a process needs CAP_SYS_NICE.
func (in *Instance) Chill() error {
	// Not a share of all files: a peer that is kept has far more of them than its newest backlog.
	const attempts, mostLeft = 5, 8 << 20
	var cached uint64
	for range attempts { // Pages that are being written stay.
		unix.Sync()
		for _, process := range in.Processes {
			if err := pageOut(process.PID(), in.dir); err != nil {
				return fmt.Errorf("page out the mapped files of %s, which needs CAP_SYS_NICE: %w", in.Name, err)
			}
		}
		cached = 0
		err := filepath.WalkDir(in.dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				var left uint64
				left, err = evict(path)
				cached += left
			}
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return err
		})
		if err != nil || cached <= mostLeft {
			return err
		}
	}
	return fmt.Errorf("%s of %s's files stay in the page cache", humanize.Bytes(cached), in.Name)
}

// pageOut comes first, since the kernel evicts no page that is mapped.
func pageOut(pid int, dir string) error {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return err
	}
	mappings, err := process.ProcMaps()
	if err != nil {
		return err
	}
	handle, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return err
	}
	defer unix.Close(handle)
	for _, m := range mappings {
		if !strings.HasPrefix(m.Pathname, dir) {
			continue
		}
		span := unix.RemoteIovec{Base: m.StartAddr, Len: int(m.EndAddr - m.StartAddr)}
		_, _, errno := unix.Syscall6(unix.SYS_PROCESS_MADVISE, uintptr(handle), uintptr(unsafe.Pointer(&span)), 1, unix.MADV_PAGEOUT, 0, 0)
		if errno != 0 && errno != unix.ENOMEM { // Which says that it was unmapped meanwhile.
			return errno
		}
	}
	return nil
}

// evict returns the bytes of the file that stay cached.
func evict(path string) (uint64, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var stat unix.Cachestat_t
	err = errors.Join(unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), unix.Cachestat(uint(file.Fd()), new(unix.CachestatRange), &stat, 0))
	return stat.Cache * uint64(os.Getpagesize()), err
}
