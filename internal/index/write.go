package index

import (
	"errors"
	"hash/crc32"
	"slices"

	"github.com/apogeemq/apogee/internal/env"
)

// The content of a file is a header and four tables of fixed-size entries:
//
//	header     magic, version (4), and how many runs, rows and keys follow (4 each)
//	runs       queue (8), first queue offset (8), first row (4), rows (4); by queue
//	rows       time (8), file offset (4), tag hash (4); by queue, then queue offset
//	positions  one pair per row; by distance
//	keys       one pair per key; by the top bits of the hash, then file offset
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
	for _, n := range []int{formatVersion, len(runs), b.positions.len, b.keys.len} {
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
		for row := range b.queues[run.Queue].rows.all {
			w.pending = le.AppendUint32(le.AppendUint32(le.AppendUint64(w.pending, uint64(row.Time)), row.Offset), row.TagHash)
			w.spill()
		}
	}
	for _, table := range slices.Concat(b.positions.chunks, [][]pair{byBucket(&b.keys)}) {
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

// bucketShift leaves the top 12 bits of a pair. A full segment has under 200 keys in a
// bucket, which a lookup scans; a complete sort would cost every send more than that saves.
const bucketShift = 64 - 12

// byBucket is one stable pass of a radix sort.
func byBucket(pairs *list[pair]) []pair {
	var next [1 << (64 - bucketShift)]uint32
	for p := range pairs.all {
		next[p>>bucketShift]++
	}
	var total uint32
	for bucket, count := range next {
		next[bucket], total = total, total+count
	}
	sorted := make([]pair, total)
	for p := range pairs.all {
		sorted[next[p>>bucketShift]] = p
		next[p>>bucketShift]++
	}
	return sorted
}
