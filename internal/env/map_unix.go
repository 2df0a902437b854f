//go:build unix

package env

import (
	"io"
	"io/fs"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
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
	m := &mapping{name: name, data: data}
	m.readAheadWindow = newReadAheadWindow(limit, m.willNeed)
	return m, nil
}

type mapping struct {
	*readAheadWindow
	name string
	data []byte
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

// willNeed has pages read in the background. Left to itself, the kernel reads
// a little around each page that is missed, while the reader waits.
func (m *mapping) willNeed(offset, size int64) {
	const piece = 128 << 10 // On many disks, Linux cuts a larger request to this.
	for part := range slices.Chunk(m.data[offset:][:size], piece) {
		_ = unix.Madvise(part, unix.MADV_WILLNEED) // Only advice.
	}
}

func (m *mapping) Close() error { return syscall.Munmap(m.data) }
