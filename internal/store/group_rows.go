package store

import (
	"strconv"

	"github.com/apogeemq/apogee/internal/state"
)

// The tables about consumer groups.
const (
	Groups        Table[Group]        = 'g' // By name.
	Offsets       Table[int64]        = 'o' // By group, topic id and queue: the next offset to read.
	Subscriptions Table[Subscription] = 's' // By group and topic name.
	Locks         Table[Lock]         = 'l' // By group, topic name and queue.
	Censuses      Table[Census]       = 'e' // By group.
	Resets        Table[Reset]        = 'f' // By group, topic name and queue.
)

// OffsetsOf starts the keys of a group's Offsets in a topic. The queue follows.
func OffsetsOf(group string, topic uint32) state.Key {
	return Offsets.Key().Text(group).Number(uint64(topic))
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
	// Paused makes its pulls wait.
	Paused bool `json:"paused,omitempty"`
	// Transient says that Kafka's clients have joined it and nothing else has happened to it, not even a commit.
	Transient bool `json:"transient,omitempty"`
}

// Census tells a new leader whom to expect in a group.
type Census struct {
	Group   string `json:"group"`
	Members int    `json:"members"`
	Mixed   bool   `json:"mixed,omitempty"`
	Ordered bool   `json:"ordered,omitempty"`
}

// Reset is a new offset that a group's running members may not have taken up yet.
type Reset struct {
	Group  string `json:"group"`
	Topic  string `json:"topic"`
	Queue  int32  `json:"queue"`
	Offset int64  `json:"offset"`
	Before int64  `json:"before"`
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
	// Started tells the client from others with its id, where that is known.
	Started int64 `json:"started,omitempty"`
}

// Replays holds, by group and queue, how far the group's dead letters have been replayed.
const Replays Table[Replayed] = 'y'

// Replayed is the next offset to replay. It holds for one life of the dead-letter topic.
type Replayed struct {
	Topic  uint32 `json:"topic"`
	Offset int64  `json:"offset"`
}

// SwapOffset sets a row of Offsets and returns its former value. Nearly every pull
// does so, hence one read for both and no detour through package json.
func (d *Draft) SwapOffset(key state.Key, offset int64) (former int64, found bool, err error) {
	row, err := d.row(key)
	if found = row != nil; found {
		former, err = strconv.ParseInt(string(row), 10, 64)
	}
	if err == nil && (!found || former != offset) {
		d.changeRow(kindPut, key, strconv.AppendInt(nil, offset, 10))
	}
	return former, found, err
}

// SetOffset is Offsets.Put for a caller that knows that the offset has changed.
func (d *Draft) SetOffset(key state.Key, offset int64) {
	d.Set(key, strconv.AppendInt(nil, offset, 10))
}
