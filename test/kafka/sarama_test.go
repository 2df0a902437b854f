package kafka

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xdg-go/scram"
)

func TestSarama(t *testing.T) { playAll(t, saramaGo{}, eager) }

type saramaGo struct{}

func (s *stage) saramaConfig() *sarama.Config {
	config := sarama.NewConfig()
	if s.login != nil {
		config.Net.TLS.Enable, config.Net.TLS.Config = true, s.login.tls()
		sasl := &config.Net.SASL
		sasl.Enable, sasl.Mechanism, sasl.User, sasl.Password = true, sarama.SASLMechanism(s.login.mechanism), accessKey, s.login.password
		hash := map[string]scram.HashGeneratorFcn{scram256: scram.SHA256, scram512: scram.SHA512}[s.login.mechanism]
		sasl.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &scramClient{hash: hash} }
	}
	return config
}

// scramClient is what sarama leaves to its users.
type scramClient struct {
	*scram.ClientConversation
	hash scram.HashGeneratorFcn
}

func (c *scramClient) Begin(user, password, authorizationID string) error {
	client, err := c.hash.NewClient(user, password, authorizationID)
	if err == nil {
		c.ClientConversation = client.NewConversation()
	}
	return err
}

func fromSarama(got *sarama.ConsumerMessage) record {
	r := record{Partition: got.Partition, Offset: got.Offset, Time: got.Timestamp.UnixMilli(), Key: got.Key, Value: got.Value}
	for _, h := range got.Headers {
		r.Headers = append(r.Headers, header{string(h.Key), h.Value})
	}
	return r
}

func (saramaGo) produce(s *stage, codec string, records []record) error {
	config := s.saramaConfig()
	config.Producer.Return.Successes = true // A SyncProducer demands it.
	if codec != "" {
		require.NoError(s, config.Producer.Compression.UnmarshalText([]byte(codec)))
	}
	producer, err := sarama.NewSyncProducer(s.addrs, config)
	if err != nil {
		return err
	}
	defer producer.Close()
	var messages []*sarama.ProducerMessage
	for _, r := range records {
		m := &sarama.ProducerMessage{Topic: s.name, Key: sarama.ByteEncoder(r.Key), Value: sarama.ByteEncoder(r.Value)}
		if r.Time != 0 {
			m.Timestamp = time.UnixMilli(r.Time)
		}
		for _, h := range r.Headers {
			m.Headers = append(m.Headers, sarama.RecordHeader{Key: []byte(h.Name), Value: h.Value})
		}
		messages = append(messages, m)
	}
	return producer.SendMessages(messages)
}

func (saramaGo) read(s *stage, from int64, count int) (records []record) {
	client, err := sarama.NewClient(s.addrs, s.saramaConfig())
	require.NoError(s, err)
	defer client.Close()
	offset, err := client.GetOffset(s.name, 0, from)
	require.NoError(s, err)
	consumer, err := sarama.NewConsumerFromClient(client)
	require.NoError(s, err)
	partition, err := consumer.ConsumePartition(s.name, 0, offset)
	require.NoError(s, err)
	defer partition.Close()
	for len(records) < count {
		select {
		case got := <-partition.Messages():
			records = append(records, fromSarama(got))
		case <-s.ctx.Done():
			s.Fatalf("only %d of %d records have come", len(records), count)
		}
	}
	return records
}

func (saramaGo) join(s *stage, m *member) func() {
	config := s.saramaConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	if m.instance != "" {
		config.Consumer.Group.InstanceId, config.Consumer.Group.Session.Timeout = m.instance, staticSessionMillis*time.Millisecond
	}
	group, err := sarama.NewConsumerGroup(s.addrs, s.name, config)
	require.NoError(s, err)
	ctx, stop := context.WithCancel(s.ctx)
	var consuming sync.WaitGroup
	consuming.Go(func() {
		var err error
		for err == nil && ctx.Err() == nil {
			err = group.Consume(ctx, []string{s.name}, saramaHandler{m, s.name})
		}
		if ctx.Err() == nil {
			assert.NoError(s, err)
		}
	})
	return func() {
		stop()
		consuming.Wait()
		assert.NoError(s, group.Close())
	}
}

type saramaHandler struct {
	*member
	topic string
}

func (h saramaHandler) Setup(session sarama.ConsumerGroupSession) error {
	h.gain(session.Claims()[h.topic])
	return nil
}

func (h saramaHandler) Cleanup(session sarama.ConsumerGroupSession) error {
	h.lose(session.Claims()[h.topic])
	return nil
}

func (h saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for got := range claim.Messages() {
		h.receive(fromSarama(got))
		session.MarkMessage(got, "")
	}
	return nil
}
