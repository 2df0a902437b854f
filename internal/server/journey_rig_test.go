package server_test

import (
	"strings"
	"testing"

	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/trace"
)

// orderKey is the key of the message that a test follows.
const orderKey = "order-1"

func order(pairs ...string) request { return identified("a", append(pairs, "KEYS", orderKey)...) }

func journeyAt(t *testing.T, server *adminclient.Client, key string) trace.Journey {
	t.Helper()
	brokers, err := server.Brokers(t.Context())
	equal(t, "listing brokers", err, nil)
	journey, err := adminclient.Trace(t.Context(), brokers, key)
	equal(t, "tracing", err, nil)
	return journey
}

func (r *rig) journey(key string) trace.Journey {
	r.Helper()
	return journeyAt(r.T, r.API(), key)
}

// tells expects the outline of the order's journey, and returns its last message.
func (r *rig) tells(want string) trace.Message {
	r.Helper()
	journey := r.journey(orderKey)
	equal(r, "the journey", outline(journey), want)
	return journey.Messages[len(journey.Messages)-1]
}

// outline spells each message as "status(steps) group outcome(steps)".
func outline(journey trace.Journey) string {
	var messages []string
	for _, m := range journey.Messages {
		text := string(m.Status) + kindsOf(m.Steps)
		for _, g := range m.Groups {
			text += " " + g.Name + " " + string(g.Outcome) + kindsOf(g.Steps)
		}
		messages = append(messages, text)
	}
	return strings.Join(messages, "; ")
}

func kindsOf(steps []trace.Step) string {
	kinds := make([]string, len(steps))
	for i, step := range steps {
		kinds[i] = string(step.Kind)
	}
	return "(" + strings.Join(kinds, " ") + ")"
}

// member is a consumer that has joined the group.
func (r *rig) member(as consumer) *conn {
	c := r.connect()
	c.do(as.heartbeat())
	return c
}

// clientTrace is a trace message with one client's records about the order.
func clientTrace(toTopic string, records ...string) request {
	body := strings.ReplaceAll(strings.Join(records, "\x02")+"\x02", "|", "\x01")
	return send(body, "KEYS", "id-a "+orderKey).with("b", toTopic)
}

const (
	sharedTraces   = "RMQ_SYS_TRACE_TOPIC"
	regionalTraces = "rmq_sys_TRACE_DATA_local"

	pubRecord       = "Pub|946684900000|local|producers|orders|id-a|null|order-1|127.0.0.1:10911|1|2|0|null|true"
	subBeforeRecord = "SubBefore|946684901000|local|billing|r1|id-a|0|order-1"
	subAfterRecord  = "SubAfter|r1|id-a|30|true|order-1|0|"
)
