package kafka

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	saslplain "github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

func TestFranzGo(t *testing.T) { playAll(t, franzGo{}, eager, cooperative) }

type franzGo struct{}

func (s *stage) franzClient(options ...kgo.Opt) *kgo.Client {
	options = append(options, kgo.SeedBrokers(s.addrs...))
	if s.login != nil {
		user := scram.Auth{User: accessKey, Pass: s.login.password}
		options = append(options, kgo.DialTLSConfig(s.login.tls()), kgo.SASL(map[string]sasl.Mechanism{
			plain:    saslplain.Auth{User: user.User, Pass: user.Pass}.AsMechanism(),
			scram256: user.AsSha256Mechanism(),
			scram512: user.AsSha512Mechanism(),
		}[s.login.mechanism]))
	}
	client, err := kgo.NewClient(options...)
	require.NoError(s, err)
	return client
}

func (s *stage) franzRecords(records []record) (made []*kgo.Record) {
	for _, r := range records {
		next := &kgo.Record{Topic: s.name, Key: r.Key, Value: r.Value}
		if r.Time != 0 {
			next.Timestamp = time.UnixMilli(r.Time)
		}
		for _, h := range r.Headers {
			next.Headers = append(next.Headers, kgo.RecordHeader{Key: h.Name, Value: h.Value})
		}
		made = append(made, next)
	}
	return made
}

func fromFranz(fetches kgo.Fetches) (records []record) {
	for _, got := range fetches.Records() {
		r := record{Partition: got.Partition, Offset: got.Offset, Time: got.Timestamp.UnixMilli(), Key: got.Key, Value: got.Value}
		for _, h := range got.Headers {
			r.Headers = append(r.Headers, header{h.Key, h.Value})
		}
		records = append(records, r)
	}
	return records
}

func (franzGo) produce(s *stage, codec string, records []record) error {
	options := []kgo.Opt{kgo.AllowAutoTopicCreation()} // The other libraries do by default.
	if codec != "" {
		options = append(options, kgo.ProducerBatchCompression(map[string]kgo.CompressionCodec{
			"gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
		}[codec]))
	}
	client := s.franzClient(options...)
	defer client.Close()
	// A send would try a refused login for ever.
	if err := client.Ping(s.ctx); err != nil {
		return err
	}
	return client.ProduceSync(s.ctx, s.franzRecords(records)...).FirstErr()
}

func (franzGo) read(s *stage, from int64, count int) (records []record) {
	client := s.franzClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{s.name: {0: kgo.NewOffset().AfterMilli(from)}}))
	defer client.Close()
	for len(records) < count {
		fetches := client.PollFetches(s.ctx)
		require.NoError(s, fetches.Err())
		records = append(records, fromFranz(fetches)...)
	}
	return records
}

func (franzGo) join(s *stage, m *member) func() {
	tell := func(note func([]int32)) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) { note(partitions[s.name]) }
	}
	options := []kgo.Opt{
		kgo.ConsumerGroup(s.name), kgo.ConsumeTopics(s.name),
		kgo.OnPartitionsAssigned(tell(m.gain)), kgo.OnPartitionsRevoked(tell(m.lose)), kgo.OnPartitionsLost(tell(m.lose)),
	}
	if m.way == eager {
		options = append(options, kgo.Balancers(kgo.RangeBalancer()))
	}
	if m.instance != "" {
		options = append(options, kgo.InstanceID(m.instance), kgo.SessionTimeout(staticSessionMillis*time.Millisecond))
	}
	client := s.franzClient(options...)
	ctx, stop := context.WithCancel(s.ctx)
	var polling sync.WaitGroup
	polling.Go(func() {
		for fetches := client.PollFetches(ctx); ctx.Err() == nil; fetches = client.PollFetches(ctx) {
			m.receive(fromFranz(fetches)...)
			assert.NoError(s, fetches.Err())
			assert.NoError(s, client.CommitUncommittedOffsets(s.ctx))
		}
	})
	return func() {
		stop()
		polling.Wait()
		client.Close()
	}
}
