package env

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
)

const (
	reserveFile = "reserve"
	// reserveShares is how many pieces the reserve is given up in, so that
	// whatever filled the disk cannot take it all at once.
	reserveShares = 32
	roomRetry     = 200 * time.Millisecond
)

// Reserve is a file system that outlasts a full disk. It tells early that room
// is short, so that new messages can be refused, and holds a file of ballast
// that it gives up for the writes that must go on. When that is gone too, a
// write waits for room instead of failing.
type Reserve struct {
	FS
	dir     string
	size    int64
	log     *slog.Logger
	waiting context.Context

	full      atomic.Bool
	unchecked atomic.Int64 // Bytes written since the last Refresh.

	mu   sync.Mutex
	held int64
}

// NewReserve keeps size bytes of ballast in dir, and wants as many free besides.
// Writes stop waiting for room when ctx ends.
func NewReserve(ctx context.Context, fsys FS, dir string, size int64, log *slog.Logger) (*Reserve, error) {
	r := &Reserve{FS: fsys, dir: dir, size: size, log: log, waiting: ctx}
	if info, err := fsys.Stat(r.path()); err == nil {
		r.held = info.Size()
	}
	return r, r.Refresh()
}

func (r *Reserve) path() string { return filepath.Join(r.dir, reserveFile) }

// Full reports whether the disk was short of room at the last look.
func (r *Reserve) Full() bool { return r.full.Load() }

// Refresh looks at the free space, and takes the ballast back when there is room.
func (r *Reserve) Refresh() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unchecked.Store(0)
	free, err := r.Free(r.dir)
	if err != nil {
		return err
	}
	missing := r.size - r.held
	enough := free-missing >= r.size
	if enough && missing != 0 {
		err = r.resize(r.size)
	}
	r.setFull(!enough || err != nil)
	if IsFull(err) {
		return nil
	}
	return err
}

func (r *Reserve) setFull(full bool) {
	switch was := r.full.Swap(full); {
	case full && !was:
		r.log.Error("the disk is full: sends are refused until there is room; free some, or lower --retention or --max-size", "dir", r.dir)
	case was && !full:
		r.log.Info("the disk has room again", "dir", r.dir)
	}
}

func (r *Reserve) resize(size int64) error {
	file, err := r.FS.Edit(r.path())
	if errors.Is(err, fs.ErrNotExist) {
		r.held = 0
		file, err = r.FS.Create(r.path())
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if size <= r.held {
		err = file.Truncate(size)
	} else if err = file.Allocate(r.held, size-r.held); err != nil {
		return errors.Join(err, file.Truncate(r.held))
	}
	if err != nil {
		return err
	}
	r.held = size
	// A journalled file system hands out freed blocks only after a commit.
	return file.Sync()
}

// release gives up a share of the ballast, and reports whether there was any.
func (r *Reserve) release() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.setFull(true)
	return r.held > 0 && r.resize(max(r.held-max(r.size/reserveShares, 1), 0)) == nil
}

// withRoom repeats op for as long as it fails for lack of room.
func (r *Reserve) withRoom(op func() error) error {
	for {
		err := op()
		if !IsFull(err) {
			return err
		}
		if r.release() {
			continue
		}
		if nap.For(r.waiting, roomRetry) != nil {
			return err
		}
	}
}

// Create implements FS.
func (r *Reserve) Create(name string) (File, error) { return r.guard(r.FS.Create, name) }

// Edit implements FS.
func (r *Reserve) Edit(name string) (File, error) { return r.guard(r.FS.Edit, name) }

// Mkdir implements FS.
func (r *Reserve) Mkdir(dir string) error {
	return r.withRoom(func() error { return r.FS.Mkdir(dir) })
}

func (r *Reserve) guard(open func(string) (File, error), name string) (File, error) {
	var file File
	err := r.withRoom(func() (err error) {
		file, err = open(name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return guardedFile{file, r}, nil
}

// guardedFile leaves Sync alone: a sync that failed must never be repeated.
type guardedFile struct {
	File
	reserve *Reserve
}

func (f guardedFile) WriteAt(p []byte, offset int64) (int, error) {
	return f.reserve.write(f.File.WriteAt, p, offset)
}

func (f guardedFile) WriteDirect(p []byte, offset int64) (int, error) {
	return f.reserve.write(f.File.WriteDirect, p, offset)
}

func (r *Reserve) write(write func([]byte, int64) (int, error), p []byte, offset int64) (n int, err error) {
	err = r.withRoom(func() error {
		n, err = write(p, offset)
		return err
	})
	// Senders can write the whole margin between two timed looks.
	if err == nil && r.unchecked.Add(int64(len(p))) > r.size/8 {
		err = r.Refresh()
	}
	return n, err
}
