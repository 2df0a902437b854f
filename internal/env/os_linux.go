package env

import (
	"errors"
	"io/fs"
	"syscall"
)

// Sync skips the modification time, which would cost a journal commit.
func (f osFile) Sync() error {
	return f.call("sync", syscall.Fdatasync)
}

func (f osFile) Allocate(offset, size int64) error {
	err := f.call("allocate", func(fd int) error { return syscall.Fallocate(fd, 0, offset, size) })
	if errors.Is(err, errors.ErrUnsupported) {
		return WriteZeros(f, offset, size)
	}
	return err
}

func (f osFile) call(op string, call func(fd int) error) error {
	for {
		switch err := call(int(f.Fd())); {
		case err == nil:
			return nil
		case !errors.Is(err, syscall.EINTR):
			return &fs.PathError{Op: op, Path: f.Name(), Err: err}
		}
	}
}
