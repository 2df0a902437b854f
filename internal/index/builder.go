package index

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"sync"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/recordbatch"
)

// Builder is the index of a segment that is still growing.
type Builder struct {
	mu        sync.Mutex
	queues    map[Queue]*queueRows
	last      *queueRows // Messages mostly come in bursts for one queue.
	topics    map[uint32]bool
	positions list[pair]
	keys      list[keyEntry] // In log order: appending is ten times cheaper than hashing.
	sieves    sieves
}

type queueRows struct {
	Run
	rows  list[Row]
	marks list[mark]
}

// NewBuilder returns an empty index.
func NewBuilder() *Builder {
	return &Builder{queues: map[Queue]*queueRows{}, topics: map[uint32]bool{}}
}

// Change keeps lookups out while add runs. A builder that others can see takes
// Add and AddBatch only there, which spares each message a lock of its own.
func (b *Builder) Change(add func() error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return add()
}

// Add indexes the next message of the segment. Its record lies at offset in the
// file, and distance past the segment's first position.
func (b *Builder) Add(topic uint32, m message.Stored, offset, distance uint32) {
	labels, q := m.Properties().Labels(), QueueOf(topic, m.Queue())
	if m.QueueOffset() == message.NotQueued {
		q = QueueOf(topic, message.NotQueued) // No topic has that queue, so no pull finds it.
	}
	b.queue(q, m.QueueOffset()).add(Row{m.StoreTime(), offset, message.Hash(labels.Tag)}, 1, m.Timestamp())
	b.positions.add(pairOf(distance, offset))
	for key := range labels.SearchKeys {
		b.keys.add(keyEntry{message.Hash(key), topic, offset})
	}
}

// AddBatch is Add for a batch. It takes one row, and for its records only their keys.
func (b *Builder) AddBatch(topic uint32, batch *recordbatch.Stored, offset, distance uint32) {
	b.queue(QueueOf(topic, batch.Queue()), batch.BaseOffset()).add(Row{batch.StoreTime(), offset, AnyTag}, batch.Count(), batch.MaxTimestamp())
	b.positions.add(pairOf(distance, offset))
	for hash := range batch.KeyHashes {
		b.keys.add(keyEntry{hash, topic, offset})
	}
}

func (b *Builder) queue(q Queue, first int64) *queueRows {
	if b.last != nil && b.last.Queue == q {
		return b.last
	}
	if b.last = b.queues[q]; b.last == nil {
		b.last = &queueRows{Run: Run{Queue: q, First: first, End: first, Newest: math.MinInt64}}
		b.queues[q], b.topics[q.Topic()] = b.last, true
	}
	return b.last
}

func (q *queueRows) add(row Row, count int, timestamp int64) {
	q.rows.add(row)
	q.End, q.LastTime, q.Newest = q.End+int64(count), row.Time, max(q.Newest, timestamp)
	if count > 1 || q.rows.len%markEvery == 0 {
		q.marks.add(mark{uint32(q.rows.len), uint32(q.End - q.First), q.Newest})
	}
}

func (q *queueRows) allMarks() marks {
	return marks{int64(q.marks.len), func(i int64) (mark, error) { return q.marks.from(int(i))[0], nil }}
}

// Size returns the number of rows and keys, to which the builder's memory is proportional.
func (b *Builder) Size() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.positions.len + b.keys.len
}

// Runs returns each queue's run, in order of queue.
func (b *Builder) Runs() []Run {
	b.mu.Lock()
	defer b.mu.Unlock()
	runs := make([]Run, 0, len(b.queues))
	for _, queue := range b.queues {
		runs = append(runs, queue.Run)
	}
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Compare(a.Queue, b.Queue) })
	return runs
}

// Rows implements Index.
func (b *Builder) Rows(q Queue, from int64, dst []Row) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	queue := b.queues[q]
	if queue == nil || from < queue.First || from >= queue.End {
		return 0, nil
	}
	row, err := queue.allMarks().rowOf(from, &queue.Run, int64(queue.rows.len))
	return copy(dst, queue.rows.from(int(row))), err
}

// Run implements Index.
func (b *Builder) Run(q Queue) (Run, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if queue := b.queues[q]; queue != nil {
		return queue.Run, nil
	}
	return Run{}, nil
}

// Approach implements Index.
func (b *Builder) Approach(q Queue, timestamp int64) (int64, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if queue := b.queues[q]; queue != nil {
		return queue.allMarks().approach(timestamp, &queue.Run)
	}
	return 0, nil
}

// HasTopic implements Index.
func (b *Builder) HasTopic(topic uint32) (bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.topics[topic], nil
}

// AtPosition implements Index.
func (b *Builder) AtPosition(distance uint32) (offset, before uint32, found bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	after := sort.Search(b.positions.len, func(i int) bool { return b.positions.from(i)[0].key() > distance })
	if after == 0 {
		return 0, 0, false, nil
	}
	p := b.positions.from(after - 1)[0]
	return p.offset(), distance - p.key(), true, nil
}

// WithKey implements Index.
func (b *Builder) WithKey(hash uint32, yield func(topic, offset uint32) bool) error {
	b.mu.Lock()
	chunks := slices.Clone(b.keys.chunks) // Only ever appended to, so the search needs no lock.
	b.mu.Unlock()
	sieves := b.sieves.of(chunks)
	for i, chunk := range slices.Backward(chunks) {
		if i < len(sieves) && !sieves[i].mayHave(hash) {
			continue
		}
		for at := lastWith(chunk, hash); at >= 0; at = lastWith(chunk[:at], hash) {
			if !yield(chunk[at].topic, chunk[at].offset) {
				return nil
			}
		}
	}
	return nil
}

// lastWith returns -1 if no key has the hash. It is a plain loop, since an iterator here costs a call for each key.
func lastWith(keys []keyEntry, hash uint32) int {
	at := len(keys) - 1
	for at >= 0 && keys[at].hash != hash {
		at--
	}
	return at
}
