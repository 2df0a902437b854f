package remoting

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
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
	onlyCommitted, came := string(request.Field("setZeroIfNotFound")) == "false", time.Now()
	header := request.Header
	s.inquire(header, group, func(mustAnswer bool) (*result, time.Duration) {
		if wait := s.broker.OffsetWait(s, group, q, came); wait > 0 && !mustAnswer {
			return nil, wait
		}
		return s.findOffset(header, group, q, onlyCommitted), 0
	})
	return nil
}

func (s *session) findOffset(request wire.Header, group string, q broker.QueueName, onlyCommitted bool) *result {
	found, commit, err := s.broker.Offset(group, q.Topic, q.Queue)
	if errors.Is(err, broker.ErrInvalid) {
		return &result{err: err}
	}
	if err != nil {
		// Java 4.9 takes any error for "no offset", and skips the backlog.
		s.refusal(request, err)
		s.conn.HangUp()
		return nil
	}

	answer := transport.Answer{Code: wire.QueryNotFound, Remark: "the group has no offset in this queue"}
	switch {
	case found.Source == bookmark.OffsetCommitted, found.Source == bookmark.OffsetStart && !onlyCommitted:
		answer = number("offset", found.Offset)
	case found.Source == bookmark.OffsetIfLast && !onlyCommitted:
		s.offers.make(q, found.Offset)
	}
	return &result{Answer: answer, commit: commit}
}

func (s *session) commitOffset(request *wire.Frame) error {
	args := request.Args()
	group, q, offset := args.Text("consumerGroup"), queueName(&args), args.Int64("commitOffset")
	if err := args.Err(); err != nil {
		return err
	}
	commit, err := s.broker.CommitOffset(broker.OffsetCommit{Client: s, Group: group, Queue: q, Offset: offset})
	return s.acknowledge(request, commit, err)
}

// answerAbout answers a question about a queue with one number, unless another has the lead.
func (s *session) answerAbout(request *wire.Frame, field string, find func(broker.QueueName, *wire.Args) (int64, error)) error {
	args := request.Args()
	value, err := find(queueName(&args), &args)
	if err = errors.Join(args.Err(), err); err != nil {
		return err
	}
	commit, err := s.broker.Confirm()
	if err == nil {
		s.answerAfter(commit, request, number(field, value))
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
		if offered, made := s.offers.take(q); made {
			return offered, nil
		}
		return s.broker.MaxOffset(q.Topic, q.Queue), nil
	})
}

func (s *session) offsetAtTime(request *wire.Frame) error {
	return s.answerAbout(request, "offset", func(q broker.QueueName, args *wire.Args) (int64, error) {
		s.offers.take(q)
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
