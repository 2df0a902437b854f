package server_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	retryTopic = "%RETRY%" + group
	deadTopic  = "%DLQ%" + group
)

func sendBack(position int64) request {
	return request{code: wire.SendBack, fields: fields{"group": group, "offset": position, "delayLevel": 0, "maxReconsumeTimes": 16}}
}

func giveUp(c *conn, body string) {
	c.Helper()
	c.do(sendBack(c.do(send(body, "KEYS", body)).position()).with("delayLevel", -1))
}

// failUntilDead hands a message back until it is a dead letter, and returns each wait.
func failUntilDead(r *rig, sent frame, statedLimit int) (waits []time.Duration, dead message.Stored) {
	position := sent.position()
	for retry := int64(0); ; retry++ {
		r.connect().do(sendBack(position).with("maxReconsumeTimes", statedLimit))
		pending := r.list("timers").Messages
		if len(pending) == 0 {
			return waits, r.connect().do(pull(0).with("topic", deadTopic)).messages()[0]
		}
		waits = append(waits, pending[0].Due.Sub(r.clock()))
		r.sleepSwitchedOff(waits[retry])
		m := r.connect().do(pull(retry).with("topic", retryTopic)).messages()[0]
		equal(r, "count", m.Message().Reconsumes, int32(retry)+1)
		position = m.Position()
	}
}

func TestFailedMessageFollowsRocketMQsScheduleToTheDeadLetters(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		sent := c.do(send("a", "UNIQ_KEY", "id", "KEYS", "k", "TIMER_DELIVER_MS", "1", "TRAN_MSG", "false"))
		waits, dead := failUntilDead(r, sent, 16)
		equal(r, "waits", fmt.Sprint(waits), "[10s 30s 1m0s 2m0s 3m0s 4m0s 5m0s 6m0s 7m0s 8m0s 9m0s 10m0s 20m0s 30m0s 1h0m0s 2h0m0s]")
		p := dead.Properties()
		equal(r, "the copy", fmt.Sprintf("%s %s %s %s %s", dead.Body(), p.Get("UNIQ_KEY"), p.Get("KEYS"), p.Get("RETRY_TOPIC"), p.Get("ORIGIN_MESSAGE_ID")),
			"a id k orders "+sent.fields["msgId"])
	})
}

func TestGroupsHaveTheirOwnLimitsAndSchedules(t *testing.T) {
	custom := fields{"type": "CUSTOMIZED", "customizedRetryPolicy": fields{"next": []int{1500, 60_000}}}
	exponential := fields{"type": "EXPONENTIAL", "exponentialRetryPolicy": fields{"initial": 2000, "multiplier": 3, "max": 10_000}}
	for _, c := range []struct {
		policy fields
		stated int
		want   string
	}{
		{custom, 16, "[1.5s 1m0s 1m0s]"},
		{exponential, -1, "[2s 6s 10s]"},
		{nil, 1, "[10s]"},
		{nil, 0, "[]"},
	} {
		run(t, func(r *rig) {
			r.connect().do(request{code: wire.UpdateGroup, body: fields{"groupName": group, "retryMaxTimes": 3, "groupRetryPolicy": c.policy}})
			waits, _ := failUntilDead(r, r.connect().do(send("a")), c.stated)
			equal(r, "waits", fmt.Sprint(waits), c.want)
		})
	}
}

func TestSendToTheRetryTopicIsTheOtherRoad(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(putTopic(1))
		retry := func(body string, count int) request {
			return send(body, "DELAY", "1", "TRAN_MSG", "true", "TIMER_DELAY_SEC", "999").with("b", retryTopic).with("j", count).with("l", 2)
		}
		began := time.Now()
		c.do(retry("last chance", 2))
		equal(r, "retried", c.do(longPoll(0).with("topic", retryTopic)).bodies(), "last chance")
		equal(r, "wait", time.Since(began), time.Second)
		c.do(retry("spent", 3))
		equal(r, "lock", lock(c, "a", 0), "[{0}]")
		c.do(retry("orderly", 2))
		equal(r, "dead", c.do(pull(0).with("topic", deadTopic)).bodies(), "spent orderly")
	}, func(c *server.Config) { c.AutoCreate = false })
}

func TestSendBackOfNoDeliveredMessageChangesNothing(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.refuses(wire.SystemError, "no such message", sendBack(c.do(send("a")).position()+1))
		c.refuses(wire.SystemError, "held back", sendBack(c.do(half("b")).position()))
		equal(r, "topics", topics(r), `{"topicList":["orders"]}`)
	})
}

func TestUnreadDeadLettersStayThirtyDays(t *testing.T) {
	run(t, func(r *rig) {
		dead := func(q request) request { return q.with("topic", deadTopic) }
		c := r.connect()
		giveUp(c, "read")
		giveUp(c, "friday")
		c.do(dead(commit(1)))
		r.sleepSwitchedOff(4 * day)
		giveUp(r.connect(), "tuesday")
		r.Kill()

		c = r.connect()
		equal(r, "first kept", c.expect(wire.PullOffsetMoved, dead(pull(0))).number("nextBeginOffset"), 1)
		equal(r, "after the weekend", c.do(dead(pull(1))).bodies(), "friday tuesday")
		equal(r, "by key", c.do(dead(findKey("friday"))).bodies(), "friday")
		equal(r, "by time", c.do(dead(about(wire.SearchOffset)).with("timestamp", 1)).number("offset"), 1)

		r.sleepSwitchedOff(26*day - time.Minute)
		equal(r, "on day 30", r.connect().do(dead(pull(1))).bodies(), "friday tuesday")
		time.Sleep(time.Minute)
		equal(r, "then", r.connect().do(dead(about(wire.GetMinOffset))).number("offset"), 2)
	})
}

func TestGroupThatStartsAfterDeadLettersHasNotDealtWithThem(t *testing.T) {
	run(t, func(r *rig) {
		giveUp(r.connect(), "a")
		r.sleepSwitchedOff(2 * time.Hour)
		c := r.connect()
		c.do(consumer{topic: deadTopic}.heartbeat())
		c.do(commit(c.do(about(wire.QueryConsumerOffset).with("topic", deadTopic)).number("offset")).with("topic", deadTopic))
		r.sleepSwitchedOff(4 * day)
		equal(r, "kept", r.connect().do(pull(0).with("topic", deadTopic)).bodies(), "a")
	})
}

func TestDeadLettersOverTheQuotaGetOrdinaryRetention(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		for i := range 10 {
			giveUp(c, fmt.Sprint(i, strings.Repeat("x", 400)))
		}
		equal(r, "within retention", len(c.do(pull(0).with("topic", deadTopic)).messages()), 10)
		r.sleepSwitchedOff(4 * day)
		c = r.connect()
		stats := string(c.do(about(wire.GetTopicStats).with("topic", deadTopic)).body)
		equal(r, "the gap has no time in "+stats, strings.Contains(stats, `"lastUpdateTimestamp":0,`), true)
		c.do(commit(1).with("topic", deadTopic))
		giveUp(c, "after the gap")
		var offsets []int64
		for _, m := range c.do(pull(1).with("topic", deadTopic)).messages() {
			offsets = append(offsets, m.QueueOffset())
		}
		equal(r, "past it", fmt.Sprint(offsets), "[1 2 10]")
	}, func(c *server.Config) { c.MaxHeld = 3500 })
}
