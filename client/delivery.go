package client

import (
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
)

// Delivery is a message as it is received. Its memory is the receiver's to keep, and
// is shared with the messages that were fetched with it.
type Delivery struct {
	// Topic is the one that the message was sent to, also when it comes as a retry.
	Topic       string
	Body        []byte
	Tag         string
	Keys        []string
	OrderingKey string
	ID          string
	Flag        int32

	// Queue and Offset say where it was read. For a retry that is the group's retry topic.
	Queue  Queue
	Offset int64
	// Retries counts the earlier deliveries that failed.
	Retries int

	BornAt   time.Time // By the producer's clock.
	BornHost netip.AddrPort
	StoredAt time.Time

	// Err is set if the body is compressed and could not be inflated. Body is then as it was stored.
	Err error

	properties message.Properties
	storeHost  netip.AddrPort
	position   int64 // In the broker's log.
}

// OffsetID returns the broker's own id of the message.
func (d *Delivery) OffsetID() string { return string(message.AppendID(nil, d.storeHost, d.position)) }

// Property returns the named property, the application's or RocketMQ's own, or "".
func (d *Delivery) Property(name string) string { return string(d.properties.Get(name)) }

// Properties returns a new map of the application's properties, or nil if there are none.
func (d *Delivery) Properties() (all map[string]string) {
	for name, value := range d.properties.All {
		if !message.IsSystemProperty(string(name)) {
			if all == nil {
				all = map[string]string{}
			}
			all[string(name)] = string(value)
		}
	}
	return all
}

// AllProperties yields every property, RocketMQ's own too.
func (d *Delivery) AllProperties() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		d.properties.All(func(name, value []byte) bool { return yield(string(name), string(value)) })
	}
}

// Message returns the content, to be sent on as a new message.
func (d *Delivery) Message() Message {
	return Message{Topic: d.Topic, Body: d.Body, Tag: d.Tag, Keys: d.Keys, OrderingKey: d.OrderingKey, Properties: d.Properties(), Flag: d.Flag}
}

// decode fills d from a message of queue, whose topic is without namespace. It keeps stored's memory.
func (c *Client) decode(d *Delivery, stored message.Stored, queue Queue) {
	m := stored.Message()
	*d = Delivery{
		Topic: queue.Topic, Queue: queue, Offset: stored.QueueOffset(), StoredAt: time.UnixMilli(stored.StoreTime()),
		storeHost: stored.StoreHost(), position: stored.Position(),
	}
	c.decodeContent(d, &m)
	if d.ID == "" {
		d.ID = d.OffsetID()
	}
}

func (c *Client) decodeContent(d *Delivery, m *message.Message) {
	d.Body, d.Flag, d.Retries, d.properties = m.Body, m.Flag, int(m.Reconsumes), m.Properties
	d.BornAt, d.BornHost = time.UnixMilli(m.BornTime), m.BornHost
	for name, value := range m.Properties.All {
		switch string(name) {
		case message.PropertyUniqueID:
			d.ID = string(value)
		case message.PropertyTag:
			d.Tag = string(value)
		case message.PropertyKeys:
			d.Keys = strings.FieldsFunc(string(value), func(r rune) bool { return r == ' ' })
		case propertyOrderingKey:
			d.OrderingKey = string(value)
		case propertyRetryTopic:
			if strings.HasPrefix(d.Queue.Topic, naming.RetryPrefix) {
				d.Topic = c.unqualify(string(value))
			}
		}
	}
	if body, err := c.codecs.Inflate(m.Body, m.SysFlag, max(c.maxBody, maxInflated)); err != nil {
		d.Err = fmt.Errorf("%w message: %w", ErrInvalid, err)
	} else {
		d.Body = slices.Clip(body)
	}
}
