package remoting

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// A lite-pull consumer never says where it wants to start. Told that its group
// has no offset, it asks for the queue's end at once if it wants "last". That one
// question is answered with the end as it was when the group subscribed, so
// nothing sent in between is skipped.
type startOffer struct {
	offset int64
	made   time.Time
}

const (
	offerLife = 3 * time.Second
	maxOffers = 1 << 16
)

func queueName(args *wire.Args) broker.QueueName {
	return broker.QueueName{Topic: args.Text("topic"), Queue: args.Int32("queueId")}
}

func (s *session) groupOffset(request *wire.Frame) error {
	args := request.Args()
	group, q := args.Text("consumerGroup"), queueName(&args)
	if err := args.Err(); err != nil {
		return err
	}
	found, commit, err := s.broker.Offset(group, q.Topic, q.Queue)
	if errors.Is(err, broker.ErrInvalid) {
		return err
	}
	if err != nil {
		// Java 4.9 takes any error for "no offset", and skips the backlog.
		s.refusal(request.Header, err)
		s.conn.Close()
		return nil
	}

	answer := transport.Answer{Code: wire.QueryNotFound, Remark: "the group has no offset in this queue"}
	switch onlyCommitted := string(request.Field("setZeroIfNotFound")) == "false"; {
	case found.Source == broker.OffsetCommitted, found.Source == broker.OffsetStart && !onlyCommitted:
		answer = number("offset", found.Offset)
	case found.Source == broker.OffsetIfLast && !onlyCommitted:
		if s.lastOffer == nil || len(s.lastOffer) >= maxOffers {
			s.lastOffer = map[broker.QueueName]startOffer{}
		}
		s.lastOffer[q] = startOffer{found.Offset, time.Now()}
	}
	s.answerAfter(commit, request, answer)
	return nil
}

func (s *session) commitOffset(request *wire.Frame) error {
	args := request.Args()
	group, q, offset := args.Text("consumerGroup"), queueName(&args), args.Int64("commitOffset")
	if err := args.Err(); err != nil {
		return err
	}
	commit, err := s.broker.CommitOffset(group, q.Topic, q.Queue, offset)
	return s.acknowledge(request, commit, err)
}

// answerAbout answers a question about a queue with one number.
func (s *session) answerAbout(request *wire.Frame, field string, find func(broker.QueueName, *wire.Args) (int64, error)) error {
	args := request.Args()
	value, err := find(queueName(&args), &args)
	if err = errors.Join(args.Err(), err); err == nil {
		s.conn.Answer(request.Header, number(field, value))
	}
	return err
}

func (s *session) minOffset(request *wire.Frame) error {
	return s.answerAbout(request, "offset", func(q broker.QueueName, _ *wire.Args) (int64, error) {
		return s.broker.MinOffset(q.Topic, q.Queue)
	})
}

func (s *session) maxOffset(request *wire.Frame) error {
	return s.answerAbout(request, "offset", func(q broker.QueueName, _ *wire.Args) (int64, error) {
		end := s.broker.MaxOffset(q.Topic, q.Queue)
		if offer, made := s.lastOffer[q]; made && time.Since(offer.made) < offerLife {
			end = offer.offset
		}
		delete(s.lastOffer, q)
		return end, nil
	})
}

func (s *session) offsetAtTime(request *wire.Frame) error {
	return s.answerAbout(request, "offset", func(q broker.QueueName, args *wire.Args) (int64, error) {
		delete(s.lastOffer, q)
		at := args.Int64("timestamp")
		// ONS has its own name for the field.
		if boundary := string(request.Field("boundaryType")) + string(request.Field("boundary")); !strings.EqualFold(boundary, "upper") {
			return s.broker.OffsetAt(q.Topic, q.Queue, at)
		}
		// The last message at or before the time.
		after, err := s.broker.OffsetAt(q.Topic, q.Queue, min(at, math.MaxInt64-1)+1)
		first, minErr := s.broker.MinOffset(q.Topic, q.Queue)
		return max(after-1, first), errors.Join(err, minErr)
	})
}

func (s *session) earliestTime(request *wire.Frame) error {
	return s.answerAbout(request, "timestamp", func(q broker.QueueName, _ *wire.Args) (int64, error) {
		return s.broker.EarliestTime(q.Topic, q.Queue)
	})
}
