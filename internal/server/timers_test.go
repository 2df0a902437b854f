package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/wire"
)

const day = 24 * time.Hour

func (r *rig) in(d time.Duration) string { return fmt.Sprint(r.clock().Add(d).UnixMilli()) }

func recall(sent frame) request {
	return about(wire.RecallMessage).with("recallHandle", sent.fields["recallHandle"])
}

func TestEachWayToTimeAMessageIsExact(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		for offset, timer := range []struct {
			property string
			value    func() string
			want     time.Duration
		}{
			{"DELAY", func() string { return "2" }, 5 * time.Second},
			{"TIMER_DELAY_SEC", func() string { return "3" }, 3 * time.Second},
			{"TIMER_DELAY_MS", func() string { return "1" }, time.Millisecond},
			{"TIMER_DELIVER_MS", func() string { return r.in(2345 * time.Millisecond) }, 2345 * time.Millisecond},
			{"__STARTDELIVERTIME", func() string { return r.in(777 * time.Millisecond) }, 777 * time.Millisecond},
			{"TIMER_DELIVER_MS", func() string { return r.in(-time.Hour) }, 0},
		} {
			began := time.Now()
			c.do(send("a", timer.property, timer.value()))
			equal(r, timer.property, c.do(longPoll(int64(offset))).bodies(), "a")
			equal(r, timer.property, time.Since(began), timer.want)
		}
	})
}

func TestOperatorsOwnLevelsApplyAndTheLastCoversTheRest(t *testing.T) {
	run(t, func(r *rig) {
		c, began := r.connect(), time.Now()
		c.do(send("a", "DELAY", "18", "TIMER_DELAY_MS", "1"))
		c.do(longPoll(0))
		equal(r, "delay", time.Since(began), 2*time.Second)
	}, func(c *server.Config) { _ = c.DelayLevels.UnmarshalText([]byte("50ms 2s")) })
}

func TestTimedMessageJoinsTheEndOfItsQueueAsACopy(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		timed := c.do(send("timed", "TIMER_DELAY_SEC", "1", "KEYS", "k", "UNIQ_KEY", "id"))
		c.do(send("backlog"))
		equal(r, "pending, by key", c.do(findKey("k")).bodies(), "timed")
		time.Sleep(time.Minute)
		pulled := c.do(pull(0))
		equal(r, "order", pulled.bodies(), "backlog timed")
		equal(r, "parent", pulled.messages()[1].Message().Parent, timed.position())
		equal(r, "delivered, by key", c.do(findKey("k")).bodies(), "timed")
	})
}

func TestFortyDaysIsTheLimitAndOutlastsRetention(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.refuses(wire.MessageIllegal, "40 days", send("a", "TIMER_DELIVER_MS", r.in(40*day+time.Millisecond)))
		far := c.do(send("far", "TIMER_DELIVER_MS", r.in(40*day), "KEYS", "k"))
		r.sleepSwitchedOff(40*day - time.Minute)
		c = r.connect()
		equal(r, "its segment is gone", r.hasFirstSegment(), false)
		c.expect(wire.PullNotFound, pull(0))
		equal(r, "found", c.do(findKey("k")).bodies()+c.do(findAt(far.position())).bodies(), "farfar")
		time.Sleep(time.Minute)
		equal(r, "delivered", c.do(longPoll(0)).bodies(), "far")
		c.expect(wire.SystemError, findAt(far.position()))
	})
}

func TestRetentionCountsFromDelivery(t *testing.T) {
	run(t, func(r *rig) {
		r.connect().do(send("a", "TIMER_DELIVER_MS", r.in(5*day)))
		r.sleepSwitchedOff(5 * day)
		r.sleepSwitchedOff(3*day - time.Minute)
		equal(r, "on day 8", r.connect().do(pull(0)).bodies(), "a")
		time.Sleep(time.Minute)
		r.connect().expect(wire.PullOffsetMoved, pull(0))
	})
}

func TestTimersThatFellDueWhileDownFireOnceInDueOrder(t *testing.T) {
	const count = 700
	run(t, func(r *rig) {
		c, want := r.connect(), make([]string, count)
		for i := range count {
			second := i * 11 % count
			want[second] = fmt.Sprint(second)
			c.do(send(want[second], "TIMER_DELAY_SEC", fmt.Sprint(1+second)))
		}
		r.sleepSwitchedOff(time.Hour)
		r.Kill()
		time.Sleep(time.Minute)
		equal(r, "pulled", r.connect().do(pull(0).with("maxMsgNums", 1000)).bodies(), strings.Join(want, " "))
	}, smallSegments)
}

func TestRecallSaysWhetherItCameInTime(t *testing.T) {
	run(t, func(r *rig) {
		c, due := r.connect(), r.in(time.Minute)
		timed := func(id string) frame { return c.do(send(id, "TIMER_DELIVER_MS", due, "UNIQ_KEY", id)) }
		early, late := timed("early"), timed("late")
		timed("early") // As a producer that has timed out does.
		equal(r, "id", c.do(recall(early)).fields["msgId"], "early")
		c.refuses(wire.IllegalOperation, "recalled already", recall(early))
		c.refuses(wire.IllegalOperation, "handle", recall(late).with("topic", "other"))
		c.refuses(wire.IllegalOperation, "handle", recall(late).with("recallHandle", "junk"))
		c.expect(wire.QueryNotFound, findKey("early"))
		time.Sleep(time.Minute + time.Millisecond)
		c.refuses(wire.IllegalOperation, "delivered", recall(late))
		equal(r, "pulled", c.do(pull(0)).bodies(), "late")
	})
}

func TestRecallWorksAfterTheSegmentHasExpired(t *testing.T) {
	run(t, func(r *rig) {
		sent := r.connect().do(send("a", "TIMER_DELIVER_MS", r.in(5*day), "UNIQ_KEY", "id"))
		r.sleepSwitchedOff(4 * day)
		equal(r, "its segment is gone", r.hasFirstSegment(), false)
		r.connect().do(recall(sent))
		r.sleepSwitchedOff(2 * day)
		r.connect().expect(wire.PullNotFound, pull(0))
	})
}

func TestPendingTimersAreListedInPagesAndRecalledOverHTTP(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(send("c", "TIMER_DELAY_SEC", "30", "UNIQ_KEY", "c"))
		c.do(send("x", "TIMER_DELAY_SEC", "25", "UNIQ_KEY", "x").with("b", "other"))
		b := c.do(send("b", "TIMER_DELAY_SEC", "20", "UNIQ_KEY", "b"))
		c.do(send("a", "TIMER_DELAY_SEC", "10", "UNIQ_KEY", "a"))
		first := r.list("timers?limit=2")
		equal(r, "first page", first.ids(), "a b")
		equal(r, "due", first.Messages[0].Due.UnixMilli(), r.clock().UnixMilli()+10_000)
		rest := r.list("timers?topic=orders&from=" + first.Next)
		equal(r, "last page", rest.ids()+rest.Next, "c")

		path := fmt.Sprint("timers/", b.position())
		equal(r, "from a web page", r.http(http.MethodDelete, path, "Origin", "http://evil.test").StatusCode, http.StatusForbidden)
		equal(r, "by a rebound name", r.http(http.MethodDelete, path, "Host", "evil.test").StatusCode, http.StatusForbidden)
		equal(r, "recall", r.http(http.MethodDelete, path).StatusCode, http.StatusOK)
		equal(r, "again", r.http(http.MethodDelete, path).StatusCode, http.StatusConflict)
		equal(r, "bad limit", r.http(http.MethodGet, "timers?limit=0").StatusCode, http.StatusBadRequest)
		equal(r, "left", r.list("timers").ids(), "a x c")
	})
}

func TestFullQuotaRefusesHoldsUntilOneEnds(t *testing.T) {
	run(t, func(r *rig) {
		c, body := r.connect(), strings.Repeat("x", 600)
		c.do(send(body, "TIMER_DELAY_SEC", "10"))
		r.Kill()
		c = r.connect()
		plain := c.do(send(body))
		c.refuses(wire.ServiceNotAvailable, "--max-held", send(body, "TIMER_DELAY_SEC", "10").with("b", "new"))
		c.refuses(wire.ServiceNotAvailable, "--max-held", half(body))
		c.refuses(wire.ServiceNotAvailable, "--max-held", sendBack(plain.position()))
		equal(r, "topics", topics(r), `{"topicList":["orders"]}`)
		time.Sleep(11 * time.Second)
		c.do(half(body))
	}, func(c *server.Config) { c.MaxHeld = 1400 })
}

func TestTimersAndTheirQuotaGoWithTheirTopic(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(send("old", "TIMER_DELAY_MS", "1"))
		c.do(send(strings.Repeat("x", 600), "TIMER_DELAY_SEC", "9999"))
		c.do(about(wire.DeleteTopicInBroker))
		c.do(send("new"))
		equal(r, "listed", r.list("timers").ids(), "")
		time.Sleep(time.Minute)
		equal(r, "pulled", c.do(pull(0)).bodies(), "new")
		c.do(send(strings.Repeat("x", 600), "TIMER_DELAY_SEC", "9999"))
	}, func(c *server.Config) { c.MaxHeld = 1000 })
}
