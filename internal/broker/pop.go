package broker

import (
	"github.com/apogeemq/apogee/internal/dispatch"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/store"
)

// Dispatcher returns what serves the consumers that receive message by message.
func (b *Broker) Dispatcher() *dispatch.Dispatcher { return b.dispatcher }

// dispatchHost implements dispatch.Host.
type dispatchHost struct{ b *Broker }

func (h dispatchHost) Route(topic string) (TopicConfig, error) { return h.b.Route(topic) }

func (h dispatchHost) Settings(name string) GroupConfig { return h.b.groupConfig(name) }

func (h dispatchHost) MayRead(d *store.Draft, name, topic string) (GroupConfig, error) {
	config := h.b.groupConfig(name)
	if !config.MayConsume {
		return config, switchedOff(name)
	}
	shape, err := h.b.draftShape(topic, d.Topic(topic))
	if err == nil && !shape.Readable {
		err = unreadable(topic)
	}
	return config, err
}

func (h dispatchHost) MayJoin(d *store.Draft, name string) error {
	return h.b.checkNoKafkaMembers(d, name, cureForTwoKinds)
}

func (h dispatchHost) Ensure(d *store.Draft, name string) error { return h.b.ensureGroup(d, name) }

func (h dispatchHost) DeadLetter(d *store.Draft, name string, m message.Message) error {
	if h.b.config.Disk.Full() {
		return ErrDiskFull
	}
	return h.b.copyOnce(d, planDeadLetter(name), m)
}

func (h dispatchHost) Retry(d *store.Draft, name string, m message.Message, due int64) error {
	return h.b.copyOnce(d, planRetryAt(name, due), m)
}
