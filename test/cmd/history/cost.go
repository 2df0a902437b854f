//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/bench"
)

type costCommand struct {
	Messages int64         `default:"300000" help:"In each turn."`
	Duration time.Duration `default:"32s" help:"How long the two brokers take turns at each workload. With many queues the history is saved every 15 s."`
	Queues   []int         `default:"16,10000" help:"Measure with each of these numbers of queues."`
}

const bodySize = 128

// contender is a broker and what it has been given to consume.
type contender struct {
	*subject
	backlogs []bench.Backlog
	drained  int
}

func (c *costCommand) Run(ctx context.Context) error {
	fmt.Println("| Workload | Queues | CPU per message without history | With | Cost |\n|---|---|---|---|---|")
	for _, queues := range c.Queues {
		if err := c.compare(ctx, queues); err != nil {
			return err
		}
	}
	return nil
}

func (c *costCommand) compare(ctx context.Context, queues int) (err error) {
	var pair [2]contender
	for i, flags := range [][]string{{"--max-history", "0"}, nil} {
		if pair[i].subject, err = start(ctx, queues, flags...); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, pair[i].stop()) }()
	}
	for _, workload := range c.workloads(ctx, queues) {
		cost, err := c.byTurns(&pair, workload.run)
		if err != nil {
			return fmt.Errorf("%s: %w", workload.name, err)
		}
		fmt.Printf("| %s | %d | %.0f ns | %.0f ns | %+.1f%% |\n", workload.name, queues, cost[0], cost[1], (cost[1]/cost[0]-1)*100)
	}
	return nil
}

type workload struct {
	name string
	run  func(*contender) (bench.Result, error)
}

func (c *costCommand) workloads(ctx context.Context, queues int) []workload {
	const (
		singleCost = 100 // Of a message that is sent, synced, pulled and committed alone, in pipelined sends.
		fewQueues  = 100 // With more, a turn of single messages is spent on starting its polls.
	)
	all := []workload{
		{"Send", func(b *contender) (bench.Result, error) {
			backlog, sent, err := b.topic.Fill(ctx, bench.SendConfig{Limit: bench.Limit{Messages: c.Messages}, Connections: 4, InFlight: 256, BodySize: bodySize, BatchSize: 1})
			b.backlogs = append(b.backlogs, backlog)
			return sent, err
		}},
		{"Consume a backlog", func(b *contender) (bench.Result, error) {
			b.drained++
			return b.topic.Drain(ctx, b.backlogs[(b.drained-1)%len(b.backlogs)])
		}},
	}
	if queues > fewQueues {
		return all
	}
	return append(all, workload{"Send and consume one at a time", func(b *contender) (bench.Result, error) {
		return b.topic.Latency(ctx, bench.LatencyConfig{Limit: bench.Limit{Messages: max(c.Messages/singleCost, 1)}, BodySize: bodySize})
	}})
}

// byTurns returns each broker's CPU nanoseconds for a message. It counts the time
// between turns too, since the history is saved in the background.
func (c *costCommand) byTurns(pair *[2]contender, run func(*contender) (bench.Result, error)) (cost [2]float64, err error) {
	var before [2]time.Duration
	var messages [2]int64
	for i := range pair {
		if before[i], err = pair[i].CPUTime(); err != nil {
			return cost, err
		}
	}
	for turn, began := 0, time.Now(); turn == 0 || turn%4 != 0 || time.Since(began) < c.Duration; turn++ {
		i := (turn + 1) / 2 % 2 // Each goes first equally often.
		result, err := run(&pair[i])
		if err != nil {
			return cost, err
		}
		messages[i] += result.Messages
	}
	for i := range pair {
		after, err := pair[i].CPUTime()
		if err != nil {
			return cost, err
		}
		cost[i] = float64(after-before[i]) / float64(messages[i])
	}
	return cost, nil
}
