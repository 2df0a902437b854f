package index

import (
	"cmp"
	"slices"
	"sort"
	"sync"

	"github.com/apogeemq/apogee/internal/message"
)

// Builder is the index of a segment that is still growing.
type Builder struct {
	mu        sync.Mutex
	queues    map[Queue]*queueRows
	topics    map[uint32]bool
	positions list[pair]
	keys      list[keyEntry] // In log order: appending is ten times cheaper than hashing.
}

type queueRows struct {
	first int64
	rows  list[Row]
}

// NewBuilder returns an empty index.
func NewBuilder() *Builder {
	return &Builder{queues: map[Queue]*queueRows{}, topics: map[uint32]bool{}}
}

// Add indexes the next message of the segment. Its record lies at offset in the
// file, and distance past the segment's first position.
func (b *Builder) Add(topic uint32, m message.Stored, offset, distance uint32) {
	labels, q := m.Properties().Labels(), QueueOf(topic, m.Queue())
	if m.QueueOffset() == message.NotQueued {
		q = QueueOf(topic, message.NotQueued) // No topic has that queue, so no pull finds it.
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	queue := b.queues[q]
	if queue == nil {
		queue = &queueRows{first: m.QueueOffset()}
		b.queues[q], b.topics[topic] = queue, true
	}
	queue.rows.add(Row{Time: m.StoreTime(), Offset: offset, TagHash: message.Hash(labels.Tag)})
	b.positions.add(pairOf(distance, offset))
	for key := range labels.SearchKeys {
		b.keys.add(keyEntry{message.Hash(key), topic, offset})
	}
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
	for q, queue := range b.queues {
		runs = append(runs, Run{q, queue.first, queue.first + int64(queue.rows.len), queue.rows.from(queue.rows.len - 1)[0].Time})
	}
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Compare(a.Queue, b.Queue) })
	return runs
}

// Rows implements Index.
func (b *Builder) Rows(q Queue, from int64, dst []Row) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	queue := b.queues[q]
	if queue == nil || from < queue.first || from-queue.first >= int64(queue.rows.len) {
		return 0, nil
	}
	return copy(dst, queue.rows.from(int(from-queue.first))), nil
}

// HasTopic implements Index.
func (b *Builder) HasTopic(topic uint32) (bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.topics[topic], nil
}

// AtPosition implements Index.
func (b *Builder) AtPosition(distance uint32) (offset uint32, found bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	i, found := sort.Find(b.positions.len, func(i int) int { return cmp.Compare(distance, b.positions.from(i)[0].key()) })
	if !found {
		return 0, false, nil
	}
	return b.positions.from(i)[0].offset(), true, nil
}

// WithKey implements Index.
func (b *Builder) WithKey(hash uint32, yield func(topic, offset uint32) bool) error {
	b.mu.Lock()
	chunks := slices.Clone(b.keys.chunks) // Only ever appended to, so the search needs no lock.
	b.mu.Unlock()
	for _, chunk := range slices.Backward(chunks) {
		for _, key := range slices.Backward(chunk) {
			if key.hash == hash && !yield(key.topic, key.offset) {
				return nil
			}
		}
	}
	return nil
}
