package admin

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
)

// Send is a message that an operator sends by hand.
type Send struct {
	Tag          string            `json:"tag,omitempty"`
	Keys         []string          `json:"keys,omitempty"`
	Properties   map[string]string `json:"properties,omitempty"`
	BodyEncoding string            `json:"bodyEncoding,omitempty"`
	Body         string            `json:"body"`
	// Queue is left out for any.
	Queue *uint16  `json:"queue,omitempty"`
	Delay Duration `json:"delay,omitzero"`
}

// Sent says where a message went.
type Sent struct {
	ID       string    `json:"id"`
	Broker   string    `json:"broker"`
	Queue    int32     `json:"queue"`
	Position int64     `json:"position"`
	Due      time.Time `json:"due,omitzero"`
	// Repeat says that deduplication has dropped it, and that the rest describes the first with its business key.
	Repeat bool `json:"repeat,omitempty"`
}

func (a *api) send(r *http.Request, wish Send) (any, error) {
	topic, err := a.broker.Topic(r.PathValue("topic"))
	if err != nil {
		return nil, err
	}
	if naming.IsGroupTopic(topic.Name) {
		return nil, fmt.Errorf("%w: topic %s belongs to a group, and takes only what that group has failed", broker.ErrInvalid, topic.Name)
	}
	id := newMessageID()
	m, err := wish.message(id)
	if err != nil {
		return nil, err
	}
	m.BornTime = a.broker.Now()
	m.BornHost, _ = netip.ParseAddrPort(r.RemoteAddr) // It only informs.
	send := broker.Send{Topic: topic.Name, Queue: -1, Messages: []message.Message{m}}
	if wish.Queue != nil {
		send.Queue = int32(*wish.Queue)
	}
	var receipt broker.Receipt
	if err := durable(a.broker.Send(&send, &receipt)); err != nil {
		return nil, err
	}
	sent := Sent{ID: id, Broker: a.broker.Name(), Queue: receipt.Queue, Position: receipt.Positions[0], Due: TimeOf(receipt.Due)}
	if stored, err := a.broker.AllowAt(callerOf(r), auth.Publish, sent.Position); err == nil { // The first may have expired.
		sent.ID = a.describeMessage(stored).ID
		sent.Repeat = sent.ID != id
	}
	a.done(r, "sent "+id)
	return sent, nil
}

// newMessageID has the shape of Java's ids. Tools read bytes 10 to 13 as the time
// within the month from which to search, so those stay 0.
func newMessageID() string {
	var raw [16]byte
	_, _ = rand.Read(raw[:]) // It never fails.
	clear(raw[10:14])
	return string(message.AppendHex(nil, raw[:]))
}

func (s *Send) message(id string) (m message.Message, err error) {
	if m.Body, err = (&Content{Body: s.Body, BodyEncoding: s.BodyEncoding}).Bytes(); err != nil {
		return m, err
	}
	if len(m.Body) == 0 {
		return m, fmt.Errorf("%w: the body is empty, which stock clients never expect", broker.ErrIllegalMessage)
	}
	if slices.ContainsFunc(s.Keys, func(key string) bool { return key == "" || strings.Contains(key, " ") }) {
		return m, fmt.Errorf("%w: a key can neither be empty nor hold a space", broker.ErrIllegalMessage)
	}
	properties := map[string]string{message.PropertyUniqueID: id, message.PropertyTag: s.Tag, message.PropertyKeys: strings.Join(s.Keys, " ")}
	if s.Delay > 0 {
		properties["TIMER_DELAY_MS"] = strconv.FormatInt(s.Delay.millis(), 10)
	}
	for name, value := range s.Properties {
		if name == "" || value == "" || message.IsSystemProperty(name) {
			return m, fmt.Errorf("%w: property %.40q needs a value, and a name that is not one of RocketMQ's own", broker.ErrIllegalMessage, name)
		}
		properties[name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		value := properties[name]
		if strings.ContainsAny(name+value, "\x01\x02") {
			return m, fmt.Errorf("%w: property %.40q holds the byte 1 or 2, which separate properties", broker.ErrIllegalMessage, name)
		}
		if value != "" && len(m.Properties) <= message.MaxPropertiesSize { // Past that, the broker refuses it.
			m.Properties = m.Properties.With(name, value)
		}
	}
	return m, nil
}

// Bytes returns the body as it was sent.
func (c *Content) Bytes() ([]byte, error) {
	if c.BodyEncoding == "" {
		return []byte(c.Body), nil
	}
	body, err := base64.StdEncoding.DecodeString(c.Body)
	if c.BodyEncoding != Base64 || err != nil {
		return nil, fmt.Errorf("%w: bodyEncoding must be left out, or be base64 for a body that is", broker.ErrInvalid)
	}
	return body, nil
}

// sending counts a request of unknown size as the largest.
func sending(r *http.Request) []auth.Need {
	return []auth.Need{auth.Sending(r.PathValue("topic"), 1, int(min(uint64(r.ContentLength), maxRequestSize)))}
}
