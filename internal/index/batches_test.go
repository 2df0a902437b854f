package index_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/recordbatch"
	"github.com/apogeemq/apogee/internal/sim/disk"
)

// mixedQueue is a queue of messages and batches. Row i lies at file offset i.
type mixedQueue struct {
	rows       []uint32 // By queue offset.
	timestamps []int64
}

func (q *mixedQueue) add(t *rapid.T, b *index.Builder, number int32, row uint32, timestamps []int64) {
	offset := int64(firstOffset + len(q.rows))
	q.rows, q.timestamps = append(q.rows, slices.Repeat([]uint32{row}, len(timestamps))...), append(q.timestamps, timestamps...)
	if len(timestamps) == 1 && row%2 == 0 {
		b.Add(1, message.Append(nil, &message.Message{BornTime: timestamps[0]}, &message.Stamp{Queue: number, QueueOffset: offset}), row, row)
		return
	}
	records := make([]recordbatch.Record, len(timestamps))
	for i := range records {
		records[i].Timestamp = timestamps[i]
	}
	var checked recordbatch.Checked
	var stored recordbatch.Stored
	if err := recordbatch.NewDecoder().Check(recordbatch.Build(recordbatch.NoProducer, records...), &checked); err != nil {
		t.Fatal(err)
	}
	if err := stored.Parse(checked.AppendStored(nil, &recordbatch.Stamp{Queue: number, QueueOffset: offset})); err != nil {
		t.Fatal(err)
	}
	b.AddBatch(1, &stored, row, row)
}

func (q *mixedQueue) compare(t *rapid.T, ix index.Index, id index.Queue) {
	var row [1]index.Row
	for i, want := range q.rows {
		if n, err := ix.Rows(id, int64(firstOffset+i), row[:]); n != 1 || row[0].Offset != want || err != nil {
			t.Fatalf("offset %d is in row %d, not %d: %v", i, want, row[0].Offset, err)
		}
		first := slices.IndexFunc(q.timestamps, func(own int64) bool { return own >= q.timestamps[i] })
		near, err := ix.Approach(id, q.timestamps[i])
		if near -= firstOffset; err != nil || near > int64(first) || q.rows[first]-q.rows[near] > 64 {
			t.Fatalf("the search for offset %d starts at %d: %v", first, near, err)
		}
	}
	if run, err := ix.Run(id); err != nil || run.End != int64(firstOffset+len(q.rows)) || run.Newest != slices.Max(q.timestamps) {
		t.Fatalf("the run is %+v: %v", run, err)
	}
}

func TestOffsetsAndTimestampsAreFoundAmongBatchesAndMessages(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rng, oneIn := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), rapid.IntRange(1, 200).Draw(t, "rows for one long batch")
		builder, queues := index.NewBuilder(), make([]mixedQueue, 2)
		for number := range queues {
			for row := range 1 + rng.Uint32N(200) {
				timestamps := make([]int64, 1)
				if rng.IntN(oneIn) == 0 {
					timestamps = make([]int64, 2+rng.IntN(3))
				}
				for i := range timestamps {
					timestamps[i] = 1 + int64(row) + rng.Int64N(20)
				}
				queues[number].add(t, builder, int32(number), row, timestamps)
			}
		}
		d := disk.New()
		if err := builder.Write(d, path, identity); err != nil {
			t.Fatal(err)
		}
		file, err := index.Open(d, path, identity)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		for number, q := range queues {
			q.compare(t, builder, index.QueueOf(1, int32(number)))
			q.compare(t, file, index.QueueOf(1, int32(number)))
		}
	})
}
