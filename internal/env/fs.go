// Package env declares what the broker takes from its surroundings, files and
// the time, so that tests can hand in their own.
package env

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Clock tells the wall time, which may jump. Intervals use package time.
type Clock func() time.Time

// ErrLocked is returned by FS.Lock when somebody else holds the lock.
var ErrLocked = errors.New("locked by another process")

// IsFull reports whether err says that the disk has no room.
func IsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// FS is a file system. A file's bytes are durable only after File.Sync, and its
// name only after SyncDir. A missing file is reported as fs.ErrNotExist.
type FS interface {
	// Create makes an empty file. Readers of a file that it replaces keep the old one.
	Create(name string) (File, error)
	// Edit opens an existing file for reading and writing.
	Edit(name string) (File, error)
	// Open opens an existing file for reading.
	Open(name string) (Reader, error)
	// Map is Open for many small reads within the first limit bytes, to which the
	// file may still grow. The caller must not read past the file's end.
	Map(name string, limit int64) (Reader, error)

	Stat(name string) (fs.FileInfo, error)
	// List returns the sorted names in a directory.
	List(dir string) ([]string, error)
	// Mkdir makes one directory, and reports fs.ErrExist if there is one.
	Mkdir(dir string) error
	Remove(name string) error
	Rename(from, to string) error
	SyncDir(dir string) error

	// Lock takes an exclusive lock, which ends with the process.
	Lock(name string) (io.Closer, error)
	// Free returns how many more bytes fit on the disk that holds dir.
	Free(dir string) (int64, error)
}

// Sized is an FS whose disks have a fixed size.
type Sized interface {
	Capacity(dir string) (int64, error)
}

// Reader is a file open for reading, by any number of goroutines.
type Reader interface {
	io.ReaderAt
	io.Closer
}

// Prefetcher is a Reader that is quicker at scattered reads if it learns of them together.
type Prefetcher interface {
	// Prefetch says that size bytes will be read at each offset.
	Prefetch(offsets []int64, size int)
	// ReadAhead says that size bytes will be read at each offset, and that reading may go on
	// through the file, which no longer grows. It does not wait for the disk.
	ReadAhead(offsets []int64, size int)
}

// File is a file open for reading and writing.
type File interface {
	Reader
	io.WriterAt
	// WriteDirect is WriteAt for whole pages. Where the system can, it waits for the disk
	// and spares the page cache. It needs a Sync all the same, which is the only call
	// that may run beside it. Until then a power cut may spoil any byte of those pages.
	WriteDirect(pages []byte, offset int64) (int, error)
	Truncate(size int64) error
	// Allocate extends the file from its end at offset with size zero bytes that
	// take up real space on the disk.
	Allocate(offset, size int64) error
	// Sync makes the bytes and the size durable. After a failure it proves nothing.
	Sync() error
}

// EnsureDir makes dir and its missing parents, durably.
func EnsureDir(fsys FS, dir string) error {
	parent := filepath.Dir(dir)
	err := fsys.Mkdir(dir)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = EnsureDir(fsys, parent); err == nil {
			err = fsys.Mkdir(dir)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Also when it exists: whoever made it may have been killed before this step.
	// A parent that we may not open is not ours, and was not changed by us.
	if err := fsys.SyncDir(parent); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// WriteFile creates a file with the given content and syncs it, but not its directory.
func WriteFile(fsys FS, name string, content []byte) error {
	file, err := fsys.Create(name)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(content, 0); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// ReplaceFile gives a file another content, so that a crash leaves either whole.
func ReplaceFile(fsys FS, name string, content []byte) error {
	if err := WriteFile(fsys, name+".new", content); err != nil {
		return err
	}
	if err := fsys.Rename(name+".new", name); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(name))
}

// ReadFile returns the content of a small file.
func ReadFile(fsys FS, name string) ([]byte, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, 0, math.MaxInt64))
}

// CopyFile creates a file with the next size bytes of r and syncs it, but not its directory.
func CopyFile(fsys FS, name string, r io.Reader, size int64) error {
	file, err := fsys.Create(name)
	if err != nil {
		return err
	}
	if _, err = io.CopyN(io.NewOffsetWriter(file, 0), r, size); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// RemoveFiles durably removes the chosen files of a directory, which it makes if need be.
func RemoveFiles(fsys FS, dir string, chosen func(path string) bool) error {
	if err := EnsureDir(fsys, dir); err != nil {
		return err
	}
	names, err := fsys.List(dir)
	for _, name := range names {
		if path := filepath.Join(dir, name); err == nil && chosen(path) {
			err = fsys.Remove(path)
		}
	}
	if err != nil {
		return err
	}
	return fsys.SyncDir(dir)
}

// WriteUncached writes many bytes that nobody will read soon. The two ends share their
// pages with other writes, which may be synced, and are left to the page cache.
func WriteUncached(f File, p []byte, offset int64) error {
	page := os.Getpagesize()
	from := min(int(-offset&int64(page-1)), len(p))
	to := len(p) - (len(p)-from)%page
	_, err := f.WriteAt(p[:from], offset)
	if err == nil && from < to {
		_, err = f.WriteDirect(p[from:to], offset+int64(from))
	}
	if err == nil {
		_, err = f.WriteAt(p[to:], offset+int64(to))
	}
	return err
}

var zeros [256 << 10]byte

// WriteZeros writes size zero bytes at offset.
func WriteZeros(w io.WriterAt, offset, size int64) error {
	for end := offset + size; offset < end; offset += int64(len(zeros)) {
		if _, err := w.WriteAt(zeros[:min(end-offset, int64(len(zeros)))], offset); err != nil {
			return err
		}
	}
	return nil
}
