package doctor

import (
	"errors"
	"fmt"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/message"
)

func (g *examination) findMixedConsumers() {
	topics, subscribers := g.subscribers()
	for _, topic := range topics {
		var pulling, receiving []string
		for _, m := range subscribers[topic] {
			if m.PullsFrom(topic) {
				pulling = append(pulling, m.ClientID)
			} else if m.PerMessage {
				receiving = append(receiving, m.ClientID)
			}
		}
		if len(pulling) > 0 && len(receiving) > 0 {
			g.report(Finding{
				Kind: MixedConsumers, Topic: topic, Clients: append(pulling, receiving...),
				Problem: fmt.Sprintf("Some members pull the queues (%s) and others receive message by message (%s). Nothing is lost, but most messages go to both.", some(pulling), some(receiving)),
				Cure:    "Run one kind of consumer in a group. In a rolling release this passes when the last old member has stopped.",
			})
		}
	}
}

func (g *examination) findStuckMessageGroups() error {
	for _, lag := range g.lags {
		stuck := lag.Stuck
		if stuck.Waiting == 0 || g.age(stuck.Since) < g.stuckAfter || g.isHalted() {
			continue
		}
		name := broker.QueueName{Topic: lag.Topic, Queue: lag.Queue}
		m, err := g.broker.Dispatcher().Unfinished(g.name, name, stuck.Offset)
		if errors.Is(err, broker.ErrNoMessage) {
			continue
		}
		if err != nil {
			return err
		}
		g.report(Finding{
			Kind: StuckMessageGroup, Topic: lag.Topic, Queue: &lag.Queue, Offset: &stuck.Offset,
			Problem: fmt.Sprintf("Message group %.64q has stood at offset %d (id %.64q, delivery %d) for %s, with %d or more behind it. Other message groups go on.",
				m.Properties().Get(message.PropertyOrderingKey), stuck.Offset, m.Properties().Get(message.PropertyUniqueID), stuck.Attempts, roughly(g.age(stuck.Since)), stuck.Waiting),
			Cure: "See in the consumers' logs why the handler fails or hangs. To make the message a dead letter and move on: " + g.skipCommand(name, stuck.Offset),
		})
	}
	return nil
}
