package store

import "time"

// The tables about topics.
const (
	topics        Table[Topic]  = 't' // By name.
	topicCount    Table[uint32] = 'n' // One row: how many ids have been given out.
	deletedTopics Table[bool]   = 'x' // By name.
	Purges        Table[uint32] = 'p' // By id: the deleted topics whose holds have yet to be ended.
)

// TopicConfig is what an operator decides about a topic.
type TopicConfig struct {
	Name        string `json:"name"`
	ReadQueues  int32  `json:"readQueues"`
	WriteQueues int32  `json:"writeQueues"`
	Readable    bool   `json:"readable"`
	Writable    bool   `json:"writable"`
	Ordered     bool   `json:"ordered,omitempty"`
	// FirstUse says that a send made the topic, so that it belongs on every broker group.
	FirstUse bool  `json:"firstUse,omitempty"`
	Order    Order `json:"order,omitzero"`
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
	// Dedup lies outside TopicConfig, which RocketMQ's tools replace as a whole.
	Dedup Dedup `json:"dedup,omitzero"`
}

// Dedup has a topic store one message for each business key. Its zero value is off.
type Dedup struct {
	// Property is the one that holds the key.
	Property string `json:"property"`
	// Window is how long a key is remembered, from its first message.
	Window time.Duration `json:"window"`
}

// Draining has one row, which is true while the broker group is being emptied.
const Draining Table[bool] = 'q'

// Order is what keeps each key of an ordered topic in its queue.
type Order struct {
	// Layout is the topic's write queues on all broker groups, as "a:4;b:4". Each
	// group has all of it, so it is known while some are down.
	Layout string `json:"layout,omitempty"`
	// Version rises with each resize. Where groups disagree, the highest holds.
	Version int64 `json:"version,omitempty"`
	// Paused refuses sends while producers may disagree about the layout.
	Paused bool `json:"paused,omitempty"`
	// Until, unless it is 0, is when the pause ends by itself, in case its command has died.
	Until int64 `json:"until,omitempty"`
}

// PausedAt reports whether sends are refused at a time.
func (o Order) PausedAt(now int64) bool { return o.Paused && (o.Until == 0 || now < o.Until) }
