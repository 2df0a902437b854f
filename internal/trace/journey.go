// Package trace answers "where is my message?".

// Nothing is written for each message. A Recorder gathers what consumers were given
// as ranges of offsets, and each broker group looks up the Facts about one key.
// Assemble makes a Journey of the facts of all of them. The package does no I/O.
package trace

import "time"

// Journey is all that is known of the messages with one key or id.
type Journey struct {
	Key string `json:"key"`
	// Messages are oldest first. If there are none, Searches say how far back that is certain.
	Messages []Message `json:"messages"`
	Searches []Search  `json:"searches"`
}

// Search says how far one broker group has looked.
type Search struct {
	Broker string `json:"broker"`
	// Since is the time from which every message was looked at. It is zero if that is
	// all that the group has ever stored, or kept out as a duplicate.
	Since time.Time `json:"since,omitzero"`
	// Cut says that the search ended at its budget, and not at the oldest message kept.
	Cut bool `json:"cut,omitempty"`
	// HistorySince is the time from which deliveries are on record. It is zero if none has been dropped.
	HistorySince time.Time `json:"historySince,omitzero"`
}

// Message is one send, with all the copies that timers, transactions and retries have made of it.
type Message struct {
	ID    string   `json:"id"`
	Topic string   `json:"topic"`
	Tag   string   `json:"tag,omitempty"`
	Keys  []string `json:"keys,omitempty"`
	// Size is that of the body as it is stored.
	Size   int       `json:"size"`
	Sender Sender    `json:"sender,omitzero"`
	Born   time.Time `json:"born,omitzero"`
	// Place is where it is queued or held. For a Duplicate it is that of the original.
	Place  Place  `json:"place,omitzero"`
	Status Status `json:"status"`
	// Due is set while it is Timed.
	Due time.Time `json:"due,omitzero"`
	// Original is the id of the message that a Duplicate repeats, if that is still kept.
	Original string `json:"original,omitempty"`
	// Steps are those that concern no group, in order.
	Steps  []Step  `json:"steps"`
	Groups []Group `json:"groups"`
}

// Sender says who sent a message. Only Host is always known.
type Sender struct {
	Host    string `json:"host,omitempty"`
	Client  string `json:"client,omitempty"`
	Group   string `json:"group,omitempty"`
	Account string `json:"account,omitempty"`
}

// Place is where one copy of a message lies.
type Place struct {
	Broker string `json:"broker"`
	Topic  string `json:"topic"`
	Queue  int32  `json:"queue"`
	// Offset is -1 for a copy that is held back.
	Offset   int64 `json:"offset"`
	Position int64 `json:"position"`
}

// Status says whether a message has reached its queue, and if not, why.
type Status string

// The statuses.
const (
	Queued Status = "queued"
	// Timed, Uncommitted and Unresolved are still pending. Nobody is asked about an Unresolved one any more.
	Timed       Status = "timed"
	Uncommitted Status = "uncommitted"
	Unresolved  Status = "unresolved"
	RolledBack  Status = "rolled-back"
	Recalled    Status = "recalled"
	Duplicate   Status = "duplicate"
	// Refused was answered with an error, which its step has.
	Refused Status = "refused"
	// Missing is known only from clients' own traces.
	Missing Status = "missing"
	// Withdrawn is no longer held and was never queued, and the history does not say why.
	Withdrawn Status = "withdrawn"
	// Expired has been deleted by retention.
	Expired Status = "expired"
	// Deleted has gone with its topic.
	Deleted Status = "deleted"
)

// Statuses lists them all.
var Statuses = []Status{Queued, Timed, Uncommitted, Unresolved, RolledBack, Recalled, Duplicate, Refused, Missing, Withdrawn, Expired, Deleted}

// Group is what became of a message in one consumer group.
type Group struct {
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	// Backlog counts the messages before it that a Waiting group has not finished.
	Backlog int64 `json:"backlog,omitempty"`
	// Paused and Offline may say why it is Waiting.
	Paused  bool `json:"paused,omitempty"`
	Offline bool `json:"offline,omitempty"`
	// Filter goes with Filtered, By with Skipped, and Due with Retrying.
	Filter string    `json:"filter,omitempty"`
	By     string    `json:"by,omitempty"`
	Due    time.Time `json:"due,omitzero"`
	Steps  []Step    `json:"steps"`
}

// Outcome is where a message stands with a group.
type Outcome string

// The outcomes.
const (
	// Acknowledged is the consumer's word on this very message.
	Acknowledged Outcome = "acknowledged"
	// CommittedPast was delivered, and the group has committed an offset after it.
	CommittedPast Outcome = "committed-past"
	// Delivered has been handed to a member, which has not finished it or does not tell.
	Delivered    Outcome = "delivered"
	Retrying     Outcome = "retrying"
	DeadLettered Outcome = "dead-lettered"
	Waiting      Outcome = "waiting"
	Filtered     Outcome = "filtered"
	// Skipped was passed over by a reset of the group's offsets.
	Skipped       Outcome = "skipped"
	BeforeStart   Outcome = "before-start"
	ExpiredUnread Outcome = "expired-unread"
	// Unrecorded has no delivery on record, and the group is past it or does not tell what it has read.
	Unrecorded Outcome = "unrecorded"
	// Reported is for a group that is known only from its clients' own traces.
	Reported Outcome = "reported"
)

// Outcomes lists them all.
var Outcomes = []Outcome{
	Acknowledged, CommittedPast, Delivered, Retrying, DeadLettered, Waiting, Filtered, Skipped, BeforeStart, ExpiredUnread, Unrecorded, Reported,
}

// Step is one thing that happened. Its Kind says which other fields it has.
type Step struct {
	Kind Kind      `json:"kind"`
	Time time.Time `json:"time"`
	// Until is set if it is known only to have happened from Time to Until.
	Until time.Time `json:"until,omitzero"`
	// Who is a client's id or address, or an operator.
	Who    string    `json:"who,omitempty"`
	Detail string    `json:"detail,omitempty"`
	Due    time.Time `json:"due,omitzero"`
	// Count numbers a delivery, a retry or a check, from 1.
	Count  int     `json:"count,omitempty"`
	Place  Place   `json:"place,omitzero"`
	Record *Record `json:"record,omitempty"`
}

// Kind names a step. Kinds are stored.
type Kind string

// The steps of a message.
const (
	StepSent       Kind = "sent"     // Who. The time is by the sender's clock.
	StepStored     Kind = "stored"   // Place.
	StepTimed      Kind = "timed"    // Due, if it is known.
	StepReleased   Kind = "released" // Place. Its time has come.
	StepRecalled   Kind = "recalled"
	StepPrepared   Kind = "prepared"    // Place. The half message of a transaction.
	StepChecked    Kind = "checked"     // Who, Count.
	StepUnresolved Kind = "unresolved"  // Detail, if it is not for want of an answer.
	StepCommitted  Kind = "committed"   // Who, if an operator. Place, unless it has a delay.
	StepRolledBack Kind = "rolled-back" // Who, if an operator.
	StepResent     Kind = "resent"      // Who. The send was repeated, and stored once.
	StepDuplicate  Kind = "duplicate"   // Detail: its business key. Place: the original.
	StepRefused    Kind = "refused"     // Detail: the error.
	StepExpired    Kind = "expired"
)

// The steps of a message in a group.
const (
	StepDelivered    Kind = "delivered"      // Who, Count. In answer to a pull.
	StepReceived     Kind = "received"       // Who, Count. With a receipt, to be acknowledged.
	StepExtended     Kind = "extended"       // Who. Its invisible time was changed.
	StepAcknowledged Kind = "acknowledged"   // Who.
	StepFiltered     Kind = "filtered"       // Who. Detail: the filter.
	StepPassed       Kind = "committed-past" // Who.
	StepStarted      Kind = "started-after"  // Who. The group's first offset lies after it.
	StepSkipped      Kind = "skipped"        // Who. A reset moved the group past it.
	StepRewound      Kind = "rewound"        // Who. A reset moved the group back before it.
	StepRetried      Kind = "retried"        // Count. Due, if it is known.
	StepDiverted     Kind = "diverted"       // It was copied for a member with another subscription.
	StepDeadLettered Kind = "dead-lettered"  // Place.
	StepReplayed     Kind = "replayed"       // From the dead letters.
	StepRedelivered  Kind = "redelivered"    // Who.
)

// The steps that clients report in their own traces. Each has Who and Record, the
// Place of the trace message and, as Detail, the account that sent it to a shared topic.
const (
	StepClientSent     Kind = "client-sent"
	StepClientEnded    Kind = "client-ended-transaction"
	StepClientRecalled Kind = "client-recalled"
	StepClientBegan    Kind = "client-began"
	StepClientFinished Kind = "client-finished"
)

// Kinds lists them all.
var Kinds = []Kind{
	StepSent, StepStored, StepTimed, StepReleased, StepRecalled, StepPrepared, StepChecked, StepUnresolved, StepCommitted, StepRolledBack,
	StepResent, StepDuplicate, StepRefused, StepExpired,
	StepDelivered, StepReceived, StepExtended, StepAcknowledged, StepFiltered, StepPassed, StepStarted, StepSkipped, StepRewound,
	StepRetried, StepDiverted, StepDeadLettered, StepReplayed, StepRedelivered,
	StepClientSent, StepClientEnded, StepClientRecalled, StepClientBegan, StepClientFinished,
}
