package client

import (
	"fmt"
	"strconv"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	maxRetries = 2
	// defaultLevel lets the broker choose: level 3 for a first retry, and then each next one.
	defaultLevel = 0
	giveUpLevel  = -1
)

// Where held messages arrive.
var (
	heldQueues = []Queue{{"reminders", 0}, {"reminders", 1}}
	retryQueue = Queue{Topic: naming.RetryTopic(Group)}
	deadQueue  = Queue{Topic: naming.DeadLetterTopic(Group)}
)

// DelayLevels are the levels that the broker must have.
var DelayLevels = []time.Duration{time.Millisecond, LongestDelay, 20 * time.Millisecond, 40 * time.Millisecond}

func (q Queue) holdRequest(kind history.Kind, m *message.Message, delay time.Duration) history.Request {
	request := q.request(kind, int64(m.Reconsumes))
	request.Payloads, request.Delay = []history.Payload{payloadOf(m)}, delay
	return request
}

func (t Target) newHeld(bodySize int) (Queue, message.Message) {
	id := t.History.NewID()
	return heldQueues[id%int64(len(heldQueues))], compose(id, bodySize)
}

// Timer sends a new message that is due after a delay. It must be made at once.
func (t Target) Timer(bodySize int, delay time.Duration) Call {
	q, m := t.newHeld(bodySize)
	name, value := "TIMER_DELAY_MS", delay.Milliseconds()
	if way := m.Flag % 3; way > 0 {
		name, value = []string{"TIMER_DELIVER_MS", "__STARTDELIVERTIME"}[way-1], t.History.Now().Add(delay).UnixMilli()
	}
	m.Properties = m.Properties.With(name, fmt.Sprint(value))
	return sendCall(q, m, q.holdRequest(history.Timer, &m, delay))
}

// timerOfSize takes exactly that many bytes of the quota.
func (t Target) timerOfSize(size int64) Call {
	q, m := t.newHeld(0)
	m.Properties = m.Properties.With("DELAY", "1")
	m.Body = make([]byte, int(size)-message.Size(&m, q.Topic))
	return sendCall(q, m, q.holdRequest(history.Timer, &m, DelayLevels[0]))
}

// RecallOf withdraws the timer whose send had that reply.
func RecallOf(sent history.Reply) Call {
	m := sent.Messages[0]
	return Call{code: wire.RecallMessage, requests: about(history.Recall, m), fields: func(e *wire.Encoder) {
		e.Text("topic", m.Topic)
		e.Text("recallHandle", sent.Handle)
	}}
}

func about(kind history.Kind, m history.Message) []history.Request {
	return []history.Request{{Kind: kind, Topic: m.Topic, Payloads: []history.Payload{m.Payload}}}
}

// half begins a transaction that is first checked after its immunity, and delivered a delay after its commit.
func (t Target) half(bodySize int, immunity, delay time.Duration) Call {
	q, m := t.newHeld(bodySize)
	m.SysFlag = message.FlagHalf
	m.Properties = m.Properties.With("TRAN_MSG", "true").With(message.PropertyProducerGroup, producerGroup).
		With("CHECK_IMMUNITY_TIME_IN_SECONDS", fmt.Sprint(int(immunity.Seconds()))).
		With("TIMER_DELAY_MS", fmt.Sprint(delay.Milliseconds()))
	return sendCall(q, m, q.holdRequest(history.Half, &m, delay))
}

func settle(half history.Message, commit bool) Call {
	kind, outcome := history.Rollback, int64(wire.TransactionRollback)
	if commit {
		kind, outcome = history.Confirm, wire.TransactionCommit
	}
	return Call{code: wire.EndTransaction, requests: about(kind, half), fields: func(e *wire.Encoder) {
		e.Text("producerGroup", producerGroup)
		e.Int("commitLogOffset", half.Position)
		e.Int("commitOrRollback", outcome)
	}}
}

func producerHeartbeat() Call {
	return Call{code: wire.Heartbeat, body: fmt.Appendf(nil, `{"clientID":"writer","producerDataSet":[{"groupName":%q}]}`, producerGroup)}
}

// nextLife returns the copy that a failure should give, and the request for it.
func nextLife(failed history.Copy, level int) (message.Message, history.Request) {
	m := compose(failed.ID, failed.BodySize)
	m.Reconsumes = int32(failed.Retries) + 1
	if level == giveUpLevel || m.Reconsumes > maxRetries {
		return m, deadQueue.holdRequest(history.DeadLetter, &m, 0)
	}
	return m, retryQueue.holdRequest(history.Retry, &m, DelayLevels[levelOf(failed, level)-1])
}

func levelOf(failed history.Copy, level int) int {
	if level == defaultLevel {
		return 3 + int(failed.Retries)
	}
	return level
}

func sendBack(failed history.Copy, level int) Call {
	_, request := nextLife(failed, level)
	return Call{code: wire.SendBack, requests: []history.Request{request}, fields: func(e *wire.Encoder) {
		e.Text("group", Group)
		e.Int("offset", failed.Position)
		e.Int("delayLevel", int64(level))
		e.Int("maxReconsumeTimes", maxRetries)
	}}
}

// sendToRetry is the other road, on which the client makes the copy.
func sendToRetry(failed history.Copy, level int) Call {
	m, request := nextLife(failed, level)
	m.Properties = m.Properties.With("DELAY", strconv.Itoa(levelOf(failed, level)))
	return sendCall(retryQueue, m, request)
}
