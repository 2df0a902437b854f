package recordbatch

import (
	"encoding/binary"
	"math/bits"
)

// Builder appends a batch to the caller's buffer: Begin, Add for each record, and End.
type Builder struct {
	start, count                int
	baseTimestamp, maxTimestamp int64
}

// Begin starts a batch at the end of dst.
func (b *Builder) Begin(dst []byte, baseOffset int64) []byte {
	*b = Builder{start: len(dst)}
	return append(be.AppendUint64(dst, uint64(baseOffset)), make([]byte, HeaderSize-atLength)...)
}

// Count returns how many records the batch has. It is 0 again after End.
func (b *Builder) Count() int { return b.count }

// Add appends the next record.
func (b *Builder) Add(dst []byte, r *Record) []byte {
	if b.count == 0 {
		b.baseTimestamp, b.maxTimestamp = r.Timestamp, r.Timestamp
	}
	delta := r.Timestamp - b.baseTimestamp
	size := 1 + numberSize(delta) + numberSize(int64(b.count)) + fieldSize(r.Key) + fieldSize(r.Value) + numberSize(int64(r.Headers.Count)) + len(r.Headers.Encoded)
	dst = append(binary.AppendVarint(dst, int64(size)), 0)
	dst = binary.AppendVarint(binary.AppendVarint(dst, delta), int64(b.count))
	b.count, b.maxTimestamp = b.count+1, max(b.maxTimestamp, r.Timestamp)
	return r.Headers.appendTo(appendField(appendField(dst, r.Key), r.Value))
}

// End completes the batch that ends dst. The caller may have replaced all that follows
// its header by the same, compressed with codec.
func (b *Builder) End(dst []byte, codec Codec, from Producer) {
	batch := Batch(dst[b.start:])
	be.PutUint32(batch[atLength:], uint32(len(batch)-atLeaderEpoch))
	be.PutUint32(batch[atLeaderEpoch:], noLeaderEpoch)
	batch[atMagic] = magic
	be.PutUint16(batch[atAttributes:], uint16(codec))
	be.PutUint32(batch[atLastDelta:], uint32(b.count-1))
	be.PutUint64(batch[atBaseTimestamp:], uint64(b.baseTimestamp))
	be.PutUint64(batch[atMaxTimestamp:], uint64(b.maxTimestamp))
	be.PutUint64(batch[atProducerID:], uint64(from.ID))
	be.PutUint16(batch[atProducerEpoch:], uint16(from.Epoch))
	be.PutUint32(batch[atSequence:], uint32(from.Sequence))
	be.PutUint32(batch[atCount:], uint32(b.count))
	be.PutUint32(batch[atCRC:], batch.checksum())
	b.count = 0
}

// Build returns an uncompressed batch as a producer sends it.
func Build(from Producer, records ...Record) Batch {
	var b Builder
	batch := b.Begin(nil, 0)
	for i := range records {
		batch = b.Add(batch, &records[i])
	}
	b.End(batch, Uncompressed, from)
	return batch
}

func numberSize(n int64) int { return (bits.Len64(uint64(n<<1^n>>63)|1) + 6) / 7 }

// fieldSize also holds for null, whose length takes one byte like that of an empty field.
func fieldSize(content []byte) int { return numberSize(int64(len(content))) + len(content) }
