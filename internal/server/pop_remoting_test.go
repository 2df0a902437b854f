package server_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

func popRequest() request {
	return about(wire.Pop).with("queueId", -1).with("maxMsgNums", 32).with("invisibleTime", 60_000).with("initMode", 0).with("exp", "*")
}

func aboutPopped(code wire.Code, m message.Stored) request {
	return about(code).with("queueId", m.Queue()).with("offset", m.QueueOffset()).with("extraInfo", string(m.Properties().Get("POP_CK")))
}

func setMode(mode string) request {
	return request{code: wire.SetRequestMode, body: fields{"consumerGroup": group, "topic": topic, "mode": mode}}
}

func (c *conn) assignment(id, strategy string) string {
	c.Helper()
	reply := c.do(request{code: wire.QueryAssignment, body: fields{"consumerGroup": group, "topic": topic, "clientId": id, "strategyName": strategy}})
	var body struct {
		MessageQueueAssignments []struct {
			Mode         string
			MessageQueue struct {
				BrokerName string
				QueueID    int
			}
		}
	}
	equal(c, "error", json.Unmarshal(reply.body, &body), nil)
	var share strings.Builder
	for _, a := range body.MessageQueueAssignments {
		fmt.Fprint(&share, a.Mode, " ", a.MessageQueue.BrokerName, ":", a.MessageQueue.QueueID, ";")
	}
	return share.String()
}

func TestClassicClientReceivesMessageByMessage(t *testing.T) {
	run(t, func(r *rig) {
		r.sendAll("a b c d")
		c := r.connect()
		got := c.do(popRequest()).messages()
		c.do(aboutPopped(wire.Ack, got[0]))
		c.do(aboutPopped(wire.ChangeInvisible, got[1]).with("invisibleTime", 5000))
		c.refuses(wire.ReceiptRefused, "another receipt", aboutPopped(wire.Ack, got[1]))
		c.refuses(wire.ReceiptRefused, "receipt", aboutPopped(wire.Ack, got[2]).with("extraInfo", "nonsense"))
		seal, _ := strconv.Atoi(strings.Fields(string(got[2].Properties().Get("POP_CK")))[3])
		c.do(request{code: wire.AckBatch, body: fields{"acks": []fields{{"c": group, "t": topic, "q": 0, "rq": seal, "so": 1, "b": []byte{0b110}}}}})
		r.standsAt(1, 0, 1, 0)

		equal(r, "rest", c.expect(wire.PollingTimeout, popRequest()).number("restNum"), 0)
		again := c.do(popRequest().with("pollTime", 15_000))
		equal(r, "again", fmt.Sprint(again.bodies(), again.messages()[0].Message().Reconsumes), "b1")
		c.refuses(wire.InvalidParameter, "invisible time", popRequest().with("invisibleTime", int64(1<<62)))
	})
}

func TestReceiveOfAClientThatHasGoneTakesNothing(t *testing.T) {
	run(t, func(r *rig) {
		closed, left := r.connect(), member(r, consumer{id: "left"})
		closed.start(popRequest().with("pollTime", 15_000))
		waiting := left.start(popRequest().with("pollTime", 15_000))
		equal(r, "pending", isPending(waiting), true)
		equal(r, "members", r.popBroker().MemberCount(group), 2)
		closed.socket.Close()
		left.do(about(wire.UnregisterClient).with("clientID", "client-left"))
		left.await(wire.PollingTimeout, waiting)
		time.Sleep(time.Second)
		equal(r, "members", r.popBroker().MemberCount(group), 0)
		r.sendAll("a")
		r.receiver("c").gets("a")
	})
}

func TestBrokerAssignsQueuesOfAllMastersAsTheModeSays(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		one, other := m.master("a"), m.master("a")
		one.do(consumer{id: "1"}.heartbeat())
		other.do(consumer{id: "2"}.heartbeat())
		time.Sleep(time.Minute)
		equal(m, "by halves", other.assignment("client-2", "AVG"), "PULL b:0;PULL b:1;PULL b:2;PULL b:3;")
		equal(m, "in turn", one.assignment("client-1", "AVG_BY_CIRCLE"), "PULL a:0;PULL a:2;PULL b:0;PULL b:2;")
		one.do(setMode("POP"))
		equal(m, "message by message", other.assignment("client-2", "AVG"), "POP a:-1;POP b:-1;")
		one.refuses(wire.InvalidParameter, "PULL or POP", setMode("PUSH"))
	})
}

func TestFollowerRelaysReceivesAndReceiptsOutlastTheLeader(t *testing.T) {
	runCluster(t, func(m *masters) {
		c := m.master("c")
		waiting := c.start(popRequest().with("pollTime", 15_000))
		c.do(send("a"))
		got := c.await(wire.Success, waiting).messages()
		m.giveLead("b")
		c.do(aboutPopped(wire.Ack, got[0]))
		m.giveLead("a")
		time.Sleep(time.Minute)
		c.expect(wire.PollingTimeout, popRequest())
	})
}
