package remoting

import (
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/apogeemq/apogee/internal/wire"
)

// A session is the broker.Client of its connection.

// GroupChanged implements broker.Client.
func (s *session) GroupChanged(group string) {
	// If this is not sent, clients still divide the queues every 20 s.
	s.tell(wire.NotifyConsumersChanged, nil, func(e *wire.Encoder) { e.Text("consumerGroup", group) })
}

// Recheck implements broker.Client.
func (s *session) Recheck(group string) {
	s.recheckPulls(group)
	s.inquiries.wake(func(of string) bool { return of == group })
}

// startTime finds one property in a consumer's description of itself, which is not JSON.
var startTime = regexp.MustCompile(`"PROP_CONSUMER_START_TIMESTAMP"\s*:\s*"?(\d{1,19})`)

// Identify implements broker.Client.
func (s *session) Identify(group, clientID string) {
	s.askRunningInfo(group, clientID, func(reply *wire.Frame, err error) {
		var started int64
		if err == nil {
			if match := startTime.FindSubmatch(reply.Body); match != nil {
				started, _ = strconv.ParseInt(string(match[1]), 10, 64)
			}
		}
		// A call that fails at once ends here within Identify, under the registry's lock.
		go s.broker.Identified(s, group, started, err == nil)
	})
}

// askRunningInfo has a consumer describe itself.
func (s *session) askRunningInfo(group, clientID string, done func(*wire.Frame, error)) {
	s.call(wire.GetConsumerRunningInfo, nil, func(e *wire.Encoder) {
		e.Text("consumerGroup", group)
		e.Text("clientId", clientID)
		e.Text("jstackEnable", "false")
	}, done)
}

// ResetOffsets implements broker.Client.
func (s *session) ResetOffsets(group, topic string, offsets map[int32]int64) {
	var queues queueTable
	for _, queue := range slices.Sorted(maps.Keys(offsets)) {
		queues.put(messageQueue{s.broker.Name(), queue, topic}, offsets[queue])
	}
	// If this is not sent, the answer to a later pull moves the client.
	s.tell(wire.ResetConsumerOffsets, queues.in(nil), func(e *wire.Encoder) {
		e.Text("topic", topic)
		e.Text("group", group)
		e.Int("timestamp", 0)
		e.Text("isForce", "true")
	})
}
