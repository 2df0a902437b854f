package client

import (
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apogeemq/apogee/internal/message"
)

// Message is what a producer sends. Only Topic and Body are needed.
type Message struct {
	Topic string
	Body  []byte
	// Tag is what consumers filter by most cheaply.
	Tag string
	// Keys find the message later. They hold no spaces.
	Keys []string
	// OrderingKey keeps the messages that share it in one queue, in the order of sending.
	OrderingKey string
	// Properties are the application's own, and SQL filters can test them. The
	// protocol cannot carry an empty value, so such a property is left out.
	Properties map[string]string

	// At most one of these three holds the message back. DelayLevel counts from 1
	// in the broker's list of delays, and is all that RocketMQ 4 knows.
	Delay      time.Duration
	DeliverAt  time.Time
	DelayLevel int

	// ID is made anew by each send that finds it empty. To repeat a send that
	// failed in doubt, set it to the ID of that send's receipt.
	ID string
	// Flag is a number for the application's own use.
	Flag int32
}

// Receipt says where a message went. A send that fails returns one with the ID alone.
type Receipt struct {
	ID    string
	Queue Queue
	// Offset is the message's place in Queue. It means nothing for a message that is held back.
	Offset int64
	// OffsetID is the broker's own id, which holds its address and a position in its log.
	OffsetID string
	// RecallHandle lets [Client.Recall] withdraw a message with a Delay or DeliverAt.
	RecallHandle string
}

const (
	propertyOrderingKey = message.PropertyOrderingKey
	propertyDelayLevel  = "DELAY"
	propertyDelay       = "TIMER_DELAY_MS"
	propertyDeliverAt   = "TIMER_DELIVER_MS"
	propertyTransaction = "TRAN_MSG"
	propertyRetryTopic  = "RETRY_TOPIC"
	propertyCluster     = "CLUSTER"
	propertyRegion      = "MSG_REGION"
	propertyTraceOn     = "TRACE_ON"
	propertyCorrelation = "CORRELATION_ID"
	propertyReplyTo     = "REPLY_TO_CLIENT"
	propertyTTL         = "TTL"
	propertyType        = "MSG_TYPE"
)

func (m *Message) isTimed() bool { return m.Delay != 0 || !m.DeliverAt.IsZero() || m.DelayLevel != 0 }

func (m *Message) check(maxBody int) error {
	switch hasTime := !m.DeliverAt.IsZero(); {
	case len(m.Body) == 0:
		return invalid("message: brokers refuse an empty body")
	case len(m.Body) > maxBody:
		return invalid("message: its body has %d bytes and the limit is %d; send less or see WithMaxBodySize", len(m.Body), maxBody)
	case m.Delay < 0 || m.DelayLevel < 0:
		return invalid("message: its delay is negative")
	case m.Delay != 0 && hasTime || m.DelayLevel != 0 && (m.Delay != 0 || hasTime):
		return invalid("message: set only one of Delay, DeliverAt and DelayLevel")
	case !isPropertyText(m.Tag) || !isPropertyText(m.OrderingKey) || !isPropertyText(m.ID):
		return invalid("tag, ordering key or id: %s", propertyTextRule)
	}
	for _, key := range m.Keys {
		if key == "" || strings.Contains(key, " ") || !isPropertyText(key) {
			return invalid("key %.100q: it must not be empty or hold a space, and %s", key, propertyTextRule)
		}
	}
	for name, value := range m.Properties {
		if message.IsSystemProperty(name) {
			return invalid("property %q: the name is RocketMQ's own; use a field of Message or another name", name)
		}
		if name == "" || !isPropertyText(name) || !isPropertyText(value) {
			return invalid("property %.100q: it needs a name, and %s", name, propertyTextRule)
		}
	}
	return nil
}

const propertyTextRule = "it must be UTF-8 without the bytes 1 and 2, which separate properties"

func isPropertyText(s string) bool {
	return s == "" || strings.IndexByte(s, 1) < 0 && strings.IndexByte(s, 2) < 0 && utf8.ValidString(s)
}

func (m *Message) appendProperties(p []byte) []byte {
	p = appendProperty(p, message.PropertyUniqueID, m.ID)
	p = appendProperty(p, message.PropertyTag, m.Tag)
	p = appendProperty(p, message.PropertyKeys, strings.Join(m.Keys, " "))
	p = appendProperty(p, propertyOrderingKey, m.OrderingKey)
	// Times are rounded up, so that nothing is delivered early.
	switch {
	case m.Delay != 0:
		p = appendProperty(p, propertyDelay, strconv.FormatInt(int64((m.Delay-1)/time.Millisecond)+1, 10))
	case !m.DeliverAt.IsZero():
		p = appendProperty(p, propertyDeliverAt, strconv.FormatInt(m.DeliverAt.Add(time.Millisecond-1).UnixMilli(), 10))
	case m.DelayLevel != 0:
		p = appendProperty(p, propertyDelayLevel, strconv.Itoa(m.DelayLevel))
	}
	for name, value := range m.Properties {
		p = appendProperty(p, name, value)
	}
	return p
}

func appendProperty(p []byte, name, value string) []byte {
	if value == "" {
		return p
	}
	return append(append(append(append(p, name...), 1), value...), 2)
}
