package state

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/apogeemq/apogee/internal/env"
)

// pebbleFS lets Pebble use the same file system as the log, so one simulated
// power cut, and one disk reserve, covers both.
type pebbleFS struct {
	env.FS
	db *DB
}

// failedRetry slows Pebble down, which repeats a failed flush until it is closed.
const failedRetry = 10 * time.Millisecond

// change runs an operation that changes the disk. After the first error the state
// is failed and none runs, which leaves the files as a crash would. Pebble hears
// of that only for tables: it answers other errors with a panic.
func (p pebbleFS) change(name string, op func() error) error {
	if p.db.failed.Err() == nil {
		err := op()
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return err
		}
		p.db.fail(p.db.describe(err))
	}
	if filepath.Ext(name) != ".sst" {
		return nil
	}
	time.Sleep(failedRetry)
	return context.Cause(p.db.failed)
}

func (p pebbleFS) Create(name string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	f := &pebbleFile{fs: p, name: name}
	err := p.change(name, func() error {
		if err := p.syncBeforeMarker(name); err != nil {
			return err
		}
		file, err := p.FS.Create(name)
		if err == nil {
			f.reader, f.writer, f.sync = file, file, file.Sync
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (p pebbleFS) Rename(from, to string) error {
	return p.change(to, func() error { return p.FS.Rename(from, to) })
}

func (p pebbleFS) Remove(name string) error {
	return p.change(name, func() error {
		if err := p.syncBeforeMarker(name); err != nil {
			return err
		}
		return p.FS.Remove(name)
	})
}

// syncBeforeMarker orders the steps by which Pebble moves to a new manifest: make
// it, make a marker that names it, remove the old marker. Pebble syncs the directory
// only after all three, and a power cut may keep any of them without the others.
func (p pebbleFS) syncBeforeMarker(name string) error {
	if !strings.HasPrefix(filepath.Base(name), "marker.") {
		return nil
	}
	return p.SyncDir(filepath.Dir(name))
}

func (p pebbleFS) Open(name string, _ ...vfs.OpenOption) (vfs.File, error) {
	file, err := p.FS.Open(name)
	if err != nil {
		return nil, err
	}
	return &pebbleFile{fs: p, name: name, reader: file}, nil
}

func (p pebbleFS) OpenDir(name string) (vfs.File, error) {
	if _, err := p.FS.Stat(name); err != nil {
		return nil, err
	}
	return &pebbleFile{fs: p, name: name, sync: func() error { return p.SyncDir(name) }}, nil
}

func (p pebbleFS) MkdirAll(dir string, _ fs.FileMode) error { return env.EnsureDir(p.FS, dir) }

func (p pebbleFS) Stat(name string) (vfs.FileInfo, error) {
	info, err := p.FS.Stat(name)
	if err != nil {
		return nil, err
	}
	return pebbleInfo{info}, nil
}

// Lock has nothing to do: the whole data directory is locked.
func (pebbleFS) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

func (pebbleFS) PathBase(path string) string     { return filepath.Base(path) }
func (pebbleFS) PathDir(path string) string      { return filepath.Dir(path) }
func (pebbleFS) PathJoin(parts ...string) string { return filepath.Join(parts...) }
func (pebbleFS) Unwrap() vfs.FS                  { return nil }

// Pebble needs none of these without a write-ahead log, ingestion and checkpoints.

func (pebbleFS) Link(_, _ string) error { return errors.ErrUnsupported }
func (pebbleFS) RemoveAll(string) error { return errors.ErrUnsupported }
func (pebbleFS) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{}, vfs.ErrUnsupported
}

func (pebbleFS) OpenReadWrite(string, vfs.DiskWriteCategory, ...vfs.OpenOption) (vfs.File, error) {
	return nil, errors.ErrUnsupported
}

func (pebbleFS) ReuseForWrite(_, _ string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	return nil, errors.ErrUnsupported
}

type pebbleInfo struct{ fs.FileInfo }

func (pebbleInfo) DeviceID() vfs.DeviceID { return vfs.DeviceID{} }

// pebbleFile is a new file, an existing one or a directory. Pebble uses each only
// as it was opened.
type pebbleFile struct {
	fs     pebbleFS
	name   string
	reader env.Reader
	writer io.WriterAt
	sync   func() error
	offset int64
}

func (f *pebbleFile) Read(p []byte) (int, error) {
	n, err := f.reader.ReadAt(p, f.offset)
	if f.offset += int64(n); n > 0 && errors.Is(err, io.EOF) {
		return n, nil
	}
	return n, err
}

func (f *pebbleFile) Write(p []byte) (int, error) {
	n, err := f.WriteAt(p, f.offset)
	f.offset += int64(n)
	return n, err
}

func (f *pebbleFile) Close() error {
	if f.reader == nil {
		return nil
	}
	return f.reader.Close()
}

func (f *pebbleFile) WriteAt(p []byte, offset int64) (int, error) {
	err := f.fs.change(f.name, func() error {
		_, err := f.writer.WriteAt(p, offset)
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *pebbleFile) ReadAt(p []byte, offset int64) (int, error) { return f.reader.ReadAt(p, offset) }
func (f *pebbleFile) Stat() (vfs.FileInfo, error)                { return f.fs.Stat(f.name) }
func (f *pebbleFile) Sync() error                                { return f.fs.change(f.name, f.sync) }
func (f *pebbleFile) SyncData() error                            { return f.Sync() }
func (f *pebbleFile) SyncTo(int64) (bool, error)                 { return false, nil }
func (f *pebbleFile) Preallocate(_, _ int64) error               { return nil }
func (f *pebbleFile) Prefetch(_, _ int64) error                  { return nil }
func (f *pebbleFile) Fd() uintptr                                { return vfs.InvalidFd }
