package server_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/apogeemq/apogee/internal/broker"
	grouping "github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/recordbatch"
)

// These are the broker's own work for one record, with syncs and without a front end.

type batchShape struct {
	count, size int
	keyed       bool
}

func eachShape(b *testing.B, measure func(*testing.B, batchShape)) {
	for _, s := range []batchShape{{150, 100, false}, {150, 100, true}, {15, 1 << 10, false}, {1, 100, false}} {
		b.Run(fmt.Sprintf("%dx%dB,keyed=%t", s.count, s.size, s.keyed), func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(s.size))
			measure(b, s)
		})
	}
}

// fill stores b.N records in queue 0. Each batch has a producer's next sequence.
func (s batchShape) fill(b *testing.B, served *broker.Broker) {
	var builder recordbatch.Builder
	p := broker.Produce{Topic: topic, Batch: builder.Begin(nil, 0)}
	for i := range s.count {
		r := recordbatch.Record{Timestamp: 1, Value: make([]byte, s.size)}
		if s.keyed {
			r.Key = fmt.Append(nil, "order-", i)
		}
		p.Batch = builder.Add(p.Batch, &r)
	}
	var commit *broker.Commit
	var err error
	for done := 0; done < b.N && err == nil; done += s.count {
		sealing := builder
		sealing.End(p.Batch, recordbatch.Uncompressed, recordbatch.Producer{ID: 1, Sequence: int32(done)})
		_, commit, err = served.Produce(&p)
	}
	if err := errors.Join(err, commit.Wait()); err != nil {
		b.Fatal(err)
	}
}

func BenchmarkProduceRecord(b *testing.B) {
	eachShape(b, func(b *testing.B, s batchShape) {
		served := emptyBroker(b)
		b.ResetTimer()
		s.fill(b, served)
	})
}

func fetchAll(b *testing.B, served *broker.Broker, queue int32) {
	var data []byte
	var err error
	for f := (broker.Fetch{Topic: topic, Queue: queue, MaxBytes: 1 << 20, Max: 1}); f.Offset < f.Max; f.Offset = f.Next {
		if data, err = served.Fetch(&f, data[:0]); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkFetchRecord(b *testing.B) {
	eachShape(b, func(b *testing.B, s batchShape) {
		served := emptyBroker(b)
		s.fill(b, served)
		b.ResetTimer()
		fetchAll(b, served, 0)
	})
}

func BenchmarkFetchMessage(b *testing.B) {
	served := filledBroker(b)
	b.ReportAllocs()
	b.ResetTimer()
	for queue := range int32(4) {
		fetchAll(b, served, queue)
	}
}

func BenchmarkPullRecord(b *testing.B) {
	eachShape(b, func(b *testing.B, s batchShape) {
		served := emptyBroker(b)
		s.fill(b, served)
		b.ResetTimer()
		p, out := broker.Pull{Pull: grouping.Pull{Group: group}}, broker.Messages{MaxCount: 32, MaxBytes: 256 << 10}
		for p.Topic = topic; p.Offset < int64(b.N); out.Data, out.Count = out.Data[:0], 0 {
			pulled, err := served.Pull(&p, &out)
			if p.Offset = pulled.Next; err != nil || out.Count == 0 {
				b.Fatal(pulled, err)
			}
		}
	})
}
