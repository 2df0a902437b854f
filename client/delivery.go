package client

import (
	"cmp"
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

// decode reads a message of queue, whose topic is without namespace. It keeps stored's memory.
func (c *Client) decode(stored message.Stored, queue Queue) *Delivery {
	m := stored.Message()
	d := c.decodeContent(&m, queue)
	d.Offset, d.StoredAt = stored.QueueOffset(), time.UnixMilli(stored.StoreTime())
	d.storeHost, d.position = stored.StoreHost(), stored.Position()
	if d.ID == "" {
		d.ID = d.OffsetID()
	}
	return d
}

func (c *Client) decodeContent(m *message.Message, queue Queue) *Delivery {
	d := &Delivery{
		Topic: queue.Topic, Queue: queue, Body: m.Body, Flag: m.Flag, Retries: int(m.Reconsumes),
		BornAt: time.UnixMilli(m.BornTime), BornHost: m.BornHost, properties: m.Properties,
	}
	d.readLabels()
	if strings.HasPrefix(queue.Topic, naming.RetryPrefix) {
		d.Topic = cmp.Or(c.unqualify(d.Property(propertyRetryTopic)), d.Topic)
	}
	if body, err := c.codecs.Inflate(m.Body, m.SysFlag, max(c.maxBody, maxInflated)); err != nil {
		d.Err = fmt.Errorf("%w message: %w", ErrInvalid, err)
	} else {
		d.Body = slices.Clip(body)
	}
	return d
}

// readLabels copies them in one allocation. Keeping an id then does not keep all that was fetched with it.
func (d *Delivery) readLabels() {
	labels, orderingKey := d.properties.Labels(), d.properties.Get(propertyOrderingKey)
	var text strings.Builder
	text.Grow(len(labels.UniqueID) + len(labels.Tag) + len(labels.Keys) + len(orderingKey))
	copyOf := func(label []byte) string {
		text.Write(label)
		return text.String()[text.Len()-len(label):]
	}
	d.ID, d.Tag, d.OrderingKey = copyOf(labels.UniqueID), copyOf(labels.Tag), copyOf(orderingKey)
	if labels.Keys != nil {
		d.Keys = slices.DeleteFunc(strings.Split(copyOf(labels.Keys), " "), func(key string) bool { return key == "" })
	}
}
