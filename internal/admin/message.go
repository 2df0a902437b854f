package admin

import (
	"encoding/base64"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apogeemq/apogee/internal/message"
)

// Base64 is the BodyEncoding of a body that is not UTF-8.
const Base64 = "base64"

// maxInflated is four times what stock producers compress at most.
const maxInflated = 16 << 20

// Content is what a producer decides of a message.
type Content struct {
	Tag         string            `json:"tag"`
	Keys        []string          `json:"keys,omitempty"`
	OrderingKey string            `json:"orderingKey,omitempty"`
	Properties  map[string]string `json:"properties,omitempty"`
	// BinaryProperties has whatever of the above is not UTF-8, by its name in RocketMQ.
	BinaryProperties []BinaryProperty `json:"binaryProperties,omitempty"`
	Flag             int32            `json:"flag,omitempty"`
	BodyEncoding     string           `json:"bodyEncoding,omitempty"`
	Body             string           `json:"body"`
}

// BinaryProperty has both parts in base64.
type BinaryProperty struct {
	Name  []byte `json:"name"`
	Value []byte `json:"value"`
}

// Message is a message whole.
type Message struct {
	ID     string `json:"id"`
	Topic  string `json:"topic"`
	Broker string `json:"broker"`
	Queue  int32  `json:"queue"`
	// Offset is -1 for a message that is held back.
	Offset   int64     `json:"offset"`
	Position int64     `json:"position"`
	Born     time.Time `json:"born"`
	BornHost string    `json:"bornHost"`
	Stored   time.Time `json:"stored"`
	Retries  int32     `json:"retries,omitempty"`
	// System has the properties that steer clients and brokers.
	System map[string]string `json:"system,omitempty"`
	// BodyError says why the body is still compressed.
	BodyError string `json:"bodyError,omitempty"`
	Content
}

// SetBody keeps text as it is.
func (c *Content) SetBody(body []byte) {
	if utf8.Valid(body) {
		c.Body, c.BodyEncoding = string(body), ""
	} else {
		c.Body, c.BodyEncoding = base64.StdEncoding.EncodeToString(body), Base64
	}
}

// SetProperty puts a property into the field where it belongs.
func (m *Message) SetProperty(name, value string) {
	switch {
	case name == message.PropertyUniqueID:
		m.ID = value
	case !isContent(name):
		put(&m.System, name, value)
	case !utf8.ValidString(name) || !utf8.ValidString(value):
		m.BinaryProperties = append(m.BinaryProperties, BinaryProperty{[]byte(name), []byte(value)})
	case name == message.PropertyTag:
		m.Tag = value
	case name == message.PropertyKeys:
		m.Keys = splitKeys(value)
	case name == message.PropertyOrderingKey:
		m.OrderingKey = value
	default:
		put(&m.Properties, name, value)
	}
}

func isContent(property string) bool {
	return property == message.PropertyTag || property == message.PropertyKeys || property == message.PropertyOrderingKey || !message.IsSystemProperty(property)
}

// splitKeys splits at plain spaces only, as the index does.
func splitKeys(keys string) []string {
	return strings.FieldsFunc(keys, func(r rune) bool { return r == ' ' })
}

func put(m *map[string]string, name, value string) {
	if *m == nil {
		*m = map[string]string{}
	}
	(*m)[name] = value
}

func (a *api) describeMessage(stored message.Stored) Message {
	sent := stored.Message()
	m := Message{
		Topic: string(stored.Topic()), Broker: a.broker.Name(), Queue: stored.Queue(), Offset: stored.QueueOffset(), Position: stored.Position(),
		Born: TimeOf(sent.BornTime), BornHost: sent.BornHost.String(), Stored: TimeOf(stored.StoreTime()), Retries: sent.Reconsumes,
	}
	m.Flag = sent.Flag
	for name, value := range sent.Properties.All {
		m.SetProperty(string(name), string(value))
	}
	body, err := a.inflater.Inflate(sent.Body, sent.SysFlag, maxInflated)
	if err != nil {
		body, m.BodyError = sent.Body, err.Error()
	}
	m.SetBody(body)
	return m
}
