package disk

import (
	"io/fs"
	"maps"
	"math/bits"
	"slices"
	"time"
)

// A node is a file or a directory, as programs see it and as the medium holds it.
type node struct {
	cached, durable content
	// dirty has a bit for each sector of a block that the next sync writes out.
	dirty map[int64]uint8
	// direct is what has been written past the cache since the last sync.
	direct []span
	// shortest is the least size since the last sync.
	shortest   int64
	unreadable bool

	// Both are nil in a file.
	entries, durableEntries map[string]*node

	// users counts the name and the open handles. The last one frees the space.
	users  int
	locked bool
}

type span struct{ from, to int64 }

func newFile() *node { return &node{dirty: map[int64]uint8{}, users: 1} }

func newDir() *node {
	return &node{entries: map[string]*node{}, durableEntries: map[string]*node{}, users: 1}
}

func (n *node) isDir() bool { return n.entries != nil }

func (n *node) markDirty(from, to int64) {
	for sector := from / sectorSize; sector*sectorSize < to; sector++ {
		// Zeros over zeros leave nothing to lose, and big files stay cheap.
		index := sector * sectorSize / blockSize
		if n.cached.blocks[index] != n.durable.blocks[index] {
			n.dirty[index] |= 1 << (sector * sectorSize % blockSize / sectorSize)
		}
	}
}

func (n *node) resize(size int64) {
	shrinks := size < n.cached.size
	n.cached.resize(size)
	if shrinks {
		n.shortest = min(n.shortest, size)
		for index := range n.durable.blocks {
			n.markDirty(max(size, index*blockSize), (index+1)*blockSize)
		}
	}
}

// writeBack puts each dirty sector on the medium, in the order of indexes, by calling put.
func (n *node) writeBack(medium *content, indexes []int64, put func(onMedium, cached []byte)) {
	for _, index := range indexes {
		b, cached := *medium.block(index), n.cached.block(index)
		for mask := n.dirty[index]; mask != 0; mask &= mask - 1 {
			at := bits.TrailingZeros8(mask) * sectorSize
			put(b[at:at+sectorSize], cached[at:at+sectorSize])
		}
		if b == *cached {
			medium.setBlock(index, cached)
		} else {
			medium.setBlock(index, &b)
		}
	}
}

func (n *node) sync() {
	n.writeBack(&n.durable, sortedKeys(n.dirty), func(onMedium, cached []byte) { copy(onMedium, cached) })
	n.durable.resize(n.cached.size)
	n.shortest, n.direct = n.cached.size, nil
	clear(n.dirty)
}

// clone copies n and all that it leads to. Nodes that were copied before are taken from seen.
func (n *node) clone(seen map[*node]*node) *node {
	if n == nil || seen[n] != nil {
		return seen[n]
	}
	c := &node{
		cached: n.cached.clone(), durable: n.durable.clone(), dirty: maps.Clone(n.dirty), direct: slices.Clone(n.direct),
		shortest: n.shortest, unreadable: n.unreadable, users: 1,
		entries: maps.Clone(n.entries), durableEntries: maps.Clone(n.durableEntries),
	}
	seen[n] = c
	for _, entries := range []map[string]*node{c.entries, c.durableEntries} {
		for name, child := range entries {
			entries[name] = child.clone(seen)
		}
	}
	return c
}

func (n *node) totalSize() int64 {
	size := n.cached.size
	for _, child := range n.entries {
		size += child.totalSize()
	}
	return size
}

type fileInfo struct {
	name string
	size int64
	mode fs.FileMode
}

func (i fileInfo) Name() string       { return i.name }
func (i fileInfo) Size() int64        { return i.size }
func (i fileInfo) Mode() fs.FileMode  { return i.mode }
func (i fileInfo) ModTime() time.Time { return time.Time{} }
func (i fileInfo) IsDir() bool        { return i.mode.IsDir() }
func (i fileInfo) Sys() any           { return nil }
