//go:build unix

package env

import (
	"io"
	"io/fs"
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// aheadStep is asked for in one call, since Linux cuts a larger one to what the disk takes at once.
	aheadStep  = 1 << 20
	aheadSteps = 8
)

// Map implements FS. A read is a copy from the page cache with no system call,
// and an open mapping needs no descriptor.
func (OS) Map(name string, limit int64) (Reader, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := syscall.Mmap(int(file.Fd()), 0, int(max(limit, 1)), syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		return nil, &fs.PathError{Op: "map", Path: name, Err: err}
	}
	return &mapping{name: name, data: data, asked: make([]atomic.Bool, len(data)/aheadStep)}, nil
}

type mapping struct {
	name  string
	data  []byte
	asked []atomic.Bool // For each step.
}

func (m *mapping) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 || offset+int64(len(p)) > int64(len(m.data)) {
		return 0, io.EOF
	}
	// The kernel reports an unreadable or missing page with a signal.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = &fs.PathError{Op: "read", Path: m.name, Err: syscall.EIO}
		}
	}()
	// Go copies 2 MiB or more past the processor's caches, and the caller is about to read it.
	const piece = 1 << 20
	for n < len(p) {
		n += copy(p[n:min(n+piece, len(p))], m.data[offset+int64(n):])
	}
	return n, nil
}

// Prefetch loads a byte of each cache line. No load depends on another, so the
// processor waits for many at once, where a copy of each place would wait for each.
func (m *mapping) Prefetch(offsets []int64, size int) {
	const cacheLine = 64
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }() // The read reports a place that is not there.
	var sum byte
	for _, offset := range offsets {
		place := m.data[offset:][:size]
		for at := 0; at < len(place); at += cacheLine {
			sum += place[at]
		}
	}
	runtime.KeepAlive(sum)
}

// ReadAhead asks for each step once. Left to itself, the kernel reads a little
// around each page that is missed, while the reader waits.
func (m *mapping) ReadAhead(offset int64) {
	first := int(offset / aheadStep)
	if first >= len(m.asked) {
		return
	}
	last := first
	if first > 0 && m.asked[first-1].Load() { // A short read stays within one step.
		last = min(first+aheadSteps, len(m.asked)-1)
	}
	for step := first; step <= last; step++ {
		if !m.asked[step].Load() {
			m.asked[step].Store(true)
			_ = unix.Madvise(m.data[step*aheadStep:][:aheadStep], unix.MADV_WILLNEED) // Only advice.
		}
	}
}

func (m *mapping) Close() error { return syscall.Munmap(m.data) }
