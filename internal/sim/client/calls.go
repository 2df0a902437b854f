package client

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/internal/wire"
)

// Group is the consumer group of all pulls and commits.
const Group = "readers"

const producerGroup = "writers"

// Queue names one queue of a topic.
type Queue struct {
	Topic  string
	Number int32
}

func (q Queue) request(kind history.Kind, value int64) history.Request {
	return history.Request{Kind: kind, Topic: q.Topic, Queue: q.Number, Group: Group, Value: value}
}

func (q Queue) addFields(e *wire.Encoder) {
	e.Text("consumerGroup", Group)
	e.Text("topic", q.Topic)
	e.Int("queueId", int64(q.Number))
}

// Send sends one new message of the given body size, or with several sizes a batch.
func (t Target) Send(q Queue, bodySizes ...int) Call {
	request, isBatch := q.request(history.Send, 0), len(bodySizes) > 1
	var outer message.Message
	for _, size := range bodySizes {
		m := compose(t.History.NewID(), size)
		request.Payloads = append(request.Payloads, payloadOf(&m))
		if isBatch {
			outer.Body = message.AppendBatchEntry(outer.Body, &m)
		} else {
			outer = m
		}
	}
	return sendCall(q, outer, request)
}

// Filler sends a body of zeros, which takes no memory on the fake disk. The history
// does not see it, so its topic must be one of its own.
func Filler(q Queue, bodySize int) Call {
	call := sendCall(q, message.Message{Body: make([]byte, bodySize)}, history.Request{})
	call.requests, call.parse = nil, nil
	return call
}

func sendCall(q Queue, outer message.Message, request history.Request) Call {
	isBatch := len(request.Payloads) > 1
	call := Call{code: wire.SendMessageV2, body: outer.Body, requests: []history.Request{request}}
	if isBatch {
		call.code = wire.SendBatchMessage
	}
	call.fields = func(e *wire.Encoder) {
		e.Text("a", producerGroup)
		e.Text("b", q.Topic)
		e.Text("c", "TBW102")
		e.Int("d", 4)
		e.Int("e", int64(q.Number))
		e.Int("f", int64(outer.SysFlag))
		e.Int("g", time.Now().UnixMilli())
		e.Int("h", int64(outer.Flag))
		e.Bytes("i", outer.Properties)
		e.Int("j", int64(outer.Reconsumes))
		e.Int("l", maxRetries)
		e.Text("m", strconv.FormatBool(isBatch))
	}
	call.parse = func(frame *wire.Frame, reply *history.Reply) (err error) {
		if frame.Code == wire.Success {
			reply.Handle = string(frame.Field("recallHandle"))
			reply.Messages, err = parsePlaces(frame, request)
		}
		return err
	}
	return call
}

func parsePlaces(frame *wire.Frame, send history.Request) ([]history.Message, error) {
	args := frame.Args()
	ids, queue, first := strings.Split(args.Text("msgId"), ","), args.Int32("queueId"), args.Int64("queueOffset")
	if len(ids) != len(send.Payloads) {
		return nil, fmt.Errorf("%d ids for %d messages", len(ids), len(send.Payloads))
	}
	places := make([]history.Message, len(ids))
	for i, id := range ids {
		_, position, valid := message.ParseID(id)
		if !valid {
			return nil, fmt.Errorf("%q is no offset id", id)
		}
		places[i] = history.Message{Payload: send.Payloads[i], Topic: send.Topic, Queue: queue, Offset: first + int64(i), Position: position}
	}
	return places, args.Err()
}

// PullOptions are the extras of a pull. The zero value asks for all messages and does not wait.
type PullOptions struct {
	Tag    string
	Wait   time.Duration
	Commit int64 // An offset that rides along, unless it is 0.
}

// Pull reads a queue from an offset on.
func Pull(q Queue, offset int64, options PullOptions) Call {
	request, flags, subscription := q.request(history.Pull, offset), int64(wire.PullHasSubscription), "*"
	if options.Tag != "" {
		request.Tag, subscription = options.Tag, options.Tag
	}
	if options.Wait > 0 {
		flags |= wire.PullMayWait
	}
	requests := []history.Request{request}
	if options.Commit != 0 {
		flags |= wire.PullCommitsOffset
		requests = append(requests, q.request(history.Commit, options.Commit))
	}
	parse := func(frame *wire.Frame, reply *history.Reply) error {
		err := parsePull(frame, reply)
		if frame.Code == wire.PullRetryImmediately && reply.Value == offset {
			reply.Outcome, reply.Unavailable = history.Refused, true // It says only to ask again.
		}
		return err
	}
	return Call{code: wire.PullMessage, requests: requests, parse: parse, fields: func(e *wire.Encoder) {
		q.addFields(e)
		e.Int("queueOffset", offset)
		e.Int("maxMsgNums", 32)
		e.Int("sysFlag", flags)
		e.Int("commitOffset", options.Commit)
		e.Int("suspendTimeoutMillis", options.Wait.Milliseconds())
		e.Text("subscription", subscription)
		e.Int("subVersion", 0)
		e.Text("expressionType", "TAG")
	}}
}

func parsePull(frame *wire.Frame, reply *history.Reply) error {
	switch frame.Code {
	case wire.Success, wire.PullNotFound, wire.PullRetryImmediately, wire.PullOffsetMoved:
		args := frame.Args()
		reply.Outcome, reply.Moved = history.OK, frame.Code == wire.PullOffsetMoved
		reply.Value, reply.Min, reply.Max = args.Int64("nextBeginOffset"), args.Int64("minOffset"), args.Int64("maxOffset")
		return errors.Join(parseMessages(frame.Body, reply), args.Err())
	}
	return nil
}

// NewOffset returns an offset to commit. It never repeats and lies beyond every
// queue's end, so that a read shows which commit it comes from.
func (t Target) NewOffset() int64 { return 1e12 + t.History.NewID() }

// Commit stores the group's offset.
func Commit(q Queue, offset int64) Call {
	return Call{code: wire.UpdateConsumerOffset, requests: []history.Request{q.request(history.Commit, offset)}, fields: func(e *wire.Encoder) {
		q.addFields(e)
		e.Int("commitOffset", offset)
	}}
}

// QueryOffset reads the group's offset.
func QueryOffset(q Queue) Call {
	return Call{
		code: wire.QueryConsumerOffset, requests: []history.Request{q.request(history.QueryOffset, 0)}, fields: q.addFields,
		parse: func(frame *wire.Frame, reply *history.Reply) error {
			args := frame.Args()
			switch frame.Code {
			case wire.Success:
				reply.Value = args.Int64("offset")
			case wire.QueryNotFound:
				reply.Outcome = history.OK
			default:
				return fmt.Errorf("code %d (%s), which Java clients take for no offset", frame.Code, frame.Remark)
			}
			return args.Err()
		},
	}
}

// Lookups seek a message by its key, by its unique id and, if it is known, by its position.
func Lookups(m history.Message, knowsPosition bool) []Call {
	byKey := func(key string, unique bool) Call {
		return lookup(wire.QueryMessage, m, func(e *wire.Encoder) {
			e.Text("topic", m.Topic)
			e.Text("key", key)
			e.Int("maxNum", 32)
			e.Int("beginTimestamp", 0)
			e.Int("endTimestamp", math.MaxInt64)
			e.Text("_UNIQUE_KEY_QUERY", strconv.FormatBool(unique))
		})
	}
	calls := []Call{byKey(key(m.ID), false), byKey(uniqueID(m.ID), true)}
	if knowsPosition {
		calls = append(calls, lookup(wire.ViewMessage, m, func(e *wire.Encoder) { e.Int("offset", m.Position) }))
	}
	return calls
}

func lookup(code wire.Code, m history.Message, fields func(*wire.Encoder)) Call {
	request := history.Request{Kind: history.Lookup, Topic: m.Topic, Payloads: []history.Payload{m.Payload}}
	return Call{code: code, requests: []history.Request{request}, fields: fields, parse: func(frame *wire.Frame, reply *history.Reply) error {
		// A missing position has no code of its own, so it stays a refusal.
		if frame.Code == wire.QueryNotFound {
			reply.Outcome = history.OK
		}
		return parseMessages(frame.Body, reply)
	}}
}
