package index

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/apogeemq/apogee/internal/env"
)

// File is the saved index of a closed segment.
type File struct {
	pageReader
	runs, rows, marks, positions, keys, buckets table
}

// table is a sequence of entries of one size.
type table struct{ start, entrySize, count int64 }

func (t table) at(i int64) int64 { return t.start + i*t.entrySize }

func (t table) followedBy(entrySize int64, count uint32) table {
	return table{t.at(t.count), entrySize, int64(count)}
}

// scratch spares each lookup an allocation: buffers escape through env.Reader.
type scratch [rowsAtOnce * rowSize]byte

const rowsAtOnce = 256

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Open opens an index file. Damage may show only at a later lookup.
func Open(fsys env.FS, path string, id Identity) (*File, error) {
	return open(fsys, path, id, func(size int64) (env.Reader, error) { return fsys.Map(path, size) })
}

// HasKey reports whether an index file has a key with this hash. It reads three or
// four pages, which is far cheaper than to map a file that is needed no further.
func HasKey(fsys env.FS, path string, id Identity, hash uint32) (found bool, err error) {
	f, err := open(fsys, path, id, func(int64) (env.Reader, error) { return fsys.Open(path) })
	if err != nil {
		return false, err
	}
	err = f.WithKey(hash, func(_, _ uint32) bool {
		found = true
		return false
	})
	return found, errors.Join(err, f.Close())
}

func open(fsys env.FS, path string, id Identity, read func(size int64) (env.Reader, error)) (*File, error) {
	info, err := fsys.Stat(path)
	if err != nil {
		return nil, err
	}
	reader, err := read(info.Size())
	if err != nil {
		return nil, err
	}
	f := &File{pageReader: pageReader{reader, path, id.seed(), make([]atomic.Bool, info.Size()/pageSize)}}
	header := make([]byte, headerSize)
	if err = f.read(header, 0); err == nil {
		err = env.CheckVersion(path, le.Uint32(header[8:]), formatVersion)
	}
	if err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	f.runs = table{headerSize, runSize, int64(le.Uint32(header[12:]))}
	f.rows = f.runs.followedBy(rowSize, le.Uint32(header[16:]))
	f.marks = f.rows.followedBy(markSize, le.Uint32(header[24:]))
	f.positions = f.marks.followedBy(pairSize, le.Uint32(header[16:]))
	f.keys = f.positions.followedBy(keySize, le.Uint32(header[20:]))
	f.buckets = f.keys.followedBy(bucketSize, 1<<bucketBits(f.keys.count)+1)
	return f, nil
}

// Verify checks every page.
func (f *File) Verify() error {
	for page := range (f.buckets.at(f.buckets.count) + pageContent - 1) / pageContent {
		if err := f.verify(page); err != nil {
			return err
		}
	}
	return nil
}

// descend yields the entries whose sort key, their first 8 bytes, lies from low to high, last first.
func (f *File) descend(t table, low, high uint64, yield func(entry []byte) bool) error {
	buffer := scratches.Get().(*scratch)
	defer scratches.Put(buffer)
	entry := buffer[:t.entrySize]

	first, end := int64(0), t.count
	for first < end {
		middle := (first + end) / 2
		if err := f.read(entry, t.at(middle)); err != nil {
			return err
		}
		if le.Uint64(entry) <= high {
			first = middle + 1
		} else {
			end = middle
		}
	}
	for i := end - 1; i >= 0; i-- {
		if err := f.read(entry, t.at(i)); err != nil {
			return err
		}
		if le.Uint64(entry) < low || !yield(entry) {
			break
		}
	}
	return nil
}

// savedRun is a run, and where its rows and marks lie in their tables.
type savedRun struct {
	Run
	firstRow, rows, firstMark, marks int64
}

func (f *File) run(q Queue) (r savedRun, err error) {
	err = f.descend(f.runs, uint64(q), uint64(q), func(b []byte) bool {
		first := int64(le.Uint64(b[8:]))
		r = savedRun{
			Run{q, first, first + int64(le.Uint32(b[32:])), int64(le.Uint64(b[16:])), int64(le.Uint64(b[24:]))},
			int64(le.Uint32(b[36:])), int64(le.Uint32(b[40:])), int64(le.Uint32(b[44:])), int64(le.Uint32(b[48:])),
		}
		return false
	})
	return r, err
}

func (f *File) markAt(i int64) (mark, error) {
	b := scratches.Get().(*scratch)
	defer scratches.Put(b)
	err := f.read(b[:markSize], f.marks.at(i))
	return mark{le.Uint32(b[:]), le.Uint32(b[4:]), int64(le.Uint64(b[8:]))}, err
}

func (f *File) marksOf(r *savedRun) marks {
	return marks{r.marks, func(i int64) (mark, error) { return f.markAt(r.firstMark + i) }}
}

// Run implements Index.
func (f *File) Run(q Queue) (Run, error) {
	r, err := f.run(q)
	return r.Run, err
}

// Approach implements Index.
func (f *File) Approach(q Queue, timestamp int64) (int64, error) {
	r, err := f.run(q)
	if err != nil {
		return 0, err
	}
	return f.marksOf(&r).approach(timestamp, &r.Run)
}

// Rows implements Index.
func (f *File) Rows(q Queue, from int64, dst []Row) (int, error) {
	r, err := f.run(q)
	if err != nil || from < r.First || from >= r.End {
		return 0, err
	}
	skip, err := f.marksOf(&r).rowOf(from, &r.Run, r.rows)
	if err != nil {
		return 0, err
	}
	row, count := r.firstRow+skip, min(r.rows-skip, int64(len(dst)), rowsAtOnce)
	buffer := scratches.Get().(*scratch)
	defer scratches.Put(buffer)
	if err := f.read(buffer[:count*rowSize], f.rows.at(row)); err != nil {
		return 0, err
	}
	for i := range count {
		b := buffer[i*rowSize:]
		dst[i] = Row{Time: int64(le.Uint64(b)), Offset: le.Uint32(b[8:]), TagHash: le.Uint32(b[12:])}
	}
	return int(count), nil
}

// HasTopic implements Index.
func (f *File) HasTopic(topic uint32) (found bool, err error) {
	last, found, err := f.lastUpTo(f.runs, topic)
	return found && last.key() == topic, err
}

// AtPosition implements Index.
func (f *File) AtPosition(distance uint32) (offset, before uint32, found bool, err error) {
	last, found, err := f.lastUpTo(f.positions, distance)
	return last.offset(), distance - last.key(), found, err
}

// lastUpTo returns the last sort key whose upper 32 bits are not above these.
func (f *File) lastUpTo(t table, prefix uint32) (last pair, found bool, err error) {
	err = f.descend(t, 0, uint64(pairOf(prefix, math.MaxUint32)), func(entry []byte) bool {
		last, found = pair(le.Uint64(entry)), true
		return false
	})
	return last, found, err
}

// WithKey implements Index.
func (f *File) WithKey(hash uint32, yield func(topic, offset uint32) bool) error {
	buffer := scratches.Get().(*scratch)
	defer scratches.Put(buffer)
	bucket := int64(hash >> (32 - bucketBits(f.keys.count)))
	if err := f.read(buffer[:2*bucketSize], f.buckets.at(bucket)); err != nil {
		return err
	}
	for first, end := int64(le.Uint32(buffer[:])), int64(le.Uint32(buffer[bucketSize:])); first < end; {
		count := min(end-first, int64(len(buffer))/keySize)
		end -= count
		if err := f.read(buffer[:count*keySize], f.keys.at(end)); err != nil {
			return err
		}
		for i := count - 1; i >= 0; i-- {
			if key := buffer[i*keySize:]; le.Uint32(key) == hash && !yield(le.Uint32(key[4:]), le.Uint32(key[8:])) {
				return nil
			}
		}
	}
	return nil
}
