package store

import (
	"encoding/json"
	"fmt"

	"github.com/apogeemq/apogee/internal/state"
)

// Table is a kind of row that the leader puts and deletes through the log. Values
// are JSON, so a later release can add fields.
type Table[V any] byte

// The tables. Other letters are taken in held.go, and upper-case ones by the rows
// that each replica derives.
const (
	topics        Table[Topic]  = 't' // By name.
	topicCount    Table[uint32] = 'n' // One row: how many ids have been given out.
	deletedTopics Table[bool]   = 'x' // By name.

	Purges        Table[uint32]       = 'p' // By id: the deleted topics whose holds have yet to be ended.
	Groups        Table[Group]        = 'g' // By name.
	Offsets       Table[int64]        = 'o' // By group, topic id and queue: the next offset to read.
	Subscriptions Table[Subscription] = 's' // By group and topic name.
	Locks         Table[Lock]         = 'l' // By group, topic name and queue.
)

// TopicConfig is what an operator decides about a topic.
type TopicConfig struct {
	Name        string `json:"name"`
	ReadQueues  int32  `json:"readQueues"`
	WriteQueues int32  `json:"writeQueues"`
	Readable    bool   `json:"readable"`
	Writable    bool   `json:"writable"`
	Ordered     bool   `json:"ordered,omitempty"`
}

// Topic is one life of a topic's name.
type Topic struct {
	TopicConfig
	// ID is never given out twice, so a topic made again starts empty.
	ID      uint32 `json:"id"`
	Created int64  `json:"created"`
	// Queues is the most it has ever had. A queue that is taken away keeps its messages.
	Queues int32 `json:"queues"`
	// Reborn says that the name has had an earlier life, whose offsets clients may still hold.
	Reborn bool `json:"reborn,omitempty"`
}

// Group is what an operator decides about a consumer group.
type Group struct {
	Name         string `json:"name"`
	MayConsume   bool   `json:"mayConsume"`
	MayBroadcast bool   `json:"mayBroadcast"`
	MaxRetries   int32  `json:"maxRetries"`
	// RetryDelays are the milliseconds before each retry, the last for all further
	// ones. Without them the broker's delay levels apply.
	RetryDelays []int64 `json:"retryDelays,omitempty"`
	Ordered     bool    `json:"ordered,omitempty"`
}

// Subscription remembers that a group reads a topic.
type Subscription struct {
	// Since is the store time of the first messages that were new to the group.
	Since int64 `json:"since"`
	// The rest is as a member last stated it.
	Start    string `json:"start"`
	Language string `json:"language"`
	// Expression and Version are kept only where clients do not filter again.
	Expression string `json:"expression,omitempty"`
	Version    int64  `json:"version,omitempty"`
}

// Lock says which client of a group owns a queue.
type Lock struct {
	Group  string `json:"group"`
	Topic  string `json:"topic"`
	Queue  int32  `json:"queue"`
	Client string `json:"client"`
}

// Rows is a source of rows: the Store for what is applied, or a Draft for that
// and all that is proposed.
type Rows interface {
	row(key state.Key) ([]byte, error)
}

// Key starts the key of one of the table's rows.
func (t Table[V]) Key() state.Key { return state.NewKey(byte(t)) }

// Get returns a row's value.
func (t Table[V]) Get(from Rows, key state.Key) (value V, found bool, err error) {
	encoded, err := from.row(key)
	if encoded == nil || err != nil {
		return value, false, err
	}
	value, err = t.decode(encoded)
	return value, true, err
}

// All returns the value of every applied row.
func (t Table[V]) All(s *Store) (values []V, err error) {
	var bad error
	err = s.state.Scan(t.Key(), nil, func(_ state.Key, encoded []byte) bool {
		var value V
		value, bad = t.decode(encoded)
		values = append(values, value)
		return bad == nil
	})
	if bad != nil {
		return nil, bad
	}
	return values, err
}

// Put sets a row, unless it has that value already.
func (t Table[V]) Put(d *Draft, key state.Key, value V) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return d.put(key, encoded)
}

func (t Table[V]) decode(encoded []byte) (value V, err error) {
	if err = json.Unmarshal(encoded, &value); err != nil {
		err = fmt.Errorf("a row of table %c: %w", t, err)
	}
	return value, err
}
