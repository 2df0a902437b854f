package server_test

import (
	"cmp"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

// The requests use these names unless a test changes them.
const (
	topic = "orders"
	group = "billing"
)

func properties(pairs ...string) (p message.Properties) {
	for i := 0; i < len(pairs); i += 2 {
		p = p.With(pairs[i], pairs[i+1])
	}
	return p
}

// send goes to queue 0, with properties given as names and values.
func send(body string, pairs ...string) request {
	return request{code: wire.SendMessageV2, body: body, fields: fields{"a": "producers", "b": topic, "e": 0, "f": 0, "g": 1, "h": 0, "i": string(properties(pairs...))}}
}

func sendBatch(messages ...message.Message) request {
	var body []byte
	for _, m := range messages {
		body = message.AppendBatchEntry(body, &m)
	}
	q := send(string(body)).with("m", true)
	q.code = wire.SendBatchMessage
	return q
}

// about is a request about queue 0.
func about(code wire.Code) request {
	return request{code: code, fields: fields{"consumerGroup": group, "topic": topic, "queueId": 0}}
}

func pull(offset int64) request {
	return about(wire.PullMessage).with("queueOffset", offset).with("maxMsgNums", 32).with("sysFlag", wire.PullHasSubscription).with("subscription", "*")
}

func longPoll(offset int64) request {
	return pull(offset).with("sysFlag", wire.PullHasSubscription|wire.PullMayWait).with("suspendTimeoutMillis", 15_000)
}

func commit(offset int64) request {
	return about(wire.UpdateConsumerOffset).with("commitOffset", offset)
}

func putTopic(queues int) request {
	return about(wire.UpdateTopic).with("readQueueNums", queues).with("writeQueueNums", queues).with("perm", 6)
}

func findKey(key string) request {
	return about(wire.QueryMessage).with("key", key).with("maxNum", 32).with("beginTimestamp", 0).with("endTimestamp", int64(1<<63-1))
}

func findAt(position int64) request { return about(wire.ViewMessage).with("offset", position) }

// consumer is a push consumer that starts at "last", unless a field says otherwise.
type consumer struct{ id, topic, tags, from, kind, language string }

func (c consumer) heartbeat() request {
	return request{code: wire.Heartbeat, body: fields{"clientID": "client-" + c.id, "consumerDataSet": []fields{{
		"groupName": group, "consumeType": c.kind, "messageModel": "CLUSTERING", "consumeFromWhere": c.from,
		"subscriptionDataSet": []fields{{"topic": cmp.Or(c.topic, topic), "subString": c.tags, "expressionType": c.language, "subVersion": 5, "codeSet": []string{"1"}}},
	}}}}
}

func locking(code wire.Code, client string, queues ...int) request {
	var set []fields
	for _, queue := range queues {
		set = append(set, fields{"brokerName": "broker-a", "topic": topic, "queueId": queue})
	}
	return request{code: code, body: fields{"consumerGroup": group, "clientId": client, "mqSet": set}}
}
