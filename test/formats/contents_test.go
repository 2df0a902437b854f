package formats

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/apogeemq/apogee/client"
)

const (
	contentsFile = "contents.json"
	dataDir      = "data"

	// Each topic has one queue.
	orders, clicks, reminders, payments = "orders", "clicks", "reminders", "payments"
	// billing has failed the first of the orders, and audit and analytics have read some orders and clicks.
	billing, audit, analytics = "billing", "audit", "analytics"
)

// contents is what clients gave to the broker, with the ids and offsets of their receipts.
type contents struct {
	// Stopped is when the broker was, on synctest's clock.
	Stopped time.Time

	Orders      []message
	Clicks      []record
	Timer, Half message
	Due         time.Time
	// Commits has the next offset of each group.
	Commits map[string]int64
}

type message struct {
	ID, Body, Tag string
	Keys          []string
	Region        string // A property.
	Offset        int64
}

func messageOf(d *client.Delivery) message {
	return message{d.ID, string(d.Body), d.Tag, d.Keys, d.Property("region"), d.Offset}
}

type record struct {
	Key, Value []byte // Either may be null.
	Headers    []kgo.RecordHeader
	Millis     int64
	Offset     int64
}

func recordOf(r *kgo.Record) record {
	return record{r.Key, r.Value, r.Headers, r.Timestamp.UnixMilli(), r.Offset}
}
