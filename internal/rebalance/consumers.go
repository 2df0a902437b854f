package rebalance

import (
	"encoding/binary"
	"iter"
	"slices"
)

// Consumers is the protocol type of ordinary consumers. Only their metadata and
// assignments can be read. Both begin with a version and a list of topics, which
// later versions only add to.
const Consumers = "consumer"

// noPartitions is an assignment of version 0, without topics or user data. The
// Java client fails on one that has no bytes at all.
var noPartitions = []byte{0, 0, 0, 0, 0, 0, 0xFF, 0xFF, 0xFF, 0xFF}

// Subscription returns the topics in a consumer's metadata, sorted. It stops at what is malformed.
func Subscription(metadata []byte) (topics []string) {
	r := fields(metadata)
	for range r.topicCount() {
		topic, ok := r.list(2, 1)
		if !ok || len(topic) == 0 {
			break
		}
		topics = append(topics, string(topic))
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// Partitions yields the topics in a consumer's assignment that have partitions, and
// those in order. It stops at what is malformed.
func Partitions(assignment []byte) iter.Seq2[string, []int32] {
	return func(yield func(string, []int32) bool) {
		r := fields(assignment)
		for range r.topicCount() {
			topic, _ := r.list(2, 1)
			numbers, ok := r.list(4, 4)
			if !ok {
				return
			}
			partitions := make([]int32, 0, len(numbers)/4)
			for number := range slices.Chunk(numbers, 4) {
				partitions = append(partitions, int32(binary.BigEndian.Uint32(number)))
			}
			if slices.Sort(partitions); len(partitions) > 0 && !yield(string(topic), slices.Compact(partitions)) {
				return
			}
		}
	}
}

// fields is read in place, since a decoder that allocates by the declared counts
// would take fifty times the bytes that a client sends.
type fields []byte

func (f *fields) take(size uint64) (taken []byte, ok bool) {
	if size > uint64(len(*f)) {
		*f = nil
		return nil, false
	}
	taken, *f = (*f)[:size], (*f)[size:]
	return taken, true
}

func (f *fields) number(size uint64) (n uint64, ok bool) {
	digits, ok := f.take(size)
	for _, digit := range digits {
		n = n<<8 | uint64(digit)
	}
	return n, ok
}

func (f *fields) topicCount() uint64 {
	f.take(2)
	count, _ := f.number(4)
	return count
}

// list reads a count and then that many items.
func (f *fields) list(countSize, itemSize uint64) (items []byte, ok bool) {
	count, ok := f.number(countSize)
	if !ok {
		return nil, false
	}
	return f.take(count * itemSize)
}
