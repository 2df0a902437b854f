package index

import (
	"errors"
	"hash/crc32"

	"github.com/apogeemq/apogee/internal/env"
)

// The content of a file is a header and four tables of fixed-size entries:
//
//	header     magic, version (4), and how many runs, rows and keys follow (4 each)
//	runs       queue (8), first queue offset (8), first row (4), rows (4); by queue
//	rows       time (8), file offset (4), tag hash (4); by queue, then queue offset
//	positions  one pair per row; by distance
//	keys       one pair per key; by hash, then file offset
const (
	magic         = "APOGEEIX"
	formatVersion = 1

	headerSize = 8 + 4*4
	runSize    = 24
	rowSize    = 16
	pairSize   = 8
)

// Identity names the segment that an index describes. A file opened under another
// identity fails its checksums.
type Identity struct{ Group, Segment uint64 }

func (id Identity) seed() uint32 {
	return crc32.Checksum(le.AppendUint64(le.AppendUint64(nil, id.Group), id.Segment), castagnoli)
}

// Write saves the index, to which nothing more may be added.
func (b *Builder) Write(fsys env.FS, path string, id Identity) error {
	file, err := fsys.Create(path)
	if err != nil {
		return err
	}
	w := pageWriter{file: file, seed: id.seed()}
	runs := b.Runs()

	w.pending = append(make([]byte, 0, (pagesAtOnce+1)*pageContent), magic...)
	for _, n := range []int{formatVersion, len(runs), len(b.positions), len(b.keys)} {
		w.pending = le.AppendUint32(w.pending, uint32(n))
	}
	var firstRow uint32
	for _, run := range runs {
		count := uint32(run.End - run.First)
		w.pending = le.AppendUint64(le.AppendUint64(w.pending, uint64(run.Queue)), uint64(run.First))
		w.pending = le.AppendUint32(le.AppendUint32(w.pending, firstRow), count)
		w.spill()
		firstRow += count
	}
	for _, run := range runs {
		for _, row := range b.queues[run.Queue].rows {
			w.pending = le.AppendUint32(le.AppendUint32(le.AppendUint64(w.pending, uint64(row.Time)), row.Offset), row.TagHash)
			w.spill()
		}
	}
	for _, table := range [][]pair{b.positions, sortedByKey(b.keys)} {
		for _, p := range table {
			w.pending = le.AppendUint64(w.pending, uint64(p))
			w.spill()
		}
	}

	if err = w.finish(); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// sortedByKey returns a stably sorted copy. It is a radix sort, which takes a
// fifth of the time of a comparison sort on a segment's keys.
func sortedByKey(pairs []pair) []pair {
	const bits = 11
	buffers := [2][]pair{make([]pair, len(pairs)), make([]pair, len(pairs))}
	for pass, shift := 0, 32; shift < 64; pass, shift = pass+1, shift+bits {
		var next [1 << bits]uint32
		for _, p := range pairs {
			next[p>>shift%(1<<bits)]++
		}
		var total uint32
		for digit, count := range next {
			next[digit], total = total, total+count
		}
		sorted := buffers[pass%2]
		for _, p := range pairs {
			digit := p >> shift % (1 << bits)
			sorted[next[digit]] = p
			next[digit]++
		}
		pairs = sorted
	}
	return pairs
}
