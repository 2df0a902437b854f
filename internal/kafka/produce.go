package kafka

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/recordbatch"
	"github.com/apogeemq/apogee/internal/transport"
)

const (
	// maxProduced bounds the topics and the partitions of one request.
	maxProduced = 1 << 14
	// keptProduced is the number beyond which scratch memory is let go.
	keptProduced = 256

	// The first versions that have record batches, and zstd.
	produceBatches, produceZstd = 3, 7

	// Kafka slows a producer that is over its rate, and its clients expect that.
	throttleStep, longestThrottle = 100 * time.Millisecond, 2 * time.Second
)

// produceAPI advertises the versions before record batches, as librdkafka compresses only if it finds them.
var produceAPI = api{oldest: 0, newest: 11, flexibleFrom: 9, maxSize: transport.MaxRequest, handle: (*session).produce}

var errNoZstd = coded{unsupportedCompressionType, errors.New("zstd needs a client that speaks Kafka 2.1")}

// ofBatches comes before ofTopics.
var ofBatches = kinds{
	{recordbatch.ErrCorrupt, corruptMessage},
	{recordbatch.ErrInvalid, invalidRecord},
	{recordbatch.ErrTooLarge, messageTooLarge},
	{recordbatch.ErrTransactional, invalidTxnState},
	{broker.ErrOutOfSequence, outOfOrderSequenceNumber},
	{broker.ErrOldEpoch, invalidProducerEpoch},
	{broker.ErrIllegalMessage, invalidRecord},
	{auth.ErrThrottled, requestTimedOut},
	{broker.ErrResizing, notEnoughReplicas}, // Every client sends again, and knows that nothing was stored.
}

// producing is reused from request to request, so that one allocates nothing.
type producing struct {
	acks          int16
	transactional bool
	// The response has the request's topics and partitions from the start, and batches what goes with each.
	response   kmsg.ProduceResponse
	partitions []kmsg.ProduceResponseTopicPartition
	batches    [][]byte

	batch     broker.Produce
	throttled time.Duration
}

// decode leaves the batches where they are.
func (p *producing) decode(h *header, body []byte) error {
	r := reader{rest: body, flexible: h.flexible}
	p.transactional = h.version >= produceBatches && r.text() != nil
	p.acks = r.int16()
	r.int32() // The timeout: a commit ends by itself, when its leader loses the majority.
	for topics := r.length(); topics > 0 && !r.failed; topics-- {
		name, count := r.text(), r.length()
		if len(p.response.Topics) == maxProduced || len(p.batches)+count > maxProduced {
			return malformed("a Produce request has over %d topics or partitions", maxProduced)
		}
		topic, first := kmsg.ProduceResponseTopic{Topic: p.batch.Topic}, len(p.partitions)
		if topic.Topic != string(name) {
			topic.Topic = string(name)
		}
		for ; count > 0 && !r.failed; count-- {
			partition := kmsg.NewProduceResponseTopicPartition()
			partition.Partition = r.int32()
			p.partitions, p.batches = append(p.partitions, partition), append(p.batches, r.bytes())
			r.skipTags()
		}
		topic.Partitions = p.partitions[first:]
		p.response.Topics = append(p.response.Topics, topic)
		r.skipTags()
	}
	if r.skipTags(); r.failed {
		return malformed("version %d of Produce is cut short", h.version)
	}
	return nil
}

func (p *producing) reset() {
	clear(p.batches)         // They point into the read buffer.
	clear(p.response.Topics) // Their names may be huge.
	p.response.Topics, p.partitions, p.batches = p.response.Topics[:0], p.partitions[:0], p.batches[:0]
	if p.batch.Batch, p.throttled = nil, 0; cap(p.batches)+cap(p.response.Topics) > keptProduced {
		*p = producing{}
	}
}

func (s *session) produce(body []byte) error {
	p := &s.producing
	defer p.reset()
	if err := p.decode(&s.request, body); err != nil {
		return err
	}
	var failure error
	batches := p.batches
	for _, topic := range p.response.Topics {
		for i := range topic.Partitions {
			result := &topic.Partitions[i]
			offset, err := s.storeBatch(topic.Topic, result.Partition, batches[i])
			s.gaps.Note(topic.Topic, result.Partition, batches[i], err)
			if result.BaseOffset = offset; err != nil {
				result.BaseOffset, failure = -1, err
				result.ErrorCode, result.ErrorMessage = s.explain(err, ofBatches, ofTopics)
			}
		}
		batches = batches[len(topic.Partitions):]
	}
	if p.acks != 0 {
		s.reply(&p.response)
		return nil
	}
	if failure != nil {
		s.complain("closing a connection, since a producer with acks=0 can be told in no other way", failure)
	}
	return failure
}

func (s *session) storeBatch(topic string, partition int32, batch []byte) (offset int64, err error) {
	p := &s.producing
	switch version := s.request.version; {
	case version < produceBatches:
		return 0, coded{unsupportedVersion, errors.New("the message formats from before Kafka 0.11 are not supported")}
	case p.acks < -1 || p.acks > 1:
		return 0, coded{invalidRequiredAcks, fmt.Errorf("acks is 0, 1 or all, and not %d", p.acks)}
	case p.transactional:
		return 0, coded{invalidTxnState, errNoTransactions}
	case version < produceZstd && recordbatch.IsZstd(batch):
		return 0, errNoZstd
	}
	if err := s.allowSlowly(auth.Sending(topic, recordbatch.Count(batch), len(batch))); err != nil {
		return 0, err
	}
	b := &p.batch
	b.Caller, b.Host, b.Client, b.Topic, b.Queue, b.Batch = s.caller(), s.conn.Remote, s.clientID, topic, partition, batch
	b.Gaps = &s.gaps
	offset, commit, err := s.broker.Produce(b)
	s.await(commit)
	return offset, err
}

// allowSlowly leaves the connection unread while its account is over its rate.
func (s *session) allowSlowly(need auth.Need) error {
	for p := &s.producing; ; p.throttled += throttleStep {
		if err := s.allowByPartition(need); err == nil || !errors.Is(err, auth.ErrThrottled) || p.throttled >= longestThrottle {
			return err
		}
		s.conn.Flush()
		time.Sleep(throttleStep)
	}
}

// initProducer draws an id from 2^63, which needs no leader. Java asks whichever broker
// it is connected to, and would never go on to another.
func (s *session) initProducer(request *kmsg.InitProducerIDRequest) {
	response := kmsg.NewPtrInitProducerIDResponse()
	if request.TransactionalID == nil {
		response.ProducerID = rand.Int64()
	} else {
		response.ErrorCode, response.ProducerEpoch = s.code(coded{transactionalIDAuthorizationFailed, errNoTransactions}), -1
	}
	s.reply(response)
}
