// Package driver defines what the scenarios ask of a stock client.
//
// A driver serves JSON-RPC 1.0 on its standard input and output until the input
// ends. Driver.OpenProducer, OpenPushConsumer, OpenLitePullConsumer,
// OpenPullConsumer and OpenAdmin take a Config and start a client, whose
// methods are then called as "<Config.Name>.<Method>":
//
//	producer            Send(Send) []Receipt, Poll() []Delivery of check-backs, Recall(Recall) id,
//	                    Request(Message) reply's body, Reply(Reply)
//	push consumer       Poll() []Delivery
//	lite-pull consumer  Poll() []Delivery, Commit(topic), Seek(Position), OffsetAt(Moment) offset
//	pull consumer       Pull(Pull) Pulled
//	admin               PutTopic(Topic), DeleteTopic(name), Topics() names, QueueCount(name) count,
//	                    PutGroup(Group), DeleteGroup(name), Groups() []Group, Find(Query) []Delivery
//	all                 Close()
//
// java/common/Calls.java mirrors these types.
package driver

import "time"

// PollWait is how long Poll waits for a first message.
const PollWait = 50 * time.Millisecond

// RequestTimeout is how long Request waits for the reply.
const RequestTimeout = 50 * time.Second

// None stands for a missing argument or result.
type None struct{}

// Config describes a client. Whatever it leaves unset keeps the client's default.
type Config struct {
	Name       string `json:"name"` // Also the instance name, so that it has connections of its own.
	NameServer string `json:"nameServer"`
	Broker     string `json:"broker"` // Only for the Go admin, which cannot look it up.
	Group      string `json:"group"`
	VIP        bool   `json:"vip"`

	Namespace     string `json:"namespace,omitempty"`
	AccessKey     string `json:"accessKey,omitempty"`
	SecretKey     string `json:"secretKey,omitempty"`
	SecurityToken string `json:"securityToken,omitempty"`
	TLS           bool   `json:"tls"`   // ONS has no such setting, and follows the JVM's tls.enable.
	Trace         bool   `json:"trace"` // For producers and push consumers. ONS decides by itself.
	TraceTopic    string `json:"traceTopic,omitempty"`
	TraceCloud    bool   `json:"traceCloud"` // Trace to the topic of the broker's region.

	// IntervalMillis is how often Apache's Java client fetches routes, sends heartbeats and commits.
	IntervalMillis int `json:"intervalMillis"`
	// StockTimeouts leaves a classic Java client its own time limits, which a busy machine can miss.
	StockTimeouts bool `json:"stockTimeouts"`

	CheckOutcome Outcome `json:"checkOutcome,omitempty"` // A producer's answer to every check-back.

	Subscriptions map[string]string `json:"subscriptions,omitempty"` // Tag expressions by topic.
	SQL           bool              `json:"sql"`                     // The expressions are SQL92 instead.
	Assign        *Queue            `json:"assign,omitempty"`        // A lite-pull consumer's, instead of subscriptions.
	Broadcast     bool              `json:"broadcast"`
	Orderly       bool              `json:"orderly"`
	SuspendOn     []string          `json:"suspendOn,omitempty"` // Bodies at whose first delivery an orderly listener suspends.
	FailOn        []string          `json:"failOn,omitempty"`    // Bodies at whose every delivery the listener fails.
	MaxRetries    int32             `json:"maxRetries"`
	FromFirst     bool              `json:"fromFirst"`
	FromTime      string            `json:"fromTime,omitempty"` // UTC, in TimeLayout.

	Settings map[string]string `json:"settings,omitempty"` // A Kafka client's properties. NameServer has its bootstrap servers.
}

// TimeLayout is how clients spell the time that a new group starts from.
const TimeLayout = "20060102150405"

// Mode is a way to send.
type Mode string

// The send modes.
const (
	Sync        Mode = "SYNC"
	Async       Mode = "ASYNC" // All are in flight before the first callback is awaited.
	OneWay      Mode = "ONE_WAY"
	Batch       Mode = "BATCH"
	Ordered     Mode = "ORDERED" // A queue selector hashes the key.
	Transaction Mode = "TRANSACTION"
)

// Outcome is what a producer says of a local transaction.
type Outcome string

// The outcomes.
const (
	Commit   Outcome = "COMMIT"
	Rollback Outcome = "ROLLBACK"
	Unknown  Outcome = "UNKNOWN"
)

// Send is a list of messages that one thread sends in order, so that the
// client's round robin spreads them evenly.
type Send struct {
	Mode     Mode      `json:"mode"`
	Messages []Message `json:"messages"`
	Outcome  Outcome   `json:"outcome,omitempty"` // Of each local transaction.
}

// Message is what a producer sends.
type Message struct {
	Topic      string            `json:"topic"`
	Tag        string            `json:"tag,omitempty"`
	Key        string            `json:"key,omitempty"`
	Body       string            `json:"body"`
	Properties map[string]string `json:"properties,omitempty"`
	DelayLevel int               `json:"delayLevel"`
	DeliverAt  int64             `json:"deliverAt"` // Unix milliseconds.
}

// Receipt is the result of one request: a batch has one, a one-way send none.
// The ONS client reveals only the id.
type Receipt struct {
	ID           string `json:"id"`
	OffsetID     string `json:"offsetId"`
	Queue        int    `json:"queue"`
	Offset       int64  `json:"offset"`
	RecallHandle string `json:"recallHandle"`
}

// Recall names a timed message that is to be taken back.
type Recall struct {
	Topic  string `json:"topic"`
	Handle string `json:"handle"`
}

// Reply answers a request that a consumer was given.
type Reply struct {
	To   Message `json:"to"`
	Body string  `json:"body"`
}

// Delivery is a message as a client hands it to the application.
type Delivery struct {
	Message Message `json:"message"`
	Receipt Receipt `json:"receipt"`
	Retries int     `json:"retries"`
	Time    int64   `json:"time"` // When it was handed over, in Unix milliseconds.
}

// Queue names one queue of a topic.
type Queue struct {
	Topic  string `json:"topic"`
	Broker string `json:"broker"`
	ID     int    `json:"id"`
}

// Position is an offset in a queue.
type Position struct {
	Queue  Queue `json:"queue"`
	Offset int64 `json:"offset"`
}

// Moment is a time in a queue.
type Moment struct {
	Queue Queue `json:"queue"`
	Time  int64 `json:"time"` // Unix milliseconds.
}

// Pull asks for messages that match the consumer's subscription.
type Pull struct {
	From  Position `json:"from"`
	Limit int      `json:"limit"`
}

// Pulled is the result of a Pull.
type Pulled struct {
	OffsetIllegal bool       `json:"offsetIllegal"`
	Next          int64      `json:"next"`
	Min           int64      `json:"min"`
	Max           int64      `json:"max"`
	Deliveries    []Delivery `json:"deliveries"`
}

// Topic is a topic's settings.
type Topic struct {
	Name   string `json:"name"`
	Queues int    `json:"queues"`
}

// Group is a consumer group's settings.
type Group struct {
	Name        string  `json:"name"`
	RetryLimit  int     `json:"retryLimit"`
	RetryDelays []int64 `json:"retryDelays,omitempty"` // Milliseconds. Only PutGroup has them.
}

// Query finds messages of a topic by one of its other fields.
type Query struct {
	Topic    string `json:"topic"`
	Key      string `json:"key,omitempty"`
	ID       string `json:"id,omitempty"`
	OffsetID string `json:"offsetId,omitempty"`
}
