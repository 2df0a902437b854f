//go:build linux

package main

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/load/kafkaload"
	"github.com/apogeemq/apogee/test/rig"
)

// kafkaRowIDs are what --rows calls them.
const kafkaRowIDs = "kafka-batched,kafka-compressed,kafka-unbatched,kafka-single,kafka-fetch"

// kafkaRow is a row of Kafka's table.
type kafkaRow struct {
	id, title string
	load      kafkaload.ProduceConfig
	fetches   bool // The load only fills the topic.
	targets   []target
}

var (
	produceTargets = []target{ratioTarget{fsyncID, atLeast(2)}, ratioTarget{noFsyncID, atLeast(1)}}
	fetchTargets   = []target{ratioTarget{noFsyncID, atLeast(1)}}
)

var kafkaRows = []kafkaRow{
	{id: "kafka-batched", title: "Batched, 100 B: 4 producers × 5 in flight, 16 batches of 16 KiB a request", load: batched(100, kgo.NoCompression()), targets: produceTargets},
	{id: "kafka-batched", title: "Batched, 1 KiB", load: batched(kibibyte, kgo.NoCompression()), targets: produceTargets},
	{id: "kafka-compressed", title: "Batched with lz4, 100 B", load: batched(100, kgo.Lz4Compression())},
	{id: "kafka-compressed", title: "Batched with zstd, 1 KiB", load: batched(kibibyte, kgo.ZstdCompression())},
	{id: "kafka-unbatched", title: "One record a request, 100 B: 64 producers × 5 in flight", load: unbatched(100, 64, javaInFlight), targets: produceTargets},
	{id: "kafka-unbatched", title: "One record a request, 1 KiB", load: unbatched(kibibyte, 64, javaInFlight), targets: produceTargets},
	{id: "kafka-single", title: "A lone producer that awaits each record, 100 B", load: unbatched(100, 1, 1), targets: produceTargets},
	{id: "kafka-single", title: "A lone producer that awaits each record, 1 KiB", load: unbatched(kibibyte, 1, 1), targets: produceTargets},
	{id: "kafka-fetch", title: "Fetch what came batched, 100 B: 4 consumers", load: batched(100, kgo.NoCompression()), fetches: true, targets: fetchTargets},
	{id: "kafka-fetch", title: "Fetch what came batched, 1 KiB", load: batched(kibibyte, kgo.NoCompression()), fetches: true, targets: fetchTargets},
	{id: "kafka-fetch", title: "Fetch what came one by one, 100 B", load: scattered(100), fetches: true, targets: fetchTargets},
	{id: "kafka-fetch", title: "Fetch what came one by one, 1 KiB", load: scattered(kibibyte), fetches: true, targets: fetchTargets},
}

// The defaults of Java's producer.
const (
	javaInFlight   = 5
	javaBatchBytes = 16 << 10
)

// batched is what Java producers send while they have a backlog.
func batched(bodySize int, codec kgo.CompressionCodec) kafkaload.ProduceConfig {
	const recordOverhead = 10
	send := bench.SendConfig{Connections: 4, InFlight: javaInFlight, BodySize: bodySize, BatchSize: javaBatchBytes / (bodySize + recordOverhead)}
	return kafkaload.ProduceConfig{SendConfig: send, Spread: rig.DefaultQueues, Codec: codec}
}

func unbatched(bodySize, producers, inFlight int) kafkaload.ProduceConfig {
	return kafkaload.ProduceConfig{SendConfig: bench.SendConfig{Connections: producers, InFlight: inFlight, BodySize: bodySize, BatchSize: 1}}
}

// scattered stores the same as unbatched, with fewer requests.
func scattered(bodySize int) kafkaload.ProduceConfig {
	config := unbatched(bodySize, 4, javaInFlight)
	config.Spread = rig.DefaultQueues
	return config
}

// kafkaFigures are the outcome of one run.
type kafkaFigures struct {
	bench.Result
	cpuEach float64 // Seconds of the broker's, for each record.
	memory  rig.Memory
}

func (row kafkaRow) run(ctx context.Context, in *rig.Instance, topic *kafkaload.Topic, d time.Duration) (kafkaFigures, error) {
	load := row.load
	if !row.fetches {
		load.Limit = bench.Limit{Duration: d}
		return meter(ctx, in, func() (bench.Result, error) { return topic.Produce(ctx, load) })
	}
	const batchesPerSecond, bytesPerSecond = 50_000, 128 << 20
	backlog := min(batchesPerSecond*load.BatchSize, bytesPerSecond/load.BodySize)
	load.Limit = bench.Limit{Messages: 1 + int64(d.Seconds()*float64(backlog))}
	if _, err := topic.Produce(ctx, load); err != nil {
		return kafkaFigures{}, err
	}
	return meter(ctx, in, func() (bench.Result, error) { return topic.Fetch(ctx, load.Connections, d) })
}

// meter runs a load on a settled broker.
func meter(ctx context.Context, in *rig.Instance, load func() (bench.Result, error)) (figures kafkaFigures, err error) {
	if err := in.Settle(ctx); err != nil {
		return figures, err
	}
	before, err := in.CPUTime()
	if err != nil {
		return figures, err
	}
	if figures.Result, err = load(); err != nil {
		return figures, err
	}
	after, cpuErr := in.CPUTime()
	figures.cpuEach = (after - before).Seconds() / float64(figures.Messages)
	figures.memory, err = in.Memory()
	return figures, errors.Join(cpuErr, err)
}
