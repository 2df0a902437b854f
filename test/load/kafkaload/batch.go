package kafkaload

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Where a batch's header has its fields.
const (
	lengthAt        = 8
	afterLengthAt   = 12
	checksumAt      = 17
	checkedFrom     = 21
	lastDeltaAt     = 23
	baseTimestampAt = 27
	maxTimestampAt  = 35
	producerAt      = 43
	sequenceAt      = 53
	headerBytes     = 61
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// batch is an encoded record batch.
type batch []byte

func newBatch(records, bodySize int, codec kgo.CompressionCodec) (batch, error) {
	random := rand.New(rand.NewPCG(1, 2))
	var encoded []byte
	for i := range records {
		record := kmsg.Record{OffsetDelta: int32(i), Value: orders(random, bodySize)}
		record.Length = int32(len(record.AppendTo(nil)) - 1) // A length of 0 took one byte.
		encoded = record.AppendTo(encoded)
	}
	compressor, err := kgo.DefaultCompressor(codec)
	if err != nil {
		return nil, err
	}
	var used kgo.CompressionCodecType
	if compressor != nil {
		encoded, used = compressor.Compress(new(bytes.Buffer), encoded)
	}
	header := kmsg.RecordBatch{
		Length: int32(headerBytes - afterLengthAt + len(encoded)), PartitionLeaderEpoch: -1, Magic: 2, Attributes: int16(used),
		LastOffsetDelta: int32(records - 1), NumRecords: int32(records), Records: encoded,
	}
	return header.AppendTo(nil), nil
}

// orders is text that compresses about as well as events in JSON do.
func orders(random *rand.Rand, size int) (text []byte) {
	for len(text) < size {
		text = fmt.Appendf(text, `{"order":"%016x","customer":%d,"status":"paid","currency":"EUR","cents":%d}`,
			random.Uint64(), random.IntN(1e6), random.IntN(1e5))
	}
	return text[:size]
}

func (b batch) stamp(producer int64, sequence int32, now time.Time) {
	binary.BigEndian.PutUint64(b[baseTimestampAt:], uint64(now.UnixMilli()))
	binary.BigEndian.PutUint64(b[maxTimestampAt:], uint64(now.UnixMilli()))
	binary.BigEndian.PutUint64(b[producerAt:], uint64(producer))
	binary.BigEndian.PutUint32(b[sequenceAt:], uint32(sequence))
	binary.BigEndian.PutUint32(b[checksumAt:], crc32.Checksum(b[checkedFrom:], castagnoli))
}

// offsetAfter walks the whole batches of a fetch from an offset, and returns the next one to ask for.
func offsetAfter(batches []byte, offset int64) (int64, error) {
	for len(batches) >= headerBytes {
		size := afterLengthAt + int(binary.BigEndian.Uint32(batches[lengthAt:]))
		if size > len(batches) {
			break // Kafka cuts the last one at the limit of bytes.
		}
		base := int64(binary.BigEndian.Uint64(batches))
		next := base + int64(binary.BigEndian.Uint32(batches[lastDeltaAt:])) + 1
		if base > offset || next <= offset {
			return 0, errors.New("a fetch has skipped or repeated records")
		}
		offset, batches = next, batches[size:]
	}
	return offset, nil
}
