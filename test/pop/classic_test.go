//go:build java

package pop

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/harness"
)

// scene is a broker whose topic has one queue, and what has been sent to it.
type scene struct {
	*testing.T
	broker *harness.Apogee
	sent   int
}

func (s *scene) call(call func(*harness.Conn) (wire.Frame, error)) {
	s.Helper()
	conn, err := harness.Dial(s.Context(), s.broker.Broker)
	must(s.T, err)
	defer conn.Close()
	reply, err := call(conn)
	if must(s.T, err); reply.Code != wire.Success {
		s.Fatalf("code %d: %s", reply.Code, reply.Remark)
	}
}

func (s *scene) request(code wire.Code, fields, body harness.Fields) {
	s.Helper()
	encoded, err := json.Marshal(body)
	must(s.T, err)
	s.call(func(c *harness.Conn) (wire.Frame, error) { return c.Call(s.Context(), code, fields, encoded) })
}

func (s *scene) send(body, tag string) {
	s.Helper()
	s.call(func(c *harness.Conn) (wire.Frame, error) {
		return c.Send(s.Context(), harness.Message{Topic: "orders", ID: body, Body: body, Properties: []string{message.PropertyTag, tag}})
	})
}

// sendNext returns the event that its first delivery starts with.
func (s *scene) sendNext() string {
	s.Helper()
	s.sent++
	s.send(fmt.Sprint("m", s.sent), "wanted")
	return fmt.Sprint("m", s.sent, " 0")
}

func (s *scene) group() admin.Group {
	s.Helper()
	group, err := adminclient.Get[admin.Group](s.Context(), &adminclient.Client{Addresses: []string{s.broker.HTTP}}, "groups/billing", nil)
	must(s.T, err)
	return group
}

func TestClassicJavaConsumersInPopMode(t *testing.T) {
	t.Parallel()
	s := &scene{T: t, broker: harness.Serve(t, harness.ApogeeConfig{})}
	s.request(wire.UpdateTopic, harness.Fields{"topic": "orders", "readQueueNums": 1, "writeQueueNums": 1, "perm": 6}, nil)
	s.request(wire.UpdateGroup, nil, harness.Fields{"groupName": "billing", "consumeEnable": true, "retryMaxTimes": 1})
	s.send("poison", "wanted")
	s.send("other", "unwanted")
	p := startProgram(t, harness.Java5.Artifacts[0], "Receivers.java", "Receivers", s.broker.NameServer, s.broker.Broker)

	harness.Await(p, patience, "three consumers share one queue", func() bool {
		p.await("received " + s.sendNext())
		var takers []string
		for _, event := range p.events("received ") {
			takers = append(takers, event[strings.LastIndex(event, " ")+1:])
		}
		return distinct(takers) == "a, b, c"
	})
	p.await("received poison 0", "received poison 1")
	harness.Await(p, patience, "all is finished, and the poison is a dead letter", func() bool {
		g := s.group()
		return g.Lag == 0 && g.DeadLetters == 1
	})

	must(t, s.broker.Restart(t.Context()))
	p.await("received " + s.sendNext())
	equal(t, "deliveries", len(p.events("received ")), s.sent+2)

	s.request(wire.SetRequestMode, nil, harness.Fields{"consumerGroup": "billing", "topic": "orders", "mode": "PULL"})
	var last []string
	harness.Await(p, patience, "the consumers pull", func() bool {
		last = append(last, s.sendNext())
		return len(p.events("pulled ")) > 0
	})
	harness.Await(p, patience, "nothing is skipped", func() bool {
		return !slices.ContainsFunc(last, func(event string) bool { return len(p.events("received "+event))+len(p.events("pulled "+event)) == 0 })
	})
	equal(t, "deliveries of the first, after the move", len(p.events("pulled m1 "))+len(p.events("pulled poison ")), 0)
}
