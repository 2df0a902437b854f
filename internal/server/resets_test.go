package server_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

func (r *rig) resetTo(offset int) {
	r.Helper()
	r.post("groups/"+group+"/reset", fmt.Sprintf(`{"topic":%q,"moves":[{"queue":0,"to":%d}]}`, topic, offset))
}

func (r *rig) requireOffset(step string, want int64) {
	r.Helper()
	equal(r, step, r.connect().do(about(wire.QueryConsumerOffset)).number("offset"), want)
}

func TestPausedGroupWaitsAndGoesOnAtOnce(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect().joinAs("a")
		held := c.start(longPoll(0))
		r.post("groups/"+group+"/pause", "")
		c.do(send("a"))
		equal(r, "next", c.await(wire.PullNotFound, held).number("nextBeginOffset"), 0)
		c.do(request{code: wire.UpdateGroup, body: fields{"groupName": group, "retryMaxTimes": 3}})

		r.Kill()
		member, other := r.connect().joinAs("a"), r.connect()
		other.expect(wire.PullNotFound, pull(0))
		held, otherHeld := member.start(longPoll(0)), other.start(longPoll(0))
		time.Sleep(time.Second)
		equal(r, "held", isPending(held) && isPending(otherHeld), true)
		began := time.Now()
		r.post("groups/"+group+"/resume", "")
		equal(r, "pulled", member.await(wire.Success, held).bodies()+other.await(wire.Success, otherHeld).bodies(), "aa")
		equal(r, "delay", time.Since(began), 0)
	})
}

func TestResetOutlastsTheOldCommitsOfAPushConsumer(t *testing.T) {
	run(t, func(r *rig) {
		var l ledger
		for _, body := range []string{"a", "b", "c"} {
			r.connect().do(send(body))
		}
		l.join(r, &stock{id: "a"})
		time.Sleep(6 * time.Second)
		r.requireOffset("before", 3)
		r.resetTo(1)
		time.Sleep(9 * time.Second)
		r.requireOffset("while it pauses", 1)
		time.Sleep(7 * time.Second)
		r.requireOffset("afterwards", 3)
		equal(r, "handled", fmt.Sprint(l.counts()), "map[a:1 b:2 c:2]")
	})
}

func TestPushConsumerThatMissesAResetIsMovedByAPull(t *testing.T) {
	run(t, func(r *rig) {
		c := busyMember(r)
		r.resetTo(0)
		equal(r, "order", string(c.pushes()[0].body), `{"offsetTable":{{"brokerName":"broker-a","queueId":0,"topic":"orders"}:0}}`)
		equal(r, "next", c.expect(wire.PullOffsetMoved, pushPull(1, 1)).number("nextBeginOffset"), 0)
		r.requireOffset("offset", 0)
	})
}

func TestResetMovesAPollingConsumerAtOnce(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		for _, body := range []string{"a", "b", "c"} {
			c.do(send(body))
		}
		c.do(consumer{kind: "CONSUME_ACTIVELY"}.heartbeat())
		c.do(pull(0))
		c.do(commit(1))
		held := c.start(longPoll(3))
		equal(r, "held", isPending(held), true)
		r.resetTo(3)
		equal(r, "next", c.await(wire.PullOffsetMoved, held).number("nextBeginOffset"), 3)
		c.expect(wire.PullNotFound, longPoll(3))
		c.do(commit(2))
		r.requireOffset("after an old commit", 3)

		c.do(pull(0))
		c.do(commit(1))
		r.requireOffset("after a seek", 1)
	})
}

func TestStatedFilterIsNotTakenForAnotherGroups(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(send("large", "a", "2"))
		c.do(consumer{language: "SQL92", tags: "a > 1"}.heartbeat())
		equal(r, "as SQL", c.do(pull(0).with("subscription", "a > 1")).bodies(), "large")
		c.expect(wire.PullRetryImmediately, pull(0).with("subscription", "a > 1").with("consumerGroup", "other"))
	})
}

// reader is a member that has read and committed three messages.
func reader(r *rig, as consumer) *conn {
	c := r.connect()
	for _, body := range []string{"a", "b", "c"} {
		c.do(send(body))
	}
	c.do(as.heartbeat())
	c.do(pull(0))
	c.do(commit(3))
	return c
}

func TestResetSurvivesARestartUntilItIsTakenUp(t *testing.T) {
	run(t, func(r *rig) {
		polling := consumer{kind: "CONSUME_ACTIVELY"}
		reader(r, polling)
		r.resetTo(1)
		restart := func() *conn {
			time.Sleep(2 * time.Second)
			r.Kill()
			time.Sleep(10 * time.Second)
			c := r.connect()
			c.do(polling.heartbeat())
			return c
		}
		c := restart()
		c.do(commit(3))
		r.requireOffset("after an old commit", 1)
		equal(r, "next", c.expect(wire.PullOffsetMoved, pull(3)).number("nextBeginOffset"), 1)
		equal(r, "pulled", c.do(pull(1)).bodies(), "b c")
		restart().expect(wire.PullNotFound, pull(3))
	})
}

func TestOldCommitDoesNotUndoAResetThatAnotherHasTakenUp(t *testing.T) {
	run(t, func(r *rig) {
		old := reader(r, consumer{id: "a"})
		r.resetTo(1)
		time.Sleep(time.Second)
		newcomer := r.connect().joinAs("b")
		time.Sleep(3 * time.Second)
		newcomer.do(pull(1))
		old.do(commit(3))
		r.requireOffset("offset", 1)
	})
}

func TestConnectionWithoutAHeartbeatIsMovedByAResetOnce(t *testing.T) {
	run(t, func(r *rig) {
		reader(r, consumer{id: "a"})
		r.resetTo(1)
		c := r.connect()
		c.expect(wire.PullOffsetMoved, pull(3))
		equal(r, "pulled", c.do(pull(1)).bodies(), "b c")
		c.expect(wire.PullNotFound, pull(3))
	})
}

func TestResetReachesAMemberThatIsNotBackFromARestart(t *testing.T) {
	run(t, func(r *rig) {
		polling := consumer{kind: "CONSUME_ACTIVELY"}
		reader(r, polling)
		r.Kill()
		r.resetTo(1)
		time.Sleep(10 * time.Second)
		c := r.connect()
		c.do(polling.heartbeat())
		equal(r, "next", c.expect(wire.PullOffsetMoved, pull(3)).number("nextBeginOffset"), 1)
	})
}

func TestMemberSkipsNothingOfATopicThatWasDeletedAndRefilledBetweenItsPulls(t *testing.T) {
	run(t, func(r *rig) {
		c := reader(r, consumer{id: "a"})
		c.do(about(wire.DeleteTopicInBroker))
		for _, body := range []string{"w", "x", "y", "z"} {
			c.do(send(body))
		}
		equal(r, "next", c.expect(wire.PullOffsetMoved, pushPull(3, 3)).number("nextBeginOffset"), 0)
		c.do(commit(0))
		r.requireOffset("offset", 0)
		equal(r, "pulled", c.do(pull(0)).bodies(), "w x y z")
	})
}
