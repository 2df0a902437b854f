package natsload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/load"
)

// readAhead bounds the bytes on their way to a reader, which the server drops if it falls 64 MiB behind.
const readAhead = 16 << 20

// Drain has each of some readers take all of the stream's messages, in order and without acknowledgements.
func (s *Stream) Drain(ctx context.Context, stored int64, readers int) (bench.Result, error) {
	return s.read(ctx, stored, readers, nil)
}

// Sift reads one subject. Its messages are all those passed over.
func (s *Stream) Sift(ctx context.Context, stored int64) (bench.Result, error) {
	info, err := s.stream.Info(ctx, jetstream.WithSubjectFilter(s.subject(0)))
	if err != nil {
		return bench.Result{}, err
	}
	result, err := s.read(ctx, int64(info.State.Subjects[s.subject(0)]), 1, []string{s.subject(0)})
	result.Matches, result.Messages = result.Messages, stored
	return result.Over(result.Elapsed), err
}

func (s *Stream) read(ctx context.Context, each int64, readers int, subjects []string) (bench.Result, error) {
	if each == 0 {
		return bench.Result{}, errors.New("there is nothing to read")
	}
	run := load.Run{Limit: bench.Limit{Messages: each * int64(readers)}, Connections: readers, SideBySide: 1, Polls: true}
	return load.Repeat(ctx, run, s.dial, func(ctx context.Context, c conn, t *load.Tally) error {
		consumer, err := c.OrderedConsumer(ctx, s.name, jetstream.OrderedConsumerConfig{FilterSubjects: subjects})
		if err != nil {
			return err
		}
		consuming, err := consumer.Consume(func(jetstream.Msg) { t.Count(1) }, jetstream.PullMaxBytes(readAhead))
		if err != nil {
			return err
		}
		defer consuming.Stop()
		<-ctx.Done()
		return nil
	})
}

// Lookup gets the last message of a random subject, which is the nearest to a search by key.
func (s *Stream) Lookup(ctx context.Context, config bench.SendConfig) (bench.Result, error) {
	info, err := s.stream.Info(ctx, jetstream.WithSubjectFilter(s.name+".>"))
	if err != nil {
		return bench.Result{}, err
	}
	subjects := slices.Collect(maps.Keys(info.State.Subjects))
	return load.Repeat(ctx, load.Sending(config), s.dial, func(ctx context.Context, c conn, t *load.Tally) error {
		return t.Time(1, func() error {
			subject := subjects[rand.IntN(len(subjects))]
			reply, err := c.Conn().RequestWithContext(ctx, "$JS.API.DIRECT.GET."+s.name+"."+subject, nil)
			if err == nil && reply.Header.Get(jetstream.SubjectHeader) != subject {
				err = fmt.Errorf("the search for %s found %v", subject, reply.Header)
			}
			return err
		})
	})
}
