package server_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/wire"
)

func TestNothingIsPassedOverWhileAMemberReconnects(t *testing.T) {
	run(t, func(r *rig) {
		var l ledger
		l.join(r, &stock{id: "a", tags: map[string]string{topic: "A"}})
		b := l.join(r, &stock{id: "b", tags: map[string]string{topic: "B"}})
		time.Sleep(6 * time.Second)
		b.current().socket.Close()
		time.Sleep(time.Second)
		r.connect().do(send("orders B 1", "TAGS", "B"))
		r.connect().do(send("orders A 2", "TAGS", "A"))
		time.Sleep(20 * time.Second)
		r.requireOffset("meanwhile", 0)
		b.connect()
		time.Sleep(10 * time.Second)
		equal(r, "handled", fmt.Sprint(l.counts()), "map[orders A 2:1 orders B 1:1]")
	})
}

func TestOrderedGroupKeepsItsOrderWhenAllReconnect(t *testing.T) {
	run(t, func(r *rig) {
		join := func() (a, b *conn) {
			a, b = r.connect(), r.connect()
			a.do(consumer{id: "a", tags: "A"}.heartbeat())
			b.do(consumer{id: "b", tags: "B"}.heartbeat())
			return a, b
		}
		a, b := join()
		lock(a, "client-a", 0)
		a.socket.Close()
		b.socket.Close()
		time.Sleep(time.Second)

		a, b = join()
		equal(r, "the list", a.members(), listOf("a", "b"))
		for i, tag := range []string{"A", "B", "A"} {
			a.do(send(fmt.Sprint(tag, i), "TAGS", tag))
		}
		equal(r, "up to the other's message", a.do(longPoll(0).with("subscription", "A")).bodies(), "A0")

		lock(a, "client-a", 0)
		b.socket.Close()
		synctest.Wait() // Until the broker has noticed.
		a.expect(wire.PullNotFound, longPoll(1).with("subscription", "A"))
		time.Sleep(21 * time.Second)
		equal(r, "once the other is given up", a.do(longPoll(1).with("subscription", "A")).bodies(), "A2")
	})
}

func TestRetryThatNobodyWantsCostsNoAttempt(t *testing.T) {
	// leave makes a retry, after which only a member with another topic is there.
	leave := func(r *rig, l *ledger) {
		r.connect().do(request{code: wire.UpdateGroup, body: fields{"groupName": group, "retryMaxTimes": 1}})
		failing := l.join(r, &stock{id: "a", fails: func(string, int32) bool { return true }})
		r.connect().do(send("orders A 1"))
		time.Sleep(time.Second)
		failing.close()
		l.join(r, &stock{id: "b", tags: map[string]string{otherTopic: "*"}})
		time.Sleep(2 * time.Minute)
	}
	deadLetters := func(r *rig) int64 {
		return r.connect().do(about(wire.GetMaxOffset).with("topic", "%DLQ%"+group)).number("offset")
	}
	run(t, func(r *rig) {
		var l ledger
		leave(r, &l)
		l.join(r, &stock{id: "a"})
		time.Sleep(time.Minute)
		got := l.all()
		equal(r, "deliveries, and the last one's attempt", fmt.Sprint(len(got), got[len(got)-1].retries), "2 1")
		equal(r, "dead letters", deadLetters(r), 0)
	})
	run(t, func(r *rig) {
		leave(r, new(ledger))
		equal(r, "dead letters after the retention time", deadLetters(r), 1)
	}, func(c *server.Config) { c.Retention = time.Minute })
}
