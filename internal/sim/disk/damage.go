package disk

import (
	"path"
	"syscall"
)

// The methods in this file reach behind the program's back: they act on the cache
// and the medium at once, and pass no hook.

// Files returns the sorted paths of all files in and below dir.
func (d *Disk) Files(dir string) []string {
	names, err := d.List(dir)
	if err != nil {
		return nil
	}
	var files []string
	for _, name := range names {
		name = path.Join(dir, name)
		if info, err := d.Stat(name); err == nil && !info.IsDir() {
			files = append(files, name)
		}
		files = append(files, d.Files(name)...)
	}
	return files
}

// ReadFile returns what a file holds.
func (d *Disk) ReadFile(name string) ([]byte, error) {
	var data []byte
	err := d.inspect("read", name, func(n *node) error {
		data = make([]byte, n.cached.size)
		n.cached.read(data, 0)
		return nil
	})
	return data, err
}

// Overwrite replaces bytes within a file.
func (d *Disk) Overwrite(name string, offset int64, data []byte) error {
	return d.inspect("overwrite", name, func(n *node) error { return n.overwrite(offset, data) })
}

// FlipBit inverts one bit, numbered 0 to 7, of the byte at offset.
func (d *Disk) FlipBit(name string, offset int64, bit int) error {
	return d.inspect("flip", name, func(n *node) error {
		var b [1]byte
		n.cached.read(b[:], max(offset, 0))
		b[0] ^= 1 << bit
		return n.overwrite(offset, b[:])
	})
}

func (n *node) overwrite(offset int64, data []byte) error {
	if offset < 0 || offset+int64(len(data)) > n.cached.size {
		return syscall.EINVAL
	}
	n.cached.write(data, offset)
	n.durable.write(data[:min(int64(len(data)), max(n.durable.size-offset, 0))], offset)
	return nil
}

// Shorten cuts a file down to size.
func (d *Disk) Shorten(name string, size int64) error {
	return d.inspect("shorten", name, func(n *node) error {
		if size < 0 || size > n.cached.size {
			return syscall.EINVAL
		}
		n.durable.resize(min(size, n.durable.size))
		d.resize(n, size)
		return nil
	})
}

// BreakReads makes every read of a file fail with EIO.
func (d *Disk) BreakReads(name string) error {
	return d.inspect("break", name, func(n *node) error {
		n.unreadable = true
		return nil
	})
}

// Delete removes a file, or a directory with all that is in it.
func (d *Disk) Delete(name string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	at, err := d.find(name)
	if err == nil {
		d.replace(link{at.dir, at.name, nil})
	}
	return pathError("delete", name, err)
}

// CopyFrom replaces a file or a directory with the one of the same name on another disk.
func (d *Disk) CopyFrom(other *Disk, name string) error {
	var copied *node
	if err := other.inspect("copy", name, func(n *node) error {
		copied = n.clone(map[*node]*node{})
		return nil
	}); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	at, err := d.resolve(name)
	if err == nil {
		d.used += copied.totalSize()
		d.replace(link{at.dir, at.name, copied})
	}
	return pathError("copy", name, err)
}

func (d *Disk) replace(l link) {
	if old := l.dir.entries[l.name]; old != nil {
		d.releaseTree(old)
	}
	l.applyTo(l.dir.entries)
	l.persist(d.unsynced)
}

func (d *Disk) releaseTree(n *node) {
	d.release(n)
	for _, child := range n.entries {
		d.releaseTree(child)
	}
}
