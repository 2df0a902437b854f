package env

import (
	"errors"
	"runtime"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

const stageSize = 4 << 20

// stage is aligned memory. In huge pages, it is a few pieces to the disk and not a thousand.
type stage struct{ bytes []byte }

var idleStage atomic.Pointer[stage]

func takeStage() (*stage, error) {
	if s := idleStage.Swap(nil); s != nil {
		return s, nil
	}
	bytes, err := unix.Mmap(-1, 0, stageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	_ = unix.Madvise(bytes, unix.MADV_HUGEPAGE) // Only advice.
	s := &stage{bytes}
	runtime.AddCleanup(s, func(bytes []byte) { _ = unix.Munmap(bytes) }, bytes)
	return s, nil
}

// WriteDirect goes through the page cache after all if the file system has no direct I/O.
func (f osFile) WriteDirect(pages []byte, offset int64) (int, error) {
	n, err := f.writeStaged(pages, offset)
	if errors.Is(err, syscall.EINVAL) {
		return f.WriteAt(pages, offset)
	}
	return n, err
}

func (f osFile) writeStaged(pages []byte, offset int64) (n int, err error) {
	s, err := takeStage()
	if err != nil {
		return 0, err
	}
	defer idleStage.Store(s)
	if err := f.setFlags(unix.O_DIRECT); err != nil {
		return 0, err
	}
	for n < len(pages) && err == nil {
		var written int
		written, err = f.WriteAt(s.bytes[:copy(s.bytes, pages[n:])], offset+int64(n))
		n += written
	}
	return n, errors.Join(err, f.setFlags(0))
}

func (f osFile) setFlags(flags int) error {
	return f.call("set flags", func(fd int) error {
		_, err := unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags)
		return err
	})
}
