package kafkaload

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/bench"
)

// ProduceConfig describes producers, one to a connection. BatchSize is the records in a batch.
type ProduceConfig struct {
	bench.SendConfig
	// Spread is how many partitions get a batch in each request; 1 if 0. A Java
	// producer that has a backlog sends one to every partition.
	Spread int
	Codec  kgo.CompressionCodec // None if zero.
	// OneWay asks for acks=0, which rules out idempotence. The result counts what reaches the topic.
	OneWay bool
}

// Produce sends to the partitions in turn, and checks that the topic has grown by what was acknowledged.
func (t *Topic) Produce(ctx context.Context, config ProduceConfig) (bench.Result, error) {
	before, err := t.stored(ctx)
	if err != nil {
		return bench.Result{}, err
	}
	connected, disconnect := context.WithCancel(ctx)
	defer disconnect()
	template, err := newBatch(config.BatchSize, config.BodySize, config.Codec)
	if err != nil {
		return bench.Result{}, err
	}
	var workers []func(*run) error
	for i := range config.Connections {
		p, err := t.newProducer(connected, config, template)
		if err != nil {
			return bench.Result{}, err
		}
		p.next = i * t.partitions / config.Connections
		work := p.produce
		if config.OneWay {
			work = p.produceOneWay
		}
		workers = append(workers, work)
	}
	result, err := measure(config.Limit, workers, disconnect)
	if err != nil {
		return result, fmt.Errorf("produce: %w", err)
	}
	if config.OneWay {
		return bench.AwaitArrivals(ctx, result, 0, func(ctx context.Context) (int64, error) {
			now, err := t.stored(ctx)
			return now - before, err
		})
	}
	result.BodyRate = result.Rate * float64(config.BodySize)
	after, err := t.stored(ctx)
	if err == nil && after-before != result.Messages {
		err = fmt.Errorf("%d records were acknowledged, and the topic has grown by %d", result.Messages, after-before)
	}
	return result, err
}

type producer struct {
	*conn
	id        int64
	batchSize int
	request   *kmsg.ProduceRequest
	reply     kmsg.ProduceResponse
	sequences []int32     // By partition.
	next      int         // The partition whose turn it is.
	sentAt    []time.Time // A ring, as long as the requests in flight may be many.
}

func (t *Topic) newProducer(ctx context.Context, config ProduceConfig, template batch) (*producer, error) {
	granted, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(ctx, t.client)
	if err == nil {
		err = kerr.ErrorForCode(granted.ErrorCode)
	}
	if err != nil {
		return nil, fmt.Errorf("get a producer id: %w", err)
	}
	c, err := t.dial(ctx)
	if err != nil {
		return nil, err
	}
	partitions := make([]kmsg.ProduceRequestTopicPartition, min(max(config.Spread, 1), t.partitions))
	for i := range partitions {
		partitions[i].Records = slices.Clone(template)
	}
	return &producer{
		conn: c, id: granted.ProducerID, batchSize: config.BatchSize,
		request: &kmsg.ProduceRequest{
			Version: produceVersion, Acks: -1, TimeoutMillis: 30_000,
			Topics: []kmsg.ProduceRequestTopic{{Topic: t.name, Partitions: partitions}},
		},
		reply:     kmsg.ProduceResponse{Version: produceVersion},
		sequences: make([]int32, t.partitions), sentAt: make([]time.Time, config.InFlight),
	}, nil
}

func (p *producer) produce(r *run) error {
	records := p.batchSize * len(p.request.Topics[0].Partitions)
	for {
		for now := time.Now(); p.inFlight() < len(p.sentAt) && r.take(records, now); {
			if err := p.send(now); err != nil {
				return err
			}
		}
		if err := p.flush(); err != nil || p.inFlight() == 0 {
			return err
		}
		for more := true; more; more = p.replies.Buffered() > 0 {
			sentAt, err := p.awaitReply()
			if err != nil {
				return err
			}
			r.note(records, time.Since(sentAt))
		}
	}
}

func (p *producer) produceOneWay(r *run) error {
	p.id, p.request.Acks = -1, 0
	records := p.batchSize * len(p.request.Topics[0].Partitions)
	for now := time.Now(); r.take(records, now); now = time.Now() {
		if err := p.send(now); err != nil {
			return err
		}
		r.note(records, time.Since(now))
	}
	return p.flush()
}

func (p *producer) send(now time.Time) error {
	partitions := p.request.Topics[0].Partitions
	for i := range partitions {
		partitions[i].Partition = int32(p.next)
		batch(partitions[i].Records).stamp(p.id, p.sequences[p.next], now)
		p.sequences[p.next] = (p.sequences[p.next] + int32(p.batchSize)) & math.MaxInt32
		p.next = (p.next + 1) % len(p.sequences)
	}
	p.sentAt[int(p.sent)%len(p.sentAt)] = now
	return p.queue(p.request)
}

func (p *producer) awaitReply() (sentAt time.Time, err error) {
	sentAt = p.sentAt[int(p.answered)%len(p.sentAt)]
	if err := p.receive(&p.reply); err != nil {
		return sentAt, err
	}
	for _, topic := range p.reply.Topics {
		for _, partition := range topic.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return sentAt, fmt.Errorf("partition %d: %w", partition.Partition, err)
			}
		}
	}
	return sentAt, nil
}
