// Package index finds the messages of one log segment by queue offset, position
// or key. An index is a function of its segment's bytes, so one that is lost or
// damaged is simply built again.
//
// A Builder grows in memory while its segment does. It is then written as one
// immutable File, however many queues it covers.
package index

// Queue names a queue: its topic's id, then its number.
type Queue uint64

// QueueOf returns the name of a topic's queue.
func QueueOf(topic uint32, number int32) Queue { return Queue(topic)<<32 | Queue(uint32(number)) }

// Topic returns the id of the queue's topic.
func (q Queue) Topic() uint32 { return uint32(q >> 32) }

// Number returns the queue's number within its topic.
func (q Queue) Number() int32 { return int32(q) }

// Row is what the index knows of a message, or of a batch of them that is stored as one record.
type Row struct {
	Time    int64  // When it was stored.
	Offset  uint32 // Of its record in the segment file.
	TagHash uint32
}

// AnyTag is the TagHash of a batch, which must be read to know its tags and its length.
const AnyTag = 1<<32 - 1

// Run is the consecutive messages that one queue has in one segment.
type Run struct {
	Queue      Queue
	First, End int64 // Queue offsets.
	LastTime   int64
	Newest     int64 // The largest timestamp that a producer has set.
}

// Index is a Builder or a File. It is safe for concurrent use.
type Index interface {
	// Rows puts some of a queue's rows, from the one with a queue offset on, in dst and
	// returns how many: none only if the offset lies outside the queue's run.
	Rows(q Queue, from int64, dst []Row) (int, error)
	// Run returns a queue's run, which is empty if it has no message here.
	Run(q Queue) (Run, error)
	// Approach returns a queue offset before which no timestamp of the run reaches the
	// given one. If any does, the first is at most a few dozen rows further on.
	Approach(q Queue, timestamp int64) (int64, error)
	// HasTopic reports whether any message belongs to the topic.
	HasTopic(topic uint32) (bool, error)
	// AtPosition returns the file offset of the last row that starts at or before a
	// distance from the segment's first position, and how far before.
	AtPosition(distance uint32) (offset, before uint32, found bool, err error)
	// WithKey yields the topics and file offsets of messages that have a key with this hash, newest first.
	WithKey(hash uint32, yield func(topic, offset uint32) bool) error
}

// keyEntry has the topic, so that a search passes over other topics' messages without reading them.
type keyEntry struct{ hash, topic, offset uint32 }

// pair is a 32-bit sort key above a file offset.
type pair uint64

func pairOf(key, offset uint32) pair { return pair(key)<<32 | pair(offset) }

func (p pair) key() uint32 { return uint32(p >> 32) }

func (p pair) offset() uint32 { return uint32(p) }
