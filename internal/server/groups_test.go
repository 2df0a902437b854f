package server_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

const (
	fromFirst = "CONSUME_FROM_FIRST_OFFSET"
	fromLast  = "CONSUME_FROM_LAST_OFFSET"
	fromTime  = "CONSUME_FROM_TIMESTAMP"
)

// oldTopic holds two messages, the second sent in the present millisecond.
func oldTopic(r *rig) *conn {
	r.connect().do(send("old"))
	time.Sleep(time.Hour)
	c := r.connect()
	c.do(send("before"))
	return c
}

func TestLastIsTheMomentOfTheFirstSubscription(t *testing.T) {
	run(t, func(r *rig) {
		c := oldTopic(r)
		c.do(consumer{from: fromLast}.heartbeat())
		c.do(send("after"))
		c.do(putTopic(5))
		c.do(send("in a new queue").with("e", 4))
		r.Kill()
		c = r.connect()
		c.do(consumer{from: fromLast}.heartbeat())
		equal(r, "start", c.do(about(wire.QueryConsumerOffset)).number("offset"), 2)
		equal(r, "new queue", c.do(about(wire.QueryConsumerOffset).with("queueId", 4)).number("offset"), 0)
		c.expect(wire.QueryNotFound, about(wire.QueryConsumerOffset).with("setZeroIfNotFound", false))
	})
}

func TestLastIsTheBeginningOfAYoungTopicForGood(t *testing.T) {
	run(t, func(r *rig) {
		r.connect().do(send("a"))
		time.Sleep(59 * time.Minute)
		r.connect().do(consumer{from: fromLast}.heartbeat())
		time.Sleep(2 * time.Minute)
		equal(r, "start", r.connect().do(about(wire.QueryConsumerOffset)).number("offset"), 0)
	})
}

func TestOtherStartsAreAsAsked(t *testing.T) {
	run(t, func(r *rig) {
		c := oldTopic(r)
		c.expect(wire.QueryNotFound, about(wire.QueryConsumerOffset))
		c.do(consumer{from: fromFirst}.heartbeat())
		equal(r, "first", c.do(about(wire.QueryConsumerOffset)).number("offset"), 0)
		c.do(consumer{from: fromTime}.heartbeat())
		c.expect(wire.QueryNotFound, about(wire.QueryConsumerOffset))
	})
}

func TestLitePullConsumerThatWantsLastMissesNothing(t *testing.T) {
	run(t, func(r *rig) {
		c := oldTopic(r)
		c.do(consumer{from: fromLast, kind: "CONSUME_ACTIVELY"}.heartbeat())
		c.do(send("after"))
		c.expect(wire.QueryNotFound, about(wire.QueryConsumerOffset))
		equal(r, "the end for its start", c.do(about(wire.GetMaxOffset)).number("offset"), 2)
		equal(r, "the end afterwards", c.do(about(wire.GetMaxOffset)).number("offset"), 3)
	})
}

func TestOffsetQueryIsNeverAnsweredWithATemporaryError(t *testing.T) {
	run(t, func(r *rig) {
		c, other := r.connect(), r.connect()
		c.do(send("a"))
		r.Disk.FailNextSync("*.log")
		other.start(commit(1))
		<-r.Server.Failed()
		asked := c.start(about(wire.QueryConsumerOffset))
		time.Sleep(3 * time.Second)
		equal(r, "closed without a reply", c.isClosed() && isPending(asked), true)
		equal(r, "the failure is reported", r.Server.Close() != nil, true)
		r.Start()
	})
}

func TestOffsetsGoBackAndSurviveAKill(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(commit(0))
		c.refuses(wire.TopicNotExist, topic, commit(3))
		c.do(send("a"))
		c.do(commit(9))
		c.do(commit(1))
		c.refuses(wire.InvalidParameter, "negative", commit(-1))
		r.Kill()
		equal(r, "offset", r.connect().do(about(wire.QueryConsumerOffset)).number("offset"), 1)
	})
}

func TestMembersAreToldOfEachOther(t *testing.T) {
	run(t, func(r *rig) {
		a, b, bAgain := r.connect(), r.connect(), r.connect()
		check := func(step string, notices int, members string) {
			r.Helper()
			pushes := a.pushes()
			equal(r, step+": notices", len(pushes), notices)
			for _, f := range pushes {
				equal(r, step, fmt.Sprint(f.Code, f.IsOneWay(), f.fields), "40 true map[consumerGroup:billing]")
			}
			equal(r, step, string(a.do(about(wire.GetConsumerList)).body), `{"consumerIdList":[`+members+`]}`)
		}
		a.expect(wire.SystemError, about(wire.GetConsumerList))
		a.do(consumer{id: "a"}.heartbeat())
		check("first", 1, `"client-a"`)
		b.do(consumer{id: "b"}.heartbeat())
		b.do(consumer{id: "b"}.heartbeat())
		check("second", 1, `"client-a","client-b"`)
		bAgain.do(consumer{id: "b"}.heartbeat())
		bAgain.socket.Close()
		check("another connection", 0, `"client-a","client-b"`)
		b.do(about(wire.UnregisterClient).with("clientID", "client-b"))
		check("leaving", 1, `"client-a"`)

		b.do(consumer{id: "b"}.heartbeat())
		for range 5 {
			time.Sleep(30 * time.Second)
			a.do(consumer{id: "a"}.heartbeat())
			b.do(about(wire.GetMaxOffset))
		}
		check("silence", 2, `"client-a"`)
	})
}

func TestGroupsCanBeSwitchedOffAndDeleted(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(send("a"))
		c.do(commit(1))
		c.do(request{code: wire.UpdateGroup, body: fields{"groupName": group, "consumeEnable": false}})
		c.refuses(wire.NoPermission, "consumeEnable", pull(0))
		c.refuses(wire.InvalidParameter, "120", request{code: wire.UpdateGroup, body: fields{"groupName": strings.Repeat("g", 121)}})
		c.refuses(wire.InvalidParameter, "JSON", request{code: wire.UpdateGroup, body: "{"})

		remove := request{code: wire.DeleteGroup, fields: fields{"groupName": group}}
		c.do(remove)
		equal(r, "listed", strings.Contains(string(c.do(request{code: wire.GetAllGroups}).body), group), false)
		equal(r, "offset kept", c.do(about(wire.QueryConsumerOffset)).number("offset"), 1)
		c.do(remove.with("cleanOffset", true))
		equal(r, "offset cleaned", c.do(about(wire.QueryConsumerOffset)).number("offset"), 0)
	})
}

func lock(c *conn, client string, queues ...int) string {
	c.Helper()
	var reply struct{ LockOKMQSet []struct{ QueueID int } }
	if err := json.Unmarshal(c.do(locking(wire.LockQueues, client, queues...)).body, &reply); err != nil {
		c.Fatal(err)
	}
	return fmt.Sprint(reply.LockOKMQSet)
}

func TestLocksHaveOneOwnerAcrossDisconnectsAndRestarts(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		equal(r, "a", lock(c, "a", 0, 1, 4), "[{0} {1}]")
		equal(r, "b", lock(c, "b", 1, 2), "[{2}]")
		c.do(locking(wire.UnlockQueues, "b", 0))
		time.Sleep(50 * time.Second)
		r.Kill()

		c = r.connect()
		time.Sleep(50 * time.Second)
		equal(r, "b after the restart", lock(c, "b", 0, 1), "[]")
		equal(r, "a renews", lock(c, "a", 0), "[{0}]")
		time.Sleep(50 * time.Second)
		equal(r, "b later", lock(c, "b", 0, 1), "[{1}]")

		c.do(consumer{id: "b"}.heartbeat())
		c.pushes()
		c.do(locking(wire.UnlockQueues, "a", 0))
		equal(r, "notices to the waiting group", len(c.pushes()), 1)
		equal(r, "b at last", lock(c, "b", 0), "[{0}]")
	})
}
