package disk

import (
	"errors"
	"io"
	"io/fs"
	"syscall"
	"time"

	"github.com/apogeemq/apogee/internal/env"
)

// A file is an open handle. It outlives the name, as on Unix.
type file struct {
	disk      *Disk
	node      *node
	name      string
	holdsLock bool
	closed    bool
}

func (d *Disk) handle(name string, n *node) *file {
	n.users++
	return &file{disk: d, node: n, name: name}
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	switch {
	case f.closed:
		return 0, pathError("read", f.name, fs.ErrClosed)
	case offset < 0:
		return 0, pathError("read", f.name, syscall.EINVAL)
	case f.node.unreadable:
		return 0, pathError("read", f.name, syscall.EIO)
	}
	n := int(min(int64(len(p)), max(f.node.cached.size-offset, 0)))
	f.node.cached.read(p[:n], offset)
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) mutate(kind Kind, change func() error) error {
	return f.disk.mutate(Op{kind, f.name}, func() error {
		if f.closed {
			return fs.ErrClosed
		}
		return change()
	})
}

// grow extends the file toward size, as far as the disk has room.
func (f *file) grow(size int64) error {
	wanted := max(size-f.node.cached.size, 0)
	granted := min(wanted, f.disk.free())
	f.disk.resize(f.node, f.node.cached.size+granted)
	if granted < wanted {
		return syscall.ENOSPC
	}
	return nil
}

func (d *Disk) resize(n *node, size int64) {
	d.used += size - n.cached.size
	n.resize(size)
}

func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.mutate(Write, func() (err error) {
		n, err = f.write(p, offset)
		return err
	})
	return n, err
}

// WriteDirect makes nothing durable: the bytes may wait in the drive's own cache.
func (f *file) WriteDirect(pages []byte, offset int64) (n int, err error) {
	err = f.mutate(WriteDirect, func() (err error) {
		if offset%blockSize != 0 || len(pages)%blockSize != 0 {
			return syscall.EINVAL
		}
		n, err = f.write(pages, offset)
		f.node.direct = append(f.node.direct, span{offset, offset + int64(n)})
		return err
	})
	return n, err
}

func (f *file) write(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, syscall.EINVAL
	}
	if len(p) == 0 {
		return 0, nil
	}
	err := f.grow(offset + int64(len(p)))
	n := min(int64(len(p)), max(f.node.cached.size-offset, 0))
	if n > 0 {
		f.node.cached.write(p[:n], offset)
		f.node.markDirty(offset, offset+n)
	}
	return int(n), err
}

func (f *file) Truncate(size int64) error {
	return f.mutate(Truncate, func() error {
		if size < 0 {
			return syscall.EINVAL
		}
		f.disk.resize(f.node, size)
		return nil
	})
}

// Allocate keeps what it got before the disk filled up, as ext4 does.
func (f *file) Allocate(offset, size int64) error {
	return f.mutate(Allocate, func() error {
		if offset < 0 || size <= 0 {
			return syscall.EINVAL
		}
		return f.grow(offset + size)
	})
}

func (f *file) Sync() error {
	err := f.mutate(Sync, func() error {
		f.node.sync()
		return nil
	})
	if err != nil && !errors.Is(err, fs.ErrClosed) {
		// Linux marks the pages clean: they can still be read, and no later sync writes them.
		f.disk.mu.Lock()
		defer f.disk.mu.Unlock()
		clear(f.node.dirty)
	}
	return err
}

func (f *file) Close() error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if f.closed {
		return pathError("close", f.name, fs.ErrClosed)
	}
	f.closed = true
	if f.holdsLock {
		f.node.locked = false
	}
	f.disk.release(f.node)
	return nil
}

// DelayMappedReads has each read of a mapped file take that long.
func (d *Disk) DelayMappedReads(delay time.Duration) { d.mappedDelay.Store(int64(delay)) }

// A mapping fails like a memory map: past the file's end a read is a fault.
type mapping struct {
	env.Reader
	disk  *Disk
	name  string
	limit int64
}

func (m mapping) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset+int64(len(p)) > m.limit {
		return 0, io.EOF
	}
	time.Sleep(time.Duration(m.disk.mappedDelay.Load()))
	n, err := m.Reader.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return 0, pathError("read", m.name, syscall.EIO)
	}
	return n, err
}
