package disk

import (
	"errors"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
)

// Kind names an operation that changes the disk.
type Kind string

// The operations that hooks see.
const (
	Create      Kind = "create"
	Write       Kind = "write"
	WriteDirect Kind = "direct write"
	Truncate    Kind = "truncate"
	Allocate    Kind = "allocate"
	Sync        Kind = "sync"
	Mkdir       Kind = "mkdir"
	Remove      Kind = "remove"
	Rename      Kind = "rename"
	SyncDir     Kind = "syncdir"
	Lock        Kind = "lock"
)

// Op is an operation that is about to happen. The path of a rename is its target.
type Op struct {
	Kind Kind
	Path string
}

func (op Op) String() string { return string(op.Kind) + " " + op.Path }

// Is reports whether op is of the kind and the end of its path fits a pattern such as "*.sst" or "log/*.log".
func (op Op) Is(kind Kind, pattern string) bool {
	elements := strings.Split(op.Path, "/")
	end := elements[max(len(elements)-strings.Count(pattern, "/")-1, 0):]
	matched, err := path.Match(pattern, strings.Join(end, "/"))
	if err != nil {
		panic(err)
	}
	return op.Kind == kind && matched
}

// A Hook runs before an operation, on the caller's goroutine, and may block or
// use the disk. If it returns an error, the operation fails with it.
type Hook func(Op) error

var errDropped = errors.New("the operation does nothing and reports success")

// Intercept adds a hook, which sees every change until remove is called. Copies of the disk have no hooks.
func (d *Disk) Intercept(hook Hook) (remove func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hooks = append(d.hooks, &hook)
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.hooks = slices.DeleteFunc(slices.Clone(d.hooks), func(h *Hook) bool { return h == &hook })
	}
}

func (d *Disk) mutate(op Op, change func() error) error {
	d.mu.Lock()
	hooks := d.hooks
	d.mu.Unlock()
	for _, hook := range hooks {
		if err := (*hook)(Op{op.Kind, clean(op.Path)}); errors.Is(err, errDropped) {
			return nil
		} else if err != nil {
			return pathError(string(op.Kind), op.Path, err)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return pathError(string(op.Kind), op.Path, change())
}

// FailNextSync makes one sync of a matching file fail with EIO. As on Linux, what
// it should have written stays readable, and later syncs succeed without writing it.
func (d *Disk) FailNextSync(pattern string) (fired func() bool) {
	var done atomic.Bool
	d.Intercept(func(op Op) error {
		if op.Is(Sync, pattern) && !done.Swap(true) {
			return syscall.EIO
		}
		return nil
	})
	return done.Load
}

// BlockSyncs makes the syncs of matching files wait until release is called.
func (d *Disk) BlockSyncs(pattern string) (release func()) {
	released := make(chan struct{})
	d.Intercept(func(op Op) error {
		if op.Is(Sync, pattern) {
			<-released
		}
		return nil
	})
	return sync.OnceFunc(func() { close(released) })
}

// DropSyncs makes the syncs of matching files and directories do nothing, as if the program had left them out.
func (d *Disk) DropSyncs(pattern string) (stop func()) {
	return d.Intercept(func(op Op) error {
		if op.Is(Sync, pattern) || op.Is(SyncDir, pattern) {
			return errDropped
		}
		return nil
	})
}

// SetCapacity limits the sum of the files' sizes. A write that crosses it is cut
// short and fails with ENOSPC. A removed file counts until it is closed.
func (d *Disk) SetCapacity(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = bytes
}

// Used returns how much of the capacity is taken.
func (d *Disk) Used() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.used
}
