package disk

import (
	"bytes"
	"maps"
	"math/rand/v2"
)

// Kill returns the disk as the next process finds it if this one dies now: locks
// are free, and what was not synced is there but can still be lost. The receiver
// carries on as a separate disk.
func (d *Disk) Kill() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	seen := map[*node]*node{}
	after := d.with(d.root.clone(seen))
	for _, c := range d.unsynced {
		copied := make(change, len(c))
		for i, l := range c {
			copied[i] = link{l.dir.clone(seen), l.name, l.node.clone(seen)}
		}
		after.unsynced = append(after.unsynced, copied)
	}
	return after
}

// PowerCut returns the disk as a restart finds it if the power fails now. Each
// unsynced directory operation is kept or undone. In each unsynced sector the
// changed bytes are new, old, zero or garbage, and the others are intact, unless
// the write was direct. The receiver carries on as a separate disk.
func (d *Disk) PowerCut(rng *rand.Rand) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	// Fair coins alone would hardly ever keep or lose all of a long write.
	odds := []float64{0, 0.5, 0.5, 0.9, 1}
	cut := powerCut{rng: rng, keepSector: odds[rng.IntN(len(odds))], links: map[*node][]link{}}
	keepChange := odds[rng.IntN(len(odds))]
	for _, c := range d.unsynced {
		if rng.Float64() < keepChange {
			for _, l := range c {
				cut.links[l.dir] = append(cut.links[l.dir], l)
			}
		}
	}
	return d.with(cut.survivor(d.root))
}

func (d *Disk) with(root *node) *Disk {
	return &Disk{root: root, used: root.totalSize(), capacity: d.capacity}
}

type powerCut struct {
	rng        *rand.Rand
	keepSector float64
	links      map[*node][]link // The unsynced links that survive, by directory.
}

func (c *powerCut) survivor(n *node) *node {
	if !n.isDir() {
		return c.survivingFile(n)
	}
	entries := maps.Clone(n.durableEntries)
	for _, l := range c.links[n] {
		l.applyTo(entries)
	}
	dir := newDir()
	for _, name := range sortedKeys(entries) {
		dir.entries[name] = c.survivor(entries[name])
	}
	maps.Copy(dir.durableEntries, dir.entries)
	return dir
}

func (c *powerCut) survivingFile(n *node) *node {
	medium := n.durable.clone()
	medium.size = max(n.durable.size, n.cached.size)
	n.writeBack(&medium, sortedKeys(n.dirty), c.tear)
	for _, written := range n.direct {
		c.spoil(&medium, written)
	}
	switch {
	case c.rng.Float64() < c.keepSector:
		medium.resize(n.cached.size)
	case c.rng.IntN(2) == 0:
		medium.resize(n.durable.size)
	default:
		medium.resize(n.shortest + c.rng.Int64N(medium.size-n.shortest+1))
	}
	f := newFile()
	f.cached, f.durable, f.shortest, f.unreadable = medium.clone(), medium, medium.size, n.unreadable
	return f
}

// spoil may ruin a whole sector of a direct write. Its ends are likeliest to hold older bytes.
func (c *powerCut) spoil(medium *content, written span) {
	for _, at := range []int64{written.from, written.to - sectorSize} {
		if at >= written.from && at+sectorSize <= medium.size && c.rng.Float64() >= c.keepSector {
			medium.write(bytes.Repeat([]byte{byte(c.rng.Uint32())}, sectorSize), at)
		}
	}
}

func (c *powerCut) tear(onMedium, cached []byte) {
	if c.rng.Float64() < c.keepSector {
		copy(onMedium, cached)
		return
	}
	const old, zeros, garbage = 0, 1, 2
	fate := c.rng.IntN(3)
	for i := range onMedium {
		switch {
		case fate == old || onMedium[i] == cached[i]:
		case fate == zeros:
			onMedium[i] = 0
		case fate == garbage:
			onMedium[i] = byte(c.rng.Uint32())
		}
	}
}
