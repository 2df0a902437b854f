// Package natsload loads NATS JetStream through its Go client. A stream stands for a
// topic, and each of its subjects for a queue.
package natsload

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/test/load"
)

// patience is how long the server may take over an answer.
const patience = 20 * time.Second

// Target says where the load goes.
type Target struct {
	Address            string
	Subjects, Replicas int
	// Unsynced spares the stream its syncs, to fill a backlog of which only the reading is timed.
	Unsynced bool
}

// Stream is a fresh stream under load.
type Stream struct {
	target Target
	name   string
	admin  conn
	stream jetstream.Stream
}

type conn struct{ jetstream.JetStream }

func (c conn) Close() error {
	c.Conn().Close()
	return nil
}

// Open makes the stream. A new cluster refuses until it has a leader.
func Open(ctx context.Context, target Target) (s *Stream, err error) {
	s = &Stream{target: target, name: "load-" + load.Key()}
	if s.admin, err = s.dial(ctx); err != nil {
		return nil, err
	}
	config := jetstream.StreamConfig{Name: s.name, Subjects: []string{s.name + ".>"}, Replicas: target.Replicas, AllowDirect: true}
	if target.Unsynced {
		config.PersistMode = jetstream.AsyncPersistMode
	}
	for deadline := time.Now().Add(patience); ; {
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		s.stream, err = s.admin.CreateStream(attempt, config)
		cancel()
		if err == nil {
			return s, nil
		}
		if time.Now().After(deadline) || nap.For(ctx, 100*time.Millisecond) != nil {
			return nil, errors.Join(err, s.admin.Close())
		}
	}
}

// Close deletes the stream.
func (s *Stream) Close(ctx context.Context) error {
	defer s.admin.Close()
	return s.admin.DeleteStream(ctx, s.name)
}

func (s *Stream) dial(context.Context) (conn, error) {
	socket, err := nats.Connect("nats://"+s.target.Address, nats.NoReconnect(), nats.Timeout(patience))
	if err != nil {
		return conn{}, err
	}
	js, err := jetstream.New(socket, jetstream.WithDefaultTimeout(patience))
	return conn{js}, err
}

// allow turns a feature on. Streams are without, since each may slow the others.
func (s *Stream) allow(ctx context.Context, change func(*jetstream.StreamConfig)) error {
	config := s.stream.CachedInfo().Config
	change(&config)
	_, err := s.admin.UpdateStream(ctx, config)
	return err
}

func (s *Stream) subject(queue int) string { return s.name + ".q." + strconv.Itoa(queue) }

// stored counts the messages of the queues.
func (s *Stream) stored(ctx context.Context) (count int64, err error) {
	info, err := s.stream.Info(ctx, jetstream.WithSubjectFilter(s.name+".q.*"))
	if err != nil {
		return 0, err
	}
	for _, messages := range info.State.Subjects {
		count += int64(messages)
	}
	return count, nil
}
