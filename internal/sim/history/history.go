// Package history records what clients asked of a broker and what they were
// told, and checks that against the broker's promises.
//
// It knows nothing of protocols or files. It relies on three habits of whoever
// records: each message has its own id, no request is repeated, and nothing else
// is asked about a topic while it is being deleted.
package history

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/env"
)

// Kind says what an operation does.
type Kind int

// The kinds of operation, with the fields of Request and Reply that each uses besides Topic.
const (
	Send          Kind = iota // Queue, Payloads → Messages.
	Pull                      // Queue, Value (offset), Tag → Messages, Value (next offset), Min, Max, Moved.
	Lookup                    // Payloads (the one sought) → Messages.
	Commit                    // Queue, Group, Value (offset).
	QueryOffset               // Queue, Group → Value (offset; 0 or a place to start if none).
	SetTopic                  // Value (queues).
	DeleteTopic               //
	DescribeTopic             // → Value (queues, 0 if there is no such topic).
	Lock                      // Queue, Tag (the client) → Value (1 if granted).
	Unlock                    // Queue, Tag.

	// Each of these asks for one copy of its payload in Topic and Queue. CheckHeld judges them.
	Timer      // Payloads, Delay → Messages, Handle.
	Half       // Payloads, Delay (from the commit) → Messages.
	Retry      // Payloads, Value (the copy's count of retries), Delay.
	DeadLetter // Payloads, Value (the same).

	// Each of these is about the timer or half message with its payload.
	Recall
	Confirm // The commit of a transaction.
	Rollback
	Asked // The broker's check-back. Value is a tick from before it was sent.
)

// Outcome is what a client knows about an operation's effect.
type Outcome int

// The outcomes. Without a reply it is Unknown, and an error code means Refused.
const (
	Unknown Outcome = iota
	OK
	Refused
)

// Payload stands for a message's content.
type Payload struct {
	ID     int64
	Tag    string
	Digest uint32 // Of the body and all properties.
}

// Message is a payload and the place that the broker says it has.
type Message struct {
	Payload
	Topic            string
	Queue            int32
	Offset, Position int64
}

// Copy is a message as a reader of held messages finds it.
type Copy struct {
	Message
	BodySize int
	Retries  int64
	Stored   time.Time
}

// Request is what a client asked.
type Request struct {
	Kind              Kind
	Topic, Group, Tag string
	Queue             int32
	Value             int64
	Payloads          []Payload
	Delay             time.Duration
}

// Reply is what a client was told.
type Reply struct {
	Outcome         Outcome
	Remark          string
	Unavailable     bool // The refusal says only that no leader could be asked.
	Messages        []Message
	Value, Min, Max int64
	Moved           bool
	Copies          []Copy // Of a pull.
	Handle          string // What recalls a timer.
}

// Tick orders the events of a history.
type Tick int64

const never Tick = math.MaxInt64

// Op is one attempt.
type Op struct {
	Request
	Reply
	Call, Return   Tick
	Started, Ended time.Time
}

// History is a growing list of operations, to which any goroutine may add.
type History struct {
	clock     env.Clock
	retention time.Duration

	mu        sync.Mutex
	ops       []Op
	now       Tick
	faults    []Tick
	finalRead Tick
}

// New starts the history of a broker that reads clock and keeps messages for at least retention.
func New(clock env.Clock, retention time.Duration) *History {
	return &History{clock: clock, retention: retention, finalRead: never}
}

func (h *History) tick(event func(now Tick)) Tick {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.now++
	event(h.now)
	return h.now
}

// Now returns the time on the broker's clock.
func (h *History) Now() time.Time { return h.clock() }

// NewID returns a number above all that it returned before.
func (h *History) NewID() int64 { return int64(h.tick(func(Tick) {})) }

// Begin records a request that is about to leave. Its outcome is unknown until end is called.
func (h *History) Begin(request Request) (end func(Reply)) {
	var i int
	h.tick(func(now Tick) {
		i = len(h.ops)
		h.ops = append(h.ops, Op{Request: request, Call: now, Return: never, Started: h.clock()})
	})
	return func(reply Reply) {
		h.tick(func(now Tick) { h.ops[i].Reply, h.ops[i].Return, h.ops[i].Ended = reply, now, h.clock() })
	}
}

// Fault records that the test harmed the broker.
func (h *History) Fault() { h.tick(func(now Tick) { h.faults = append(h.faults, now) }) }

// BeginFinalRead records that every message that is kept will now be pulled.
func (h *History) BeginFinalRead() { h.tick(func(now Tick) { h.finalRead = now }) }

// Freeze calls snapshot while no event can be recorded, and returns that moment.
func (h *History) Freeze(snapshot func()) Tick { return h.tick(func(Tick) { snapshot() }) }

// Fork returns the history as it was at a moment, to go on from there on another clock.
func (h *History) Fork(moment Tick, clock env.Clock) *History {
	h.mu.Lock()
	defer h.mu.Unlock()
	fork := New(clock, h.retention)
	fork.now = moment
	fork.faults = slices.DeleteFunc(slices.Clone(h.faults), func(at Tick) bool { return at > moment })
	for _, op := range h.ops {
		if op.Call > moment {
			break
		}
		if op.Return > moment {
			op.Reply, op.Return = Reply{}, never
		}
		fork.ops = append(fork.ops, op)
	}
	return fork
}

// Ops returns the operations in the order of their calls.
func (h *History) Ops() []Op {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.ops)
}

// Count returns how many operations of a kind had an outcome.
func (h *History) Count(kind Kind, outcome Outcome) (n int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := range h.ops {
		if h.ops[i].Kind == kind && h.ops[i].Outcome == outcome {
			n++
		}
	}
	return n
}
