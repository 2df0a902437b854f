package index

import (
	"errors"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/apogeemq/apogee/internal/env"
)

// The content of a file is a header and five tables of fixed-size entries:
//
//	header     magic, version (4), and how many runs, rows and keys follow (4 each)
//	runs       queue (8), first queue offset (8), first row (4), rows (4); by queue
//	rows       time (8), file offset (4), tag hash (4); by queue, then queue offset
//	positions  one pair per row; by distance
//	keys       hash (4), topic (4), file offset (4); by the top bits of the hash, then file offset
//	buckets    for each value of those bits, and one more, the number of its first key (4)
const (
	magic         = "APOGEEIX"
	formatVersion = 1

	headerSize = 8 + 4*4
	runSize    = 24
	rowSize    = 16
	pairSize   = 8
	keySize    = 12
	bucketSize = 4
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
	for p := range b.positions.all {
		w.pending = le.AppendUint64(w.pending, uint64(p))
		w.spill()
	}
	keys, starts := byBucket(&b.keys, bucketBits(int64(b.keys.len)))
	for _, key := range keys {
		w.pending = le.AppendUint32(le.AppendUint32(le.AppendUint32(w.pending, key.hash), key.topic), key.offset)
		w.spill()
	}
	for _, start := range starts {
		w.pending = le.AppendUint32(w.pending, start)
	}

	if err = w.finish(); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// bucketBits is how many top bits of a hash choose its bucket. That leaves under 256 keys
// in one, which a lookup scans; a complete sort would cost every send more than that saves.
func bucketBits(keys int64) int { return bits.Len64(uint64(keys) / 256) }

// byBucket is one stable pass of a radix sort. It also returns where each bucket starts.
func byBucket(keys *list[keyEntry], width int) (sorted []keyEntry, starts []uint32) {
	shift := 32 - width
	starts = make([]uint32, 1<<width+1)
	for key := range keys.all {
		starts[key.hash>>shift+1]++
	}
	for bucket := range 1 << width {
		starts[bucket+1] += starts[bucket]
	}
	sorted, next := make([]keyEntry, keys.len), slices.Clone(starts)
	for key := range keys.all {
		sorted[next[key.hash>>shift]] = key
		next[key.hash>>shift]++
	}
	return sorted, starts
}
