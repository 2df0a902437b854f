package client

import (
	"bytes"
	"fmt"

	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/internal/wire"
)

const orderlyGroup = "orderly"

// Lock asks for a queue's lock. Its result has the value 1 if that was granted.
func Lock(q Queue, clientID string) Call {
	call := lockCall(wire.LockQueues, history.Lock, q, clientID)
	call.parse = func(frame *wire.Frame, reply *history.Reply) error {
		if bytes.Contains(frame.Body, []byte(q.Topic)) {
			reply.Value = 1
		}
		return nil
	}
	return call
}

// Unlock gives a lock up.
func Unlock(q Queue, clientID string) Call {
	return lockCall(wire.UnlockQueues, history.Unlock, q, clientID)
}

func lockCall(code wire.Code, kind history.Kind, q Queue, clientID string) Call {
	return Call{
		code: code, requests: []history.Request{{Kind: kind, Topic: q.Topic, Queue: q.Number, Tag: clientID}},
		body: fmt.Appendf(nil, `{"consumerGroup":%q,"clientId":%q,"mqSet":[{"brokerName":"broker-a","topic":%q,"queueId":%d}]}`, orderlyGroup, clientID, q.Topic, q.Number),
	}
}
