//go:build linux

// History measures what the history of deliveries costs, and how long a trace takes.
//
//	go -C test run ./cmd/history cost
//	go -C test run ./cmd/history lookup --messages 50000000
package main

import (
	"context"
	"errors"
	"os"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/harness"
)

type commands struct {
	Cost   costCommand   `cmd:"" help:"Compare the broker's CPU time for a message with and without the history."`
	Lookup lookupCommand `cmd:"" help:"Fill a broker, consume it all, and time traces by key."`
}

func main() { harness.Main(new(commands)) }

const topicName = "orders"

// subject is a new broker with one topic.
type subject struct {
	*harness.Apogee
	topic *bench.Topic
}

func start(ctx context.Context, queues int, flags ...string) (*subject, error) {
	dir, err := os.MkdirTemp("", "apogee-history")
	if err != nil {
		return nil, err
	}
	s := new(subject)
	if s.Apogee, err = harness.StartApogee(ctx, harness.ApogeeConfig{DataDir: dir, Flags: flags}); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	if s.topic, err = bench.Open(ctx, bench.Target{NameServer: s.NameServer, Topic: topicName, Queues: queues}); err != nil {
		return nil, errors.Join(err, s.stop())
	}
	return s, nil
}

func (s *subject) stop() error {
	s.Kill()
	return os.RemoveAll(s.Config.DataDir)
}
