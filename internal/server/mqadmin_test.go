package server_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/server/servertest"
	"github.com/apogeemq/apogee/internal/wire"
)

// These tests are about what takes hours, or a client that misbehaves. Those in
// test/mqadmin run the real tool.

func (c *conn) tells(q request, wanted ...string) {
	c.Helper()
	body := string(c.do(q).body)
	for _, want := range wanted {
		if !strings.Contains(body, want) {
			c.Errorf("request %d was answered without %s: %.1000s", q.code, want, body)
		}
	}
}

func TestTrafficIsCountedInTheQueues(t *testing.T) {
	run(t, func(r *rig) {
		for _, pause := range []time.Duration{23 * time.Hour, 2 * time.Hour, 0} {
			r.connect().do(send("one"))
			r.sleepSwitchedOff(pause)
		}
		c, ask := r.connect(), request{code: wire.GetTraffic, fields: fields{}}
		c.do(commit(2))
		c.tells(ask.with("statsName", "TOPIC_PUT_NUMS").with("statsKey", topic), `"statsDay":{"sum":2,`, `"statsHour":{"sum":1,`)
		c.tells(ask.with("statsName", "GROUP_GET_NUMS").with("statsKey", topic+"@"+group), `"statsDay":{"sum":1,`, `"statsHour":{"sum":0,`)
		c.refuses(wire.InvalidParameter, "see /metrics", ask.with("statsName", "SNDBCK_PUT_NUMS"))
	})
}

func TestProgressShowsWhatIsInFlight(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(putTopic(1))
		c.do(consumer{id: "a\x1b[2J", tags: "*"}.heartbeat())
		for range 3 {
			c.do(send("one"))
		}
		c.do(commit(1))
		c.do(pull(1).with("maxMsgNums", 1))
		c.tells(about(wire.GetConsumeStats), `"brokerOffset":3,"consumerOffset":1,`, `"pullOffset":2}`)
		c.tells(about(wire.GetConsumerConnections), `"clientId":"client-a [2J"`)

		popping := func(code wire.Code) request { return about(code).with("consumerGroup", "poppers") }
		c.do(popping(wire.Pop).with("maxMsgNums", 2).with("invisibleTime", 60_000).with("pollTime", 0).with("bornTime", time.Now().UnixMilli()).with("initMode", 0))
		c.tells(popping(wire.GetConsumeStats), `"consumerOffset":0,`, `"pullOffset":2}`)
		c.tells(popping(wire.GetConsumerConnections), `"subscriptionTable":{"orders":`)
	})
}

func TestQuestionToADeafConsumerEndsAndHoldsNothingUp(t *testing.T) {
	run(t, func(r *rig) {
		r.connect().do(consumer{id: "deaf", tags: "*"}.heartbeat())
		tool := r.connect()
		asked := tool.start(about(wire.GetConsumerRunningInfo).with("clientId", "client-deaf"))
		tool.tells(about(wire.GetGroupConfig).with("group", group), `"groupName":"billing"`)
		equal(t, "waiting", isPending(asked), true)
		equal(t, "timed out", strings.Contains(tool.await(wire.SystemError, asked).Remark, "did not answer"), true)
	})
}

func TestLongListOfTopicsStopsAtItsFirstFault(t *testing.T) {
	run(t, func(r *rig) {
		var list []fields
		for i := range 2000 {
			list = append(list, fields{"topicName": fmt.Sprint("t", i), "readQueueNums": 1, "writeQueueNums": 1, "perm": 6})
		}
		list[1998]["topicName"] = "no spaces"
		c := r.connect()
		c.refuses(wire.InvalidParameter, "stopped at entry 1999", request{code: wire.UpdateTopics, body: fields{"topicConfigList": list}})
		c.tells(about(wire.GetTopicConfig).with("topic", "t1997"), `"topicName":"t1997"`)
		c.expect(wire.TopicNotExist, about(wire.GetTopicConfig).with("topic", "t1999"))
	})
}

func TestResetNeedsMoreThanSeeingTheTopic(t *testing.T) {
	run(t, func(r *rig) {
		r.connect().do(send("one"))
		r.connect().do(consumer{id: "a", tags: "*"}.heartbeat())
		r.GiveAccounts(
			servertest.Account("writer", auth.RoleMain, "allow administer group billing", "allow publish topic orders"),
			servertest.Account("reader", auth.RoleMain, "allow administer group billing", "allow subscribe topic orders"))
		reset := func(account string) request {
			return about(wire.ResetGroupOffsets).with("group", group).with("timestamp", 1).with("isForce", true).signedWith(*servertest.Key(account))
		}
		r.connect().refuses(wire.NoPermission, "may not subscribe or administer topic", reset("writer"))
		r.connect().do(reset("reader"))
	})
}

func TestModeOfANewGroupNeedsTheRightToCreateIt(t *testing.T) {
	run(t, func(r *rig) {
		r.connect().do(send("one"))
		r.GiveAccounts(servertest.Account("keeper", auth.RoleMain, "allow administer topic,group *", "allow create group fresh"))
		setMode := func(name string) request {
			body := fmt.Sprintf(`{"topic": "orders", "consumerGroup": %q, "mode": "POP"}`, name)
			return request{code: wire.SetRequestMode, fields: fields{}, body: body}.signedWith(*servertest.Key("keeper"))
		}
		r.connect().refuses(wire.NoPermission, "may not create group", setMode("other"))
		r.connect().do(setMode("fresh"))
	})
}
