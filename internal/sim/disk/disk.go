// Package disk is a file system in memory that knows what has been synced, so
// that a test can see what a kill or a power cut would leave behind.
//
// It promises no more than env.FS does. All methods may be called by any
// goroutine, also from a hook and inside a synctest bubble.
package disk

import (
	"cmp"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/apogeemq/apogee/internal/env"
)

// Unlimited is the capacity of a new disk.
const Unlimited = 1 << 40

// Disk implements env.FS.
type Disk struct {
	mu       sync.Mutex
	root     *node
	unsynced []change
	used     int64
	capacity int64
	hooks    []*Hook

	mappedDelay atomic.Int64
}

var _ env.FS = (*Disk)(nil)

// A change is one directory operation. Its links reach the medium together or not at all.
type change []link

// A link gives a name to a node, or with a nil node removes the name.
type link struct {
	dir  *node
	name string
	node *node
}

func (l link) applyTo(entries map[string]*node) {
	if l.node == nil {
		delete(entries, l.name)
	} else {
		entries[l.name] = l.node
	}
}

// persist puts the link on the medium, where the older changes that it overtakes can no longer undo it.
func (l link) persist(older []change) {
	l.applyTo(l.dir.durableEntries)
	for i := range older {
		older[i] = slices.DeleteFunc(older[i], func(old link) bool { return old.dir == l.dir && old.name == l.name })
	}
}

// New returns an empty disk.
func New() *Disk { return &Disk{root: newDir(), capacity: Unlimited} }

func clean(name string) string { return path.Clean("/" + filepath.ToSlash(name)) }

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

// resolve finds the place of a name. The link's node is nil if the name is free.
func (d *Disk) resolve(name string) (link, error) {
	at := link{node: d.root}
	for part := range strings.FieldsFuncSeq(clean(name), func(r rune) bool { return r == '/' }) {
		if at.node == nil {
			return link{}, syscall.ENOENT
		}
		if !at.node.isDir() {
			return link{}, syscall.ENOTDIR
		}
		at = link{at.node, part, at.node.entries[part]}
	}
	return at, nil
}

func (d *Disk) find(name string) (link, error) {
	at, err := d.resolve(name)
	if err == nil && at.node == nil {
		err = syscall.ENOENT
	}
	return at, err
}

// inspect calls f with the lock held on the node that has the given name.
func (d *Disk) inspect(op, name string, f func(*node) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	at, err := d.find(name)
	if err == nil {
		err = f(at.node)
	}
	return pathError(op, name, err)
}

func (d *Disk) record(links ...link) {
	for _, l := range links {
		l.applyTo(l.dir.entries)
	}
	d.unsynced = append(d.unsynced, links)
}

func (d *Disk) release(n *node) {
	if n.users--; n.users == 0 {
		d.used -= n.cached.size
	}
}

func (d *Disk) unlink(at link) {
	d.record(link{at.dir, at.name, nil})
	d.release(at.node)
}

// Create implements env.FS.
func (d *Disk) Create(name string) (env.File, error) {
	var created env.File
	err := d.mutate(Op{Create, name}, func() error {
		at, err := d.resolve(name)
		if err != nil {
			return err
		}
		if at.node != nil {
			if at.node.isDir() {
				return syscall.EISDIR
			}
			d.unlink(at)
		}
		at.node = newFile()
		d.record(at)
		created = d.handle(name, at.node)
		return nil
	})
	return created, err
}

// Edit implements env.FS.
func (d *Disk) Edit(name string) (env.File, error) {
	var opened env.File
	err := d.inspect("open", name, func(n *node) error {
		if n.isDir() {
			return syscall.EISDIR
		}
		opened = d.handle(name, n)
		return nil
	})
	return opened, err
}

// Open implements env.FS.
func (d *Disk) Open(name string) (env.Reader, error) {
	opened, err := d.Edit(name)
	if err != nil {
		return nil, err
	}
	return struct{ env.Reader }{opened}, nil
}

// Map implements env.FS.
func (d *Disk) Map(name string, limit int64) (env.Reader, error) {
	opened, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	return mapping{opened, d, name, limit}, nil
}

// Stat implements env.FS.
func (d *Disk) Stat(name string) (fs.FileInfo, error) {
	var info fs.FileInfo
	err := d.inspect("stat", name, func(n *node) error {
		mode := fs.FileMode(0o600)
		if n.isDir() {
			mode = fs.ModeDir | 0o700
		}
		info = fileInfo{path.Base(clean(name)), n.cached.size, mode}
		return nil
	})
	return info, err
}

// List implements env.FS.
func (d *Disk) List(dir string) ([]string, error) {
	var names []string
	err := d.inspect("list", dir, func(n *node) error {
		if !n.isDir() {
			return syscall.ENOTDIR
		}
		names = sortedKeys(n.entries)
		return nil
	})
	return names, err
}

// Mkdir implements env.FS.
func (d *Disk) Mkdir(dir string) error {
	return d.mutate(Op{Mkdir, dir}, func() error {
		at, err := d.resolve(dir)
		if err != nil {
			return err
		}
		if at.node != nil {
			return syscall.EEXIST
		}
		d.record(link{at.dir, at.name, newDir()})
		return nil
	})
}

// Remove implements env.FS.
func (d *Disk) Remove(name string) error {
	return d.mutate(Op{Remove, name}, func() error {
		at, err := d.find(name)
		if err != nil {
			return err
		}
		if len(at.node.entries) > 0 || at.node == d.root {
			return syscall.ENOTEMPTY
		}
		d.unlink(at)
		return nil
	})
}

// Rename implements env.FS.
func (d *Disk) Rename(from, to string) error {
	return d.mutate(Op{Rename, to}, func() error {
		source, err := d.find(from)
		if err != nil {
			return err
		}
		target, err := d.resolve(to)
		if err != nil || target.node == source.node {
			return err
		}
		if target.node != nil {
			if target.node.isDir() {
				return syscall.EEXIST
			}
			d.release(target.node)
		}
		d.record(link{source.dir, source.name, nil}, link{target.dir, target.name, source.node})
		return nil
	})
}

// SyncDir implements env.FS.
func (d *Disk) SyncDir(dir string) error {
	return d.mutate(Op{SyncDir, dir}, func() error {
		at, err := d.find(dir)
		if err != nil {
			return err
		}
		var left []change
		for _, c := range d.unsynced {
			if !slices.ContainsFunc(c, func(l link) bool { return l.dir == at.node }) {
				left = append(left, c)
				continue
			}
			for _, l := range c {
				l.persist(left)
			}
		}
		d.unsynced = left
		return nil
	})
}

// Lock implements env.FS.
func (d *Disk) Lock(name string) (io.Closer, error) {
	var held io.Closer
	err := d.mutate(Op{Lock, name}, func() error {
		at, err := d.resolve(name)
		if err != nil {
			return err
		}
		if at.node == nil {
			at.node = newFile()
			d.record(at)
		}
		if at.node.locked {
			return env.ErrLocked
		}
		at.node.locked = true
		f := d.handle(name, at.node)
		f.holdsLock, held = true, f
		return nil
	})
	return held, err
}

// Free implements env.FS.
func (d *Disk) Free(dir string) (int64, error) {
	var free int64
	err := d.inspect("statfs", dir, func(*node) error {
		free = d.free()
		return nil
	})
	return free, err
}

func (d *Disk) free() int64 { return max(d.capacity-d.used, 0) }
