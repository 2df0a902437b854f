package client

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/internal/wire"
)

// SetTopic creates a topic or changes its number of queues.
func SetTopic(topic string, queues int64) Call {
	request := history.Request{Kind: history.SetTopic, Topic: topic, Value: queues}
	return Call{code: wire.UpdateTopic, requests: []history.Request{request}, fields: func(e *wire.Encoder) {
		const readAndWrite = 6
		e.Text("topic", topic)
		e.Text("defaultTopic", "TBW102")
		e.Int("readQueueNums", queues)
		e.Int("writeQueueNums", queues)
		e.Int("perm", readAndWrite)
		e.Text("topicFilterType", "SINGLE_TAG")
		e.Text("order", "false")
	}}
}

// DeleteTopic deletes a topic with its messages and offsets.
func DeleteTopic(topic string) Call {
	request := history.Request{Kind: history.DeleteTopic, Topic: topic}
	return Call{code: wire.DeleteTopicInBroker, requests: []history.Request{request}, fields: func(e *wire.Encoder) { e.Text("topic", topic) }}
}

// DescribeTopic returns how many queues a topic has, or 0 if there is none.
func (t Target) DescribeTopic(topic string) (queues int64, err error) {
	c, err := t.connect(t.NameServer)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	var list struct{ TopicList []string }
	var route struct {
		QueueDatas [1]struct{ WriteQueueNums int64 }
	}
	end := t.History.Begin(history.Request{Kind: history.DescribeTopic, Topic: topic})
	// Every valid name has a route, so only the list tells whether the topic exists.
	if _, err = c.Do(Call{code: wire.GetAllTopics, parse: intoJSON(&list)}); err == nil && slices.Contains(list.TopicList, topic) {
		_, err = c.Do(Call{code: wire.GetRoute, parse: intoJSON(&route), fields: func(e *wire.Encoder) { e.Text("topic", topic) }})
	}
	if queues = route.QueueDatas[0].WriteQueueNums; err == nil {
		end(history.Reply{Outcome: history.OK, Value: queues})
	}
	return queues, err
}

func intoJSON[T any](value *T) func(*wire.Frame, *history.Reply) error {
	return func(frame *wire.Frame, _ *history.Reply) error {
		if frame.Code != wire.Success {
			// A broker that has failed knows of no leader.
			return fmt.Errorf("%w: code %d: %s", ErrDisconnected, frame.Code, frame.Remark)
		}
		return json.Unmarshal(frame.Body, value)
	}
}
