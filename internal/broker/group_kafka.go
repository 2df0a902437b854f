package broker

import (
	"context"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/coordinator"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/store"
)

const cureForTwoKinds = "RocketMQ's clients cannot share partitions with them, so stop them or use another group"

// Coordinator returns the keeper of the groups whose members are Kafka's clients.
func (b *Broker) Coordinator() *coordinator.Coordinator { return b.kafka }

func (b *Broker) checkNoKafkaMembers(d *store.Draft, name, cure string) error {
	online, err := b.kafka.HasMembers(d, name)
	if online {
		return fmt.Errorf("%w: group %s has Kafka members online; %s", ErrForbidden, name, cure)
	}
	return err
}

func (b *Broker) deleteKafkaGroup(d *store.Draft, name string) error {
	if err := b.checkNoKafkaMembers(d, name, "stop them first"); err != nil {
		return err
	}
	return b.kafka.Delete(d, name)
}

// kafkaHost implements coordinator.Host.
type kafkaHost struct{ b *Broker }

func (h kafkaHost) Ensure(d *store.Draft, name string) error {
	if _, known, err := store.Groups.Get(d, store.Groups.Key().Text(name)); known || err != nil {
		return err
	}
	config := DefaultGroup(name)
	config.Transient = true
	return h.b.putGroup(d, config)
}

func (h kafkaHost) Keep(d *store.Draft, name string) error { return h.b.ensureGroup(d, name) }

func (h kafkaHost) Route(topic string) (TopicConfig, error) { return h.b.Route(topic) }

func (h kafkaHost) SharerOf(name string) string { return h.b.sharerOf(name) }

func (h kafkaHost) IsHalted(name string) bool {
	config := h.b.groupConfig(name)
	return config.Paused || !config.MayConsume
}

func (h kafkaHost) HasOthers(name string) bool {
	return h.b.members.Count(name)+h.b.dispatcher.Count(name) > 0
}

func (h kafkaHost) Commit(d *store.Draft, name string, t *store.DraftTopic, queue int32, start, offset int64, by string) error {
	if err := h.b.admitCommit(d, name, t, queue, offset); err != nil {
		return err
	}
	who := func() string { return by }
	// Journeys say of all that lies before a first commit that the group never got it.
	if start < offset {
		_, found, err := bookmark.Committed(d, name, t.ID, queue)
		if !found && err == nil {
			err = h.b.moveGroup(d, name, t, queue, start, who)
		}
		if err != nil {
			return err
		}
	}
	return h.b.moveGroup(d, name, t, queue, offset, who)
}

// transientPace also gives the members that a new leader has not heard from time to come back.
const transientPace = time.Hour

// sweepTransients deletes the groups that Kafka's clients have left without a commit. Tools such as
// kafka-console-consumer make one at each run, which would wait in every journey for ever.
func (b *Broker) sweepTransients(ctx context.Context) {
	for nap.For(ctx, transientPace) == nil {
		for _, g := range b.store.Groups() {
			if g.Transient && ctx.Err() == nil {
				if _, err := b.store.Change(func(d *store.Draft) error { return b.deleteIfAbandoned(d, g.Name) }); err != nil {
					b.complain(ctx, err)
				}
			}
		}
	}
}

func (b *Broker) deleteIfAbandoned(d *store.Draft, name string) error {
	config, _, err := store.Groups.Get(d, store.Groups.Key().Text(name))
	if err != nil || !config.Transient || b.kafka.IsActive(name) {
		return err
	}
	return b.deleteGroup(d, name, true)
}
