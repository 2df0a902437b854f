// Package batchtest makes and reads record batches for tests, as clients do.
package batchtest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/apogeemq/apogee/internal/recordbatch"
)

// Packing is one way in which clients compress a batch.
type Packing struct {
	Name  string
	Codec recordbatch.Codec
	pack  func(records []byte) []byte
}

// Packings are all the ways. The first does not compress.
var Packings = []Packing{
	{"none", recordbatch.Uncompressed, bytes.Clone},
	{"gzip", recordbatch.Gzip, streamed(func(w io.Writer) io.WriteCloser { z, _ := gzip.NewWriterLevel(w, gzip.StatelessCompression); return z })},
	{"snappy", recordbatch.Snappy, func(records []byte) []byte { return snappy.Encode(nil, records) }},
	{"xerial", recordbatch.Snappy, xerial},
	{"lz4", recordbatch.LZ4, streamed(newLZ4)},
	{"zstd", recordbatch.Zstd, streamed(newZstd)},
}

func newLZ4(w io.Writer) io.WriteCloser {
	z := lz4.NewWriter(w)
	must(z.Apply(lz4.BlockSizeOption(lz4.Block64Kb)))
	return z
}

func newZstd(w io.Writer) io.WriteCloser {
	z, err := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(64<<10), zstd.WithLowerEncoderMem(true))
	must(err)
	return z
}

func streamed(open func(io.Writer) io.WriteCloser) func([]byte) []byte {
	return func(records []byte) []byte {
		var out bytes.Buffer
		w := open(&out)
		_, err := w.Write(records)
		must(err)
		must(w.Close())
		return out.Bytes()
	}
}

func xerial(records []byte) []byte {
	out := []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01")
	for chunk := range slices.Chunk(records, 32<<10) {
		block := snappy.Encode(nil, chunk)
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(block))), block...)
	}
	return out
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// Build returns a batch as a producer sends it.
func (p Packing) Build(from recordbatch.Producer, records ...recordbatch.Record) []byte {
	var b recordbatch.Builder
	batch := b.Begin(nil, 0)
	for i := range records {
		batch = b.Add(batch, &records[i])
	}
	batch = append(batch[:recordbatch.HeaderSize], p.pack(batch[recordbatch.HeaderSize:])...)
	b.End(batch, p.Codec, from)
	return batch
}

// Headers makes headers of names and values.
func Headers(pairs ...string) (h recordbatch.Headers) {
	for pair := range slices.Chunk(pairs, 2) {
		h.Add([]byte(pair[0]), []byte(pair[1]))
	}
	return h
}

// RandomRecord returns one with the keys, values, headers and timestamps that are easily lost.
func RandomRecord(rng *rand.Rand) recordbatch.Record {
	texts := []string{"", "a", "b", "two words", "订单", "\x00\x01\x02\xFF", "TAGS", "DELAY", "UNIQ_KEY", recordbatch.HeaderTag, strings.Repeat("long", 40)}
	text := func() []byte { return []byte(texts[rng.IntN(len(texts))]) }
	nullable := func() []byte {
		if rng.IntN(5) == 0 {
			return nil
		}
		return text()
	}
	r := recordbatch.Record{Key: nullable(), Value: nullable(), Timestamp: 1 + rng.Int64N(1<<rng.IntN(45))}
	for range rng.IntN(4) {
		r.Headers.Add(text(), nullable())
	}
	return r
}

// Spell tells apart any two records that differ.
func Spell(r recordbatch.Record) string {
	field := func(b []byte) string {
		if b == nil {
			return "null"
		}
		return fmt.Sprintf("%q", b)
	}
	text := fmt.Appendf(nil, "%d %s=%s", r.Timestamp, field(r.Key), field(r.Value))
	for name, value := range r.Headers.All {
		text = fmt.Appendf(text, " %s:%s", field(name), field(value))
	}
	return string(text)
}

// Read checks the batches of a fetch, and returns their records from an offset on.
func Read(d *recordbatch.Decoder, fetched []byte, from int64) (records []recordbatch.Record, err error) {
	for len(fetched) > 0 {
		batch, rest, whole := recordbatch.Cut(fetched)
		if !whole {
			return nil, io.ErrUnexpectedEOF
		}
		next := from + int64(len(records))
		if batch.BaseOffset() > next || batch.End() <= next || len(records) > 0 && batch.BaseOffset() != next {
			return nil, fmt.Errorf("offsets %d to %d came where %d is due", batch.BaseOffset(), batch.End(), next)
		}
		var opened recordbatch.Opened
		if err := d.Check(bytes.Clone(batch), new(recordbatch.Checked)); err != nil {
			return nil, err
		}
		if err := d.Open(batch, &opened); err != nil {
			return nil, err
		}
		for ; next < batch.End(); next++ {
			records = append(records, opened.Record(int(next-batch.BaseOffset())))
		}
		fetched = rest
	}
	return records, nil
}
