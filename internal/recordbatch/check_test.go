package recordbatch_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/recordbatch"
	"github.com/apogeemq/apogee/internal/recordbatch/batchtest"
)

var (
	be      = binary.BigEndian
	decoder = recordbatch.NewDecoder()
	plain   = batchtest.Packings[0]
)

func randomRecords(t *rapid.T) []recordbatch.Record {
	rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	records := make([]recordbatch.Record, rapid.IntRange(1, 100).Draw(t, "records"))
	for i := range records {
		records[i] = batchtest.RandomRecord(rng)
	}
	return records
}

// resealed gives an edited batch its length and checksum.
func resealed(b []byte) []byte {
	be.PutUint32(b[8:], uint32(len(b)-12))
	be.PutUint32(b[17:], crc32.Checksum(b[21:], crc32.MakeTable(crc32.Castagnoli)))
	return b
}

func TestBatchesAreThoseOfAStockClientsCodec(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records := randomRecords(t)
		theirs := kmsg.RecordBatch{
			PartitionLeaderEpoch: -1, Magic: 2, LastOffsetDelta: int32(len(records) - 1), NumRecords: int32(len(records)),
			FirstTimestamp: records[0].Timestamp, ProducerID: 7, ProducerEpoch: 8, FirstSequence: 9,
		}
		for i, r := range records {
			record := kmsg.Record{TimestampDelta64: r.Timestamp - theirs.FirstTimestamp, OffsetDelta: int32(i), Key: r.Key, Value: r.Value}
			for name, value := range r.Headers.All {
				record.Headers = append(record.Headers, kmsg.Header{Key: string(name), Value: value})
			}
			record.Length = int32(len(record.AppendTo(nil)) - 1)
			theirs.Records, theirs.MaxTimestamp = record.AppendTo(theirs.Records), max(theirs.MaxTimestamp, r.Timestamp)
		}
		if ours := plain.Build(recordbatch.Producer{ID: 7, Epoch: 8, Sequence: 9}, records...); !bytes.Equal(ours, resealed(theirs.AppendTo(nil))) {
			t.Fatal("the encodings differ")
		}
	})
}

func TestRecordsSurviveEveryCodec(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records, packing := randomRecords(t), rapid.SampledFrom(batchtest.Packings).Draw(t, "packing")
		got, err := batchtest.Read(decoder, packing.Build(recordbatch.NoProducer, records...), 0)
		if err != nil || !slices.EqualFunc(got, records, func(a, b recordbatch.Record) bool { return batchtest.Spell(a) == batchtest.Spell(b) }) {
			t.Fatalf("got %d of %d records as they were: %v", len(got), len(records), err)
		}
	})
}

func TestBadBatchesAreRefusedWithTheirCause(t *testing.T) {
	const firstRecord = recordbatch.HeaderSize
	two := []recordbatch.Record{{Value: []byte("a"), Headers: batchtest.Headers("h", "")}, {Value: []byte("b")}}
	set := func(at int, values ...byte) []byte {
		b := plain.Build(recordbatch.NoProducer, two...)
		copy(b[at:], values)
		return resealed(b)
	}
	counting := func(n uint32) []byte {
		b := set(57, be.AppendUint32(nil, n)...)
		be.PutUint32(b[23:], n-1)
		return resealed(b)
	}
	good := set(0)
	flipped := bytes.Clone(good)
	flipped[len(good)-2] ^= 1
	dependent := batchtest.Packings[4].Build(recordbatch.NoProducer, two...)
	dependent[firstRecord+4] &^= 0x20
	large := recordbatch.Record{Value: make([]byte, recordbatch.MaxSize+1)}

	for _, c := range []struct {
		batch []byte
		kind  error
		cause string
	}{
		{nil, recordbatch.ErrInvalid, "exactly one"},
		{good[:len(good)-1], recordbatch.ErrInvalid, "exactly one"},
		{slices.Concat(good, good), recordbatch.ErrInvalid, "exactly one"},
		{flipped, recordbatch.ErrCorrupt, "checksum"},
		{set(16, 1), recordbatch.ErrInvalid, "version 1"},
		{set(22, 0x10), recordbatch.ErrTransactional, "transactional.id"},
		{set(22, 0x30), recordbatch.ErrInvalid, "attributes"},
		{set(22, 0x08), recordbatch.ErrInvalid, "attributes"},
		{set(22, 5), recordbatch.ErrInvalid, "attributes"},
		{set(22, 1), recordbatch.ErrInvalid, "cannot be inflated"},
		{set(22, 2), recordbatch.ErrInvalid, "cannot be inflated"},
		{set(22, 4), recordbatch.ErrInvalid, "cannot be inflated"},
		{resealed(dependent), recordbatch.ErrInvalid, "independent"},
		{set(26, 5), recordbatch.ErrInvalid, "last offset delta"},
		{set(43, 0), recordbatch.ErrInvalid, "no epoch"},
		{counting(0), recordbatch.ErrInvalid, "claims 0"},
		{counting(1), recordbatch.ErrInvalid, "follow its last"},
		{counting(3), recordbatch.ErrInvalid, "record 3 of 3"},
		{counting(recordbatch.MaxCount + 1), recordbatch.ErrTooLarge, "records"},
		{set(firstRecord+3, 2), recordbatch.ErrInvalid, "record 1"},         // Its offset delta.
		{set(firstRecord+4, 3), recordbatch.ErrInvalid, "record 1"},         // A key of -2 bytes.
		{set(firstRecord+7, 4), recordbatch.ErrInvalid, "record 1"},         // A header too many.
		{set(firstRecord+8, 1, 2, 'v'), recordbatch.ErrInvalid, "record 1"}, // A header without a name.
		{plain.Build(recordbatch.NoProducer, large), recordbatch.ErrTooLarge, "it has"},
		{batchtest.Packings[2].Build(recordbatch.NoProducer, large), recordbatch.ErrTooLarge, "a value"},
	} {
		if err := decoder.Check(c.batch, new(recordbatch.Checked)); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("got %v, want %q and %q", err, c.kind, c.cause)
		}
	}
}

func TestInflationIsBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("it compresses 80 MiB")
	}
	records := slices.Repeat([]recordbatch.Record{{Value: make([]byte, 1<<20)}}, recordbatch.MaxInflatedSize>>20)
	for _, packing := range batchtest.Packings[1:] {
		if err := decoder.Check(packing.Build(recordbatch.NoProducer, records...), new(recordbatch.Checked)); !errors.Is(err, recordbatch.ErrTooLarge) {
			t.Errorf("%s: %v", packing.Name, err)
		}
	}
}

func TestLargestTimestampIsCorrected(t *testing.T) {
	want := plain.Build(recordbatch.NoProducer, recordbatch.Record{Timestamp: 5}, recordbatch.Record{Timestamp: 9}, recordbatch.Record{Timestamp: 2})
	sent := bytes.Clone(want)
	be.PutUint64(sent[35:], 1<<64-1)
	if err := decoder.Check(resealed(sent), new(recordbatch.Checked)); err != nil || !bytes.Equal(sent, want) {
		t.Fatalf("it is %d: %v", recordbatch.Batch(sent).MaxTimestamp(), err)
	}
}

var stamp = recordbatch.Stamp{Topic: "orders", Queue: 3, QueueOffset: 100, Position: 5000, StoreTime: 77, Origin: 1, BornHost: netip.MustParseAddrPort("[::1]:9")}

// store checks a batch, and opens it as it comes back from the log.
func store(raw []byte) (s *recordbatch.Stored, o *recordbatch.Opened, err error) {
	var checked recordbatch.Checked
	if err := decoder.Check(raw, &checked); err != nil {
		return nil, nil, err
	}
	s, o = new(recordbatch.Stored), new(recordbatch.Opened)
	if err := errors.Join(s.Parse(checked.AppendStored(nil, &stamp)), decoder.Open(raw, o)); err != nil {
		panic(fmt.Sprint("a batch that passed cannot be read: ", err))
	}
	return s, o, nil
}

func FuzzCheck(f *testing.F) {
	rng := rand.New(rand.NewPCG(1, 0))
	for _, packing := range batchtest.Packings {
		f.Add(packing.Build(recordbatch.NoProducer, batchtest.RandomRecord(rng), batchtest.RandomRecord(rng)))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		_ = new(recordbatch.Stored).Parse(raw)
		if raw = bytes.Clone(raw); len(raw) >= recordbatch.HeaderSize {
			resealed(raw)
		}
		s, o, err := store(raw)
		for delta := 0; err == nil && delta < s.Count(); delta++ {
			r := o.Record(delta)
			if m := asMessage(s, delta, r); !bytes.Equal(m.Body(), r.Value) || m.Properties().Get("DELAY") != nil {
				t.Fatalf("%s became %q", batchtest.Spell(r), m)
			}
		}
	})
}

func BenchmarkCheck(b *testing.B) {
	records := make([]recordbatch.Record, 150)
	for i := range records {
		records[i] = recordbatch.Record{Key: fmt.Append(nil, "order-", i), Value: fmt.Appendf(nil, "%-100d", i*7919)}
	}
	for _, packing := range batchtest.Packings {
		b.Run(packing.Name, func(b *testing.B) {
			raw, checked := packing.Build(recordbatch.NoProducer, records...), new(recordbatch.Checked)
			b.ReportAllocs()
			for b.Loop() {
				if err := decoder.Check(raw, checked); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(records)), "ns/record")
		})
	}
}
