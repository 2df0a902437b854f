// Package recordbatch is Kafka's record batch, version 2. The broker stores one whole
// and as it was sent, so a Kafka fetch copies stored bytes as a classic pull does.
//
// The package checks, reads and builds batches, and is the one place that says how
// a record looks as a message and a message as a record.
package recordbatch

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

// The limits on one batch.
const (
	MaxSize         = 4 << 20 // As sent. It also bounds the value of each record.
	MaxInflatedSize = 16 << 20
	MaxCount        = 1 << 20
)

// Where the header's fields lie.
const (
	atBaseOffset    = 0
	atLength        = 8
	atLeaderEpoch   = 12
	atMagic         = 16
	atCRC           = 17
	atAttributes    = 21
	atLastDelta     = 23
	atBaseTimestamp = 27
	atMaxTimestamp  = 35
	atProducerID    = 43
	atProducerEpoch = 51
	atSequence      = 53
	atCount         = 57

	// HeaderSize is what comes before the records.
	HeaderSize = 61

	magic         = 2
	noLeaderEpoch = math.MaxUint32
)

// Bits of the attributes.
const (
	codecBits        = 0x07
	transactionalBit = 0x10
)

// Codec says how a batch's records are compressed.
type Codec uint8

// The codecs, by their numbers in a batch.
const (
	Uncompressed Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// NoTimestamp is that of a record without one.
const NoTimestamp = -1

var (
	be         = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Batch is one encoded batch, which has at least a header.
type Batch []byte

// Cut splits off the batch that starts b, if that is all there.
func Cut(b []byte) (batch Batch, rest []byte, ok bool) {
	if len(b) < HeaderSize {
		return nil, nil, false
	}
	size := atLeaderEpoch + int64(be.Uint32(b[atLength:]))
	if size < HeaderSize || size > int64(len(b)) {
		return nil, nil, false
	}
	return b[:size], b[size:], true
}

// Count returns how many records an unchecked batch claims, from 1 to MaxCount.
func Count(raw []byte) int {
	if len(raw) < HeaderSize {
		return 1
	}
	return min(max(Batch(raw).Count(), 1), MaxCount)
}

// IsZstd reports whether an unchecked batch needs the codec that old clients lack.
func IsZstd(raw []byte) bool { return len(raw) >= HeaderSize && Batch(raw).Codec() == Zstd }

// BaseOffset returns the queue offset of the first record.
func (b Batch) BaseOffset() int64 { return int64(be.Uint64(b[atBaseOffset:])) }

// End returns the queue offset after the last record.
func (b Batch) End() int64 { return b.BaseOffset() + int64(b.Count()) }

// Count returns the number of records.
func (b Batch) Count() int { return int(int32(be.Uint32(b[atCount:]))) }

// Codec returns how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b.attributes() & codecBits) }

// MaxTimestamp returns the largest timestamp of a record.
func (b Batch) MaxTimestamp() int64 { return int64(be.Uint64(b[atMaxTimestamp:])) }

func (b Batch) baseTimestamp() int64 { return int64(be.Uint64(b[atBaseTimestamp:])) }

func (b Batch) attributes() uint16 { return be.Uint16(b[atAttributes:]) }

func (b Batch) checksum() uint32 { return crc32.Checksum(b[atAttributes:], castagnoli) }

// Producer is a batch's place among those of an idempotent producer.
type Producer struct {
	ID       int64 // Negative for a producer that is not idempotent.
	Epoch    int16
	Sequence int32 // Of the first record.
}

// NoProducer is that of a batch whose retries cannot be told.
var NoProducer = Producer{-1, -1, -1}

// Producer returns who numbered the batch.
func (b Batch) Producer() Producer {
	return Producer{int64(be.Uint64(b[atProducerID:])), int16(be.Uint16(b[atProducerEpoch:])), int32(be.Uint32(b[atSequence:]))}
}
