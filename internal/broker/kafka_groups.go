package broker

import (
	"fmt"

	"github.com/apogeemq/apogee/internal/coordinator"
	"github.com/apogeemq/apogee/internal/filter"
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

func (kafkaHost) CheckName(name string) error { return checkGroupName(name) }

func (h kafkaHost) Ensure(d *store.Draft, name string) error { return h.b.ensureGroup(d, name) }

func (h kafkaHost) SharerOf(name string) string { return h.b.sharerOf(name) }

func (h kafkaHost) IsHalted(name string) bool {
	config := h.b.groupConfig(name)
	return config.Paused || !config.MayConsume
}

func (h kafkaHost) HasOthers(name string) bool {
	return h.b.members.Count(name)+h.b.pops.members.Count(name) > 0
}

// Subscribe cannot know the start, since auto.offset.reset never leaves the client.
func (kafkaHost) Subscribe(d *store.Draft, name, topic string) error {
	return subscribe(d, name, TopicSubscription{Topic: topic, Expression: filter.Expression{Language: filter.Tags}}, StartUnstated)
}

func (h kafkaHost) Commit(d *store.Draft, name string, t *store.DraftTopic, queue int32, offset int64, by string) error {
	if err := h.b.admitCommit(d, name, t, queue, offset); err != nil {
		return err
	}
	return h.b.moveGroup(d, name, t, queue, offset, func() string { return by })
}

// Forget drops the subscription too. The group stays a reader while it has another offset in the topic.
func (kafkaHost) Forget(d *store.Draft, name string, t *store.DraftTopic, queue int32) error {
	d.Delete(offsetKey(name, t, queue))
	d.Delete(subscriptionKey(name, t.Name))
	return nil
}
