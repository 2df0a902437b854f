package index

import (
	"errors"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/apogeemq/apogee/internal/env"
)

// The content of a file is a header and six tables of fixed-size entries:
//
//	header     magic, version (4), and how many runs, rows, keys and marks follow (4 each)
//	runs       queue (8), first queue offset, last time and largest timestamp (8 each),
//	           messages, first row, rows, first mark and marks (4 each); by queue
//	rows       time (8), file offset (4), tag hash (4); by queue, then queue offset
//	marks      rows (4), messages (4), largest timestamp (8); in the order of the rows
//	positions  one pair per row; by distance
//	keys       hash (4), topic (4), file offset (4); by the top bits of the hash, then file offset
//	buckets    for each value of those bits, and one more, the number of its first key (4)
const (
	magic         = "APOGEEIX"
	formatVersion = 1

	headerSize = 8 + 5*4
	runSize    = 52
	markSize   = 16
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
	runs, markCount := b.Runs(), 0
	for _, queue := range b.queues {
		markCount += queue.marks.len
	}

	w.pending = append(make([]byte, 0, (pagesAtOnce+1)*pageContent), magic...)
	for _, n := range []int{formatVersion, len(runs), b.positions.len, b.keys.len, markCount} {
		w.pending = le.AppendUint32(w.pending, uint32(n))
	}
	var firstRow, firstMark int
	for _, run := range runs {
		queue := b.queues[run.Queue]
		for _, n := range [...]int64{int64(run.Queue), run.First, run.LastTime, run.Newest} {
			w.pending = le.AppendUint64(w.pending, uint64(n))
		}
		for _, n := range [...]int{int(run.End - run.First), firstRow, queue.rows.len, firstMark, queue.marks.len} {
			w.pending = le.AppendUint32(w.pending, uint32(n))
		}
		w.spill()
		firstRow, firstMark = firstRow+queue.rows.len, firstMark+queue.marks.len
	}
	for _, run := range runs {
		for row := range b.queues[run.Queue].rows.all {
			w.pending = le.AppendUint32(le.AppendUint32(le.AppendUint64(w.pending, uint64(row.Time)), row.Offset), row.TagHash)
			w.spill()
		}
	}
	for _, run := range runs {
		for m := range b.queues[run.Queue].marks.all {
			w.pending = le.AppendUint64(le.AppendUint32(le.AppendUint32(w.pending, m.rows), m.messages), uint64(m.newest))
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
