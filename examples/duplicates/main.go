// Duplicates shows where a poll consumer's repeats come from, and what ends them.
// docs/duplicate-experiments.md explains the three experiments.
//
//	go run ./examples/duplicates autocommit
//	go run ./examples/duplicates [-redis HOST:PORT] [-mysql DSN] crash
//	go run ./examples/duplicates slowpoll
package main

import (
	"context"
	"flag"
	"strconv"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/examples/internal/demo"
)

func main() {
	becomeMemberIfAsked()
	var servers servers
	flag.StringVar(&servers.Redis, "redis", "", "the `host:port` of a Redis server, for crash")
	flag.StringVar(&servers.MySQL, "mysql", "", "the `DSN` of a MySQL or MariaDB database, for crash")
	demo.Main(map[string]demo.Example{
		"autocommit": scale(25 * time.Millisecond).autoCommit,
		"crash":      servers.crash,
		"slowpoll":   scale(5 * time.Millisecond).slowPoll,
	})
}

// scale is how long an experiment's second lasts.
type scale time.Duration

func (s scale) seconds(n int) time.Duration { return time.Duration(n) * time.Duration(s) }

func (s scale) since(t time.Time) int { return int(time.Since(t) / time.Duration(s)) }

// fill puts the numbers from 1 to count into one queue of a topic.
func fill(ctx context.Context, c *client.Client, topic string, count int) (queue client.Queue, err error) {
	for n := range count {
		sent, err := c.Send(ctx, client.Message{Topic: topic, OrderingKey: "all", Body: []byte(strconv.Itoa(n + 1))})
		if err != nil {
			return queue, err
		}
		queue = sent.Queue
	}
	return queue, nil
}

// fromStart has a group read the topic of a queue from its first message.
func fromStart(group string, queue client.Queue) client.PollerConfig {
	return client.PollerConfig{Group: group, Subscriptions: []client.Subscription{{Topic: queue.Topic}}, Start: client.FromStart()}
}
