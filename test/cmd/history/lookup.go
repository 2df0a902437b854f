//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/internal/trace"
)

type lookupCommand struct {
	Messages int64 `default:"50000000" help:"They take about 200 bytes of disk each."`
	Lookups  int   `default:"200" help:"Of keys from all over the log, and as many of keys that are absent."`
}

func (c *lookupCommand) Run(ctx context.Context) (err error) {
	if c.Lookups < 1 {
		return errors.New("--lookups must be above zero")
	}
	s, err := start(ctx, 16)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	began := time.Now()
	backlog, sent, err := s.topic.Fill(ctx, bench.SendConfig{Limit: bench.Limit{Messages: c.Messages}, Connections: 2, InFlight: 32, BodySize: 8, BatchSize: 128})
	if err != nil {
		return err
	}
	if _, err := s.topic.Drain(ctx, backlog); err != nil {
		return err
	}
	present, absent := make([]string, c.Lookups), make([]string, c.Lookups)
	for i := range c.Lookups {
		absent[i] = fmt.Sprint("absent-", i)
		if present[i], err = s.keyAt(ctx, began.Add(sent.Elapsed*time.Duration(i)/time.Duration(c.Lookups))); err != nil {
			return err
		}
	}
	// No index stays open from the load, and the history comes from the disk.
	if err := errors.Join(s.Terminate(ctx), s.Restart(ctx)); err != nil {
		return err
	}
	fmt.Printf("| Trace among %d messages | Median | 99th percentile | Slowest |\n|---|---|---|---|\n", sent.Messages)
	return errors.Join(s.time(ctx, "A key that is there", present, 1), s.time(ctx, "A key that is not", absent, 0))
}

// keyAt returns the key of the first message that was stored at or after a time.
func (s *subject) keyAt(ctx context.Context, at time.Time) (string, error) {
	for m, err := range adminclient.New(s.HTTP).Messages(ctx, topicName, url.Values{"since": {at.Format(time.RFC3339Nano)}, "limit": {"1"}}) {
		if err != nil {
			return "", err
		}
		return m.Keys[0], nil
	}
	return "", fmt.Errorf("no message was stored after %v", at)
}

// time traces keys over HTTP, with no topic, and checks each answer.
func (s *subject) time(ctx context.Context, name string, keys []string, messages int) error {
	brokers, took := []*adminclient.Client{adminclient.New(s.HTTP)}, make([]time.Duration, len(keys))
	for i, key := range keys {
		began := time.Now()
		journey, err := adminclient.Trace(ctx, brokers, key)
		if took[i] = time.Since(began).Round(10 * time.Microsecond); err != nil {
			return err
		}
		if len(journey.Messages) != messages || !journey.Searches[0].Since.IsZero() || messages > 0 && !wasDelivered(&journey.Messages[0]) {
			return fmt.Errorf("the journey of %s is wrong: %+v", key, journey)
		}
	}
	slices.Sort(took)
	fmt.Printf("| %s | %v | %v | %v |\n", name, took[len(took)/2], took[(len(took)-1)*99/100], took[len(took)-1])
	return nil
}

func wasDelivered(m *trace.Message) bool {
	return len(m.Groups) == 1 && slices.ContainsFunc(m.Groups[0].Steps, func(step trace.Step) bool { return step.Kind == trace.StepDelivered })
}
