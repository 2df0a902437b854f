package server_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

func TestLongPollIsWokenAtOnceEvenBeforeItsTopicExists(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		for offset, body := range []string{"a", "b"} {
			held := c.start(longPoll(int64(offset)))
			time.Sleep(time.Second)
			equal(r, "held", isPending(held), true)
			began := time.Now()
			c.do(send(body))
			equal(r, "pulled", c.await(wire.Success, held).bodies(), body)
			equal(r, "delay", time.Since(began), 0)
		}
	})
}

func TestLongPollEndsOnTime(t *testing.T) {
	run(t, func(r *rig) {
		c, began := r.connect(), time.Now()
		held := c.start(longPoll(0))
		c.do(send("elsewhere").with("e", 1))
		equal(r, "next", c.await(wire.PullNotFound, held).number("nextBeginOffset"), 0)
		equal(r, "wait", time.Since(began), 15*time.Second)
	})
}

func TestFilteredPullsPassOverOtherTags(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		held := c.start(longPoll(0).with("subscription", "A||B"))
		c.do(send("c", "TAGS", "C"))
		equal(r, "still held", isPending(held), true)
		c.do(send("b", "TAGS", "B"))
		equal(r, "pulled", c.await(wire.Success, held).bodies(), "b")

		held = c.start(longPoll(2).with("subscription", "A"))
		c.do(send("untagged"))
		equal(r, "next after a wait", c.await(wire.PullRetryImmediately, held).number("nextBeginOffset"), 3)
		equal(r, "next at once", c.expect(wire.PullRetryImmediately, longPoll(0).with("subscription", "A")).number("nextBeginOffset"), 3)
		c.refuses(wire.SubscriptionInvalid, "no tag", pull(0).with("subscription", "||"))
	})
}

func TestPullsKeepToTheirLimitsAcrossSegments(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		var want []string
		for i := range 100 {
			want = append(want, fmt.Sprint(i))
			c.do(send(want[i]))
		}
		equal(r, "by count", c.do(pull(10).with("maxMsgNums", 80)).bodies(), strings.Join(want[10:90], " "))
		equal(r, "by size", c.do(pull(10).with("maxMsgBytes", 1)).bodies(), "10")
		moved := c.expect(wire.PullOffsetMoved, longPoll(101))
		equal(r, "bounds", fmt.Sprint(moved.fields), "map[maxOffset:100 minOffset:0 nextBeginOffset:100 suggestWhichBrokerId:0]")
	}, smallSegments)
}

func TestEachMemberPullsWithItsOwnSubscription(t *testing.T) {
	run(t, func(r *rig) {
		a, b, pushed := r.connect(), r.connect(), pull(0).with("sysFlag", 0).with("subVersion", 5)
		a.do(send("a", "TAGS", "A"))
		a.do(send("b", "TAGS", "B"))
		a.refuses(wire.SubscriptionNotExist, "heartbeat", pushed)
		a.do(consumer{id: "a", tags: "A"}.heartbeat())
		b.do(consumer{id: "b", tags: "B"}.heartbeat())
		equal(r, "members", a.do(pushed).bodies()+b.do(pushed).bodies(), "ab")
	})
}

func TestPullThatOutrunsItsHeartbeatGetsAllTags(t *testing.T) {
	run(t, func(r *rig) {
		a, pushed := r.connect(), pull(0).with("sysFlag", 0).with("subVersion", 5)
		a.do(send("a", "TAGS", "A"))
		a.do(send("b", "TAGS", "B"))
		a.do(consumer{id: "a", tags: "A"}.heartbeat())
		// Clients filter tags again, so this is safe.
		equal(r, "newer version", a.do(pull(0).with("sysFlag", 0).with("subVersion", 6)).bodies(), "a b")
		r.Kill()
		equal(r, "after a restart", r.connect().do(pushed).bodies(), "a b")
	})
}

func TestSQLFilterIsNeverLeftToTheClient(t *testing.T) {
	run(t, func(r *rig) {
		c, pushed := r.connect(), pull(0).with("sysFlag", 0).with("subVersion", 5)
		c.do(send("small", "a", "1"))
		c.do(send("large", "a", "1.5"))
		equal(r, "stated", c.do(pull(0).with("expressionType", "SQL92").with("subscription", "a > 1")).bodies(), "large")
		c.refuses(wire.SubscriptionInvalid, "invalid filter", request{code: wire.CheckClientConfig, body: fields{"subscriptionData": fields{"expressionType": "SQL92", "subString": "a >"}}})
		c.do(consumer{language: "SQL92", tags: "a > 1"}.heartbeat())
		equal(r, "from the heartbeat", c.do(pushed).bodies(), "large")
		r.Kill()
		c = r.connect()
		equal(r, "after a restart", c.do(pushed).bodies(), "large")
		equal(r, "called a tag by the Go client", c.do(pull(0).with("expressionType", "TAG").with("subscription", "a > 1")).bodies(), "large")
		equal(r, "ahead of the heartbeat", c.expect(wire.PullRetryImmediately, pushed.with("subVersion", 6)).number("nextBeginOffset"), 0)
	})
}

func TestWokenPullDoesNotCommitAgain(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(send("a"))
		held := c.start(longPoll(1).with("sysFlag", 7).with("commitOffset", 1))
		equal(r, "on arrival", c.do(about(wire.QueryConsumerOffset)).number("offset"), 1)
		c.do(commit(0))
		c.do(send("b"))
		c.await(wire.Success, held)
		equal(r, "afterwards", c.do(about(wire.QueryConsumerOffset)).number("offset"), 0)
	})
}

func TestStopAnswersHeldPullsAndAcceptedSends(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		held := c.start(longPoll(0).with("queueId", 1))
		release := r.Disk.BlockSyncs("*.log")
		sent := c.start(send("a"))
		time.AfterFunc(time.Second, release)
		equal(r, "pending", isPending(sent), true)
		r.Stop()
		c.await(wire.ServiceNotAvailable, held)
		c.await(wire.Success, sent)
	})
}

func TestJavaIsRefusedATopicThatItCannotDecode(t *testing.T) {
	run(t, func(r *rig) {
		c, longest := r.connect(), strings.Repeat("t", 127)
		c.do(send("a").with("b", longest))
		c.do(send("b").with("b", longest+"t"))
		equal(r, "the longest", c.do(pull(0).with("topic", longest)).bodies(), "a")
		c.refuses(wire.InvalidParameter, "over 127", pull(0).with("topic", longest+"t"))
		c.refuses(wire.InvalidParameter, "over 127", popRequest().with("topic", longest+"t"))
	})
}
