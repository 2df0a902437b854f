package kafkaload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/bench"
)

// The defaults of Java's consumer.
const (
	fetchWaitMillis     = 500
	fetchBytes          = 50 << 20
	fetchPartitionBytes = 1 << 20
)

// Fetch has consumers share the partitions and read all that is in them. They
// start again until atLeast has passed. They check offsets, and open no batch.
func (t *Topic) Fetch(ctx context.Context, consumers int, atLeast time.Duration) (bench.Result, error) {
	ends, err := t.ends(ctx)
	if err != nil {
		return bench.Result{}, err
	}
	connected, disconnect := context.WithCancel(ctx)
	defer disconnect()
	var workers []func(*run) error
	for i := range min(consumers, t.partitions) {
		c, err := t.newConsumer(connected, i, consumers)
		if err != nil {
			return bench.Result{}, err
		}
		workers = append(workers, func(r *run) error { return c.drain(r, ends) })
	}
	return measure(bench.Limit{Duration: max(atLeast, 1)}, workers, disconnect)
}

// Latency sends one record at a time, and measures until a waiting consumer has it.
func (t *Topic) Latency(ctx context.Context, config bench.LatencyConfig) (bench.Result, error) {
	ends, err := t.ends(ctx)
	if err != nil {
		return bench.Result{}, err
	}
	connected, disconnect := context.WithCancel(ctx)
	defer disconnect()
	template, err := newBatch(1, config.BodySize, kgo.NoCompression())
	if err != nil {
		return bench.Result{}, err
	}
	p, err := t.newProducer(connected, ProduceConfig{SendConfig: bench.SendConfig{InFlight: 1, BatchSize: 1}}, template)
	if err != nil {
		return bench.Result{}, err
	}
	c, err := t.newConsumer(connected, 0, 1)
	if err != nil {
		return bench.Result{}, err
	}
	for i := range c.partitions() {
		c.partitions()[i].FetchOffset = ends[i]
	}
	return measure(config.Limit, []func(*run) error{func(r *run) (err error) {
		for err == nil && r.take(1, time.Now()) {
			err = passOne(r, p, c, rand.N(config.Pause+1))
		}
		return err
	}}, disconnect)
}

func passOne(r *run, p *producer, c *consumer, pause time.Duration) error {
	if err := c.ask(); err != nil {
		return err
	}
	time.Sleep(pause)
	began := time.Now()
	if err := errors.Join(p.send(began), p.flush()); err != nil {
		return err
	}
	records, err := c.advance()
	if err == nil && records == 0 { // The fetch's wait was over first.
		records, err = c.fetchSome()
	}
	if err != nil {
		return err
	}
	r.note(records, time.Since(began))
	_, err = p.awaitReply()
	return err
}

type consumer struct {
	*conn
	request *kmsg.FetchRequest
	reply   kmsg.FetchResponse
	stride  int
}

// newConsumer takes every stride-th partition, from first on.
func (t *Topic) newConsumer(ctx context.Context, first, stride int) (*consumer, error) {
	c, err := t.dial(ctx)
	if err != nil {
		return nil, err
	}
	topic := kmsg.FetchRequestTopic{Topic: t.name}
	for number := first; number < t.partitions; number += stride {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.PartitionMaxBytes = int32(number), fetchPartitionBytes
		topic.Partitions = append(topic.Partitions, partition)
	}
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.ReplicaID, request.Topics = fetchVersion, -1, []kmsg.FetchRequestTopic{topic}
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = fetchWaitMillis, 1, fetchBytes
	return &consumer{conn: c, request: request, reply: kmsg.FetchResponse{Version: fetchVersion}, stride: stride}, nil
}

func (c *consumer) partitions() []kmsg.FetchRequestTopicPartition {
	return c.request.Topics[0].Partitions
}

func (c *consumer) drain(r *run, ends []int64) error {
	behind := func(p kmsg.FetchRequestTopicPartition) bool { return p.FetchOffset < ends[p.Partition] }
	for again := true; again; again = r.take(0, time.Now()) {
		for i := range c.partitions() {
			c.partitions()[i].FetchOffset = 0
		}
		for slices.ContainsFunc(c.partitions(), behind) {
			began := time.Now()
			records, err := c.fetchSome()
			if err != nil {
				return err
			}
			r.note(records, time.Since(began))
		}
	}
	return nil
}

// fetchSome is for when records are known to be on their way.
func (c *consumer) fetchSome() (records int, err error) {
	const tries = 60
	for range tries {
		if err := c.ask(); err != nil {
			return 0, err
		}
		if records, err = c.advance(); err != nil || records > 0 {
			return records, err
		}
	}
	return 0, fmt.Errorf("%d fetches in a row have brought nothing", tries)
}

func (c *consumer) ask() error { return errors.Join(c.queue(c.request), c.flush()) }

// advance takes a reply, and moves the offsets past its records.
func (c *consumer) advance() (records int, err error) {
	if err := c.receive(&c.reply); err != nil {
		return 0, err
	}
	for _, topic := range c.reply.Topics {
		for _, got := range topic.Partitions {
			asked := &c.partitions()[int(got.Partition)/c.stride]
			next, err := offsetAfter(got.RecordBatches, asked.FetchOffset)
			if err := errors.Join(err, kerr.ErrorForCode(got.ErrorCode)); err != nil {
				return 0, fmt.Errorf("fetch partition %d from %d: %w", got.Partition, asked.FetchOffset, err)
			}
			records += int(next - asked.FetchOffset)
			asked.FetchOffset = next
		}
	}
	return records, kerr.ErrorForCode(c.reply.ErrorCode)
}
