package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

// traffic sends a message every few milliseconds, to queues in turn, until it is stopped.
// Each body starts with the message's topic and tag, which are taken from kinds in turn.
func traffic(r *rig, every time.Duration, kinds ...[2]string) (stop func() (sent int)) {
	c, quit, count := r.connect(), make(chan struct{}), make(chan int, 1)
	go func() {
		for sent := 0; ; sent++ {
			select {
			case <-quit:
				count <- sent
				return
			case <-time.After(every):
			}
			kind := kinds[sent/4%len(kinds)]
			if _, err := c.tryStart(send(fmt.Sprint(kind[0], " ", kind[1], " ", sent), "TAGS", kind[1]).with("b", kind[0]).with("e", sent%4)); err != nil {
				count <- sent
				return
			}
		}
	}()
	return func() int {
		close(quit)
		return <-count
	}
}

var plain = [2]string{topic, "A"}

func TestScalingOutAndInUnderLoadRepeatsNothing(t *testing.T) {
	run(t, func(r *rig) {
		var l ledger
		stop := traffic(r, 20*time.Millisecond, plain)
		var members []*stock
		for _, id := range []string{"c", "a", "d", "b"} {
			members = append(members, l.join(r, &stock{id: id, work: 70 * time.Millisecond}))
			time.Sleep(3 * time.Second)
		}
		for _, m := range members {
			equal(r, "queues of "+m.id, m.queuesOf(topic), 1)
		}
		equal(r, "repeats while scaling out", l.repeats(), 0)

		// Those that stay repeat nothing when the queues shift.
		for _, m := range members[1:] {
			m.close()
			time.Sleep(3 * time.Second)
		}
		sent := stop()
		time.Sleep(3 * time.Second)
		equal(r, "handled", len(l.counts()), sent)
		first := map[string]*stock{}
		for _, e := range l.all() {
			if first[e.body] == members[0] {
				r.Errorf("%s was repeated, though its member stayed", e.body)
			}
			first[e.body] = e.member
		}
	})
}

func (s *stock) queuesOf(topic string) (count int) {
	for _, p := range s.held() {
		if p.topic == topic {
			count++
		}
	}
	return count
}

// pushPull is a push consumer's pull, with its commit.
func pushPull(offset, committed int64) request {
	return longPoll(offset).with("sysFlag", 7).with("commitOffset", committed)
}

func (c *conn) members() string {
	c.Helper()
	return string(c.do(about(wire.GetConsumerList)).body)
}

func listOf(ids ...string) string {
	quoted := make([]string, len(ids))
	for i, id := range ids {
		quoted[i] = `"client-` + id + `"`
	}
	return `{"consumerIdList":[` + strings.Join(quoted, ",") + `]}`
}

// busyMember has been given one message, and has not finished it.
func busyMember(r *rig) *conn {
	a := r.connect()
	a.do(send("first"))
	a.do(consumer{id: "a"}.heartbeat())
	a.do(pushPull(0, 0))
	a.pushes()
	return a
}

func TestChangeIsAnnouncedWhenTheCommitHasCaughtUp(t *testing.T) {
	run(t, func(r *rig) {
		a, b := busyMember(r), r.connect()
		held := a.start(pushPull(1, 0))
		b.do(consumer{id: "b"}.heartbeat())
		list := b.start(about(wire.GetConsumerList))
		b.do(send("second"))
		equal(r, "fed", a.await(wire.PullRetryImmediately, held).bodies(), "")
		a.expect(wire.PullRetryImmediately, pushPull(1, 0))
		equal(r, "told early", len(a.pushes()) > 0 || !isPending(list), false)
		equal(r, "the list meanwhile", a.members(), listOf("a"))

		held = a.start(pushPull(1, 1))
		equal(r, "notices", len(a.pushes()), 1)
		equal(r, "the newcomer's list", string(b.await(wire.Success, list).body), listOf("a", "b"))
		equal(r, "fed before it has acted", isPending(held), true)
		a.members()
		equal(r, "the queue that it kept", a.await(wire.Success, held).bodies(), "second")
	})
}

func TestIdleQueuesMoveAtOnce(t *testing.T) {
	run(t, func(r *rig) {
		a := busyMember(r)
		a.start(pushPull(1, 1))
		r.connect().do(consumer{id: "b"}.heartbeat())
		equal(r, "notices", len(a.pushes()), 1)
	})
}

func TestQueuesThatStayAreFedThroughout(t *testing.T) {
	run(t, func(r *rig) {
		a, b := r.connect(), r.connect()
		a.do(send("moves").with("e", 3))
		a.do(consumer{id: "a"}.heartbeat())
		b.do(consumer{id: "b"}.heartbeat())
		time.Sleep(3 * time.Second)
		stays := a.start(pushPull(0, 0))
		b.do(pushPull(0, 0).with("queueId", 3))
		a.pushes()

		r.connect().do(consumer{id: "c"}.heartbeat())
		began := time.Now()
		a.do(send("stays"))
		equal(r, "pulled", a.await(wire.Success, stays).bodies(), "stays")
		equal(r, "delay", time.Since(began), 0)
		equal(r, "notices", len(a.pushes()), 0)
	})
}

func TestStuckMemberDelaysAChangeOnlyBriefly(t *testing.T) {
	run(t, func(r *rig) {
		a, b, began := busyMember(r), r.connect(), time.Now()
		b.do(consumer{id: "b"}.heartbeat())
		<-a.pushed
		equal(r, "the announcement's delay", time.Since(began), 2*time.Second)
		for range 2 {
			equal(r, "offset", b.do(about(wire.QueryConsumerOffset)).number("offset"), 0)
			equal(r, "with the offset queries", time.Since(began), 3*time.Second)
		}
	})
}

func TestSlowMemberDelaysAChangeBy5SecondsAtMost(t *testing.T) {
	run(t, func(r *rig) {
		a := r.connect()
		for range 20 {
			a.do(send("slow"))
		}
		a.do(consumer{id: "a"}.heartbeat())
		a.do(pushPull(0, 0))
		a.pushes()
		r.connect().do(consumer{id: "b"}.heartbeat())
		for done := range int64(5) {
			equal(r, "notices", len(a.pushes()), 0)
			a.do(commit(done + 1))
			time.Sleep(time.Second)
		}
		equal(r, "notices", len(a.pushes()), 1)
	})
}

func TestOffsetQueryWaitsForTheLastReadersCommit(t *testing.T) {
	run(t, func(r *rig) {
		a, b := busyMember(r), r.connect()
		b.do(consumer{id: "b"}.heartbeat())
		<-a.pushed
		asked, began := b.start(about(wire.QueryConsumerOffset)), time.Now()
		equal(r, "held", isPending(asked), true)
		equal(r, "for a tool", r.connect().do(about(wire.QueryConsumerOffset)).number("offset"), 0)
		a.do(commit(1))
		equal(r, "offset", b.await(wire.Success, asked).number("offset"), 1)
		equal(r, "delay", time.Since(began), 0)
	})
}

func TestLowerCommitIsIgnoredOnlyFromAMemberThatLostTheQueue(t *testing.T) {
	run(t, func(r *rig) {
		a, b := busyMember(r), r.connect()
		check := func(step string, want int64) {
			r.Helper()
			equal(r, step, r.connect().do(about(wire.QueryConsumerOffset)).number("offset"), want)
		}
		b.do(send("second"))
		b.do(consumer{id: "b"}.heartbeat())
		time.Sleep(5 * time.Second)
		b.do(pushPull(0, 0))
		a.do(commit(1))
		check("a higher one", 1)
		b.do(commit(2))
		a.do(commit(1))
		check("a lower one", 2)
		b.do(commit(0))
		check("a seek", 0)
		b.do(commit(2))
		r.connect().do(commit(1))
		check("a tool", 1)
		a.do(pull(0))
		a.do(commit(0))
		check("having pulled again", 0)
	})
}

func TestMemberThatKeepsLeavingDoesNotStarveItsGroup(t *testing.T) {
	run(t, func(r *rig) {
		var l ledger
		l.join(r, &stock{id: "a"})
		time.Sleep(time.Second)
		flapping := r.connect()
		for i := range 100 {
			flapping.do(consumer{id: "z"}.heartbeat())
			if i == 1 {
				flapping.do(send("gets through"))
			}
			time.Sleep(50 * time.Millisecond)
			flapping.do(about(wire.UnregisterClient).with("clientID", "client-z"))
			time.Sleep(50 * time.Millisecond)
		}
		equal(r, "handled", l.counts()["gets through"], 1)
	})
}

func TestLockThatTheGoClientKeepsMovesOnOnceItStopsPulling(t *testing.T) {
	run(t, func(r *rig) {
		a, b, fromGo := r.connect(), r.connect(), consumer{id: "a"}.heartbeat()
		fromGo.version = 317
		a.do(fromGo)
		lock(a, "client-a", 0)
		a.do(send("first"))
		a.do(pushPull(0, 0))
		b.do(consumer{id: "b"}.heartbeat())
		equal(r, "at first", lock(b, "client-b", 0), "[]")
		time.Sleep(6 * time.Second)
		equal(r, "with a message unfinished", lock(b, "client-b", 0), "[]")
		for began := time.Now(); time.Since(began) < 3*time.Second; {
			a.expect(wire.PullRetryImmediately, pushPull(1, 1))
		}
		equal(r, "while it pulls", lock(b, "client-b", 0), "[]")

		b.pushes()
		time.Sleep(2 * time.Second)
		equal(r, "notices", len(b.pushes()), 1)
		equal(r, "afterwards", lock(b, "client-b", 0), "[{0}]")
		b.do(send("second"))
		a.expect(wire.PullNotFound, pull(1))
		equal(r, "its release", strings.Contains(string(r.http(http.MethodGet, "groups/"+group+"/members").body), `"4.5.2"`), true)
	})
}

func TestHandOverLockEndsSoonAfterItsHoldersMembership(t *testing.T) {
	run(t, func(r *rig) {
		take := func(c *conn, id string) bool {
			q := locking(wire.LockQueues, "client-"+id, 0)
			q.body.(fields)["consumerGroup"], q.body.(fields)["membersOf"] = "%HANDOVER%"+group, group
			return strings.Contains(string(c.do(q).body), topic)
		}
		a, b := r.connect(), r.connect()
		a.do(consumer{id: "a"}.heartbeat())
		b.do(consumer{id: "b"}.heartbeat())
		equal(r, "the first", take(a, "a"), true)
		time.Sleep(10 * time.Second)
		equal(r, "while it is a member", take(b, "b"), false)
		a.socket.Close()
		time.Sleep(time.Second)
		equal(r, "while it may come back", take(b, "b"), false)
		time.Sleep(time.Second)
		equal(r, "afterwards", take(b, "b"), true)
	})
}

func TestMembersComingBackOneByOneKeepTheirQueues(t *testing.T) {
	run(t, func(r *rig) {
		for _, id := range []string{"a", "b", "c"} {
			r.connect().do(consumer{id: id}.heartbeat())
		}
		r.Stop()
		r.Start()
		a, c := r.connect(), r.connect()
		a.do(consumer{id: "a"}.heartbeat())
		list := a.start(about(wire.GetConsumerList))
		time.Sleep(time.Second)
		r.connect().do(consumer{id: "b"}.heartbeat())
		c.do(send("goes on"))
		equal(r, "pulled", c.do(pull(0)).bodies(), "goes on")
		time.Sleep(5 * time.Second) // The third pulls, so its heartbeat is worth waiting for.
		equal(r, "told early", len(a.pushes()) > 0 || !isPending(list), false)
		c.do(consumer{id: "c"}.heartbeat())
		equal(r, "the list", string(a.await(wire.Success, list).body), listOf("a", "b", "c"))

		r.Kill()
		a, began := r.connect(), time.Now()
		a.do(consumer{id: "a"}.heartbeat())
		equal(r, "without the others", a.members(), listOf("a"))
		equal(r, "the wait for them", time.Since(began), 3*time.Second)
	})
}
