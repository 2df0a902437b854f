package server_test

import (
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

// process is a connection of a consumer that tells when it started.
func (r *rig) process(started int64) *conn { return r.connect().startedAt(started) }

func (c *conn) startedAt(started int64) *conn {
	go func() {
		for {
			select {
			case <-c.closed:
				return
			case f := <-c.pushed:
				if f.Code == wire.GetConsumerRunningInfo {
					c.describe(f, started)
				}
			}
		}
	}()
	return c
}

func (c *conn) joinAs(id string) *conn {
	c.Helper()
	c.do(consumer{id: id}.heartbeat())
	return c
}

const olderTwinsList, youngerTwinsList = `{"consumerIdList":["client-x","client-x"]}`, `{"consumerIdList":["client-","client-x"]}`

func TestTwinsGetDisjointEvenShares(t *testing.T) {
	run(t, func(r *rig) {
		var l ledger
		stop := traffic(r, 50*time.Millisecond, plain)
		var members []*stock
		for _, id := range []string{"x", "x", "y", "x"} {
			members = append(members, l.join(r, &stock{id: id, work: 30 * time.Millisecond}))
			time.Sleep(3 * time.Second)
		}
		sent := stop()
		time.Sleep(time.Second)
		for _, m := range members {
			equal(r, "queues", m.queuesOf(topic), 1)
		}
		equal(r, "handled", len(l.counts()), sent)
		equal(r, "repeats", l.repeats(), 0)
	})
}

func TestTwinsAreRankedByTheirStartWhicheverJoinsFirst(t *testing.T) {
	run(t, func(r *rig) {
		younger, older := r.process(2).joinAs("x"), r.process(1).joinAs("x")
		equal(r, "the older", older.members(), olderTwinsList)
		equal(r, "the younger", younger.members(), youngerTwinsList)
		equal(r, "the younger's VIP channel", r.process(2).members(), youngerTwinsList)

		throughFollower := r.process(2).joinAs("x")
		equal(r, "through a follower", throughFollower.members(), youngerTwinsList)
		for _, c := range []*conn{younger, throughFollower} {
			c.do(about(wire.UnregisterClient).with("clientID", "client-x"))
		}
		equal(r, "the one that stays", older.members(), listOf("x"))
	})
}

func TestTwinsHaveSeparateLocks(t *testing.T) {
	run(t, func(r *rig) {
		first := r.process(1).joinAs("x")
		equal(r, "the first", lock(first, "client-x", 0), "[{0}]")
		for range 2 {
			second := r.process(2).joinAs("x")
			second.members()
			equal(r, "the second", lock(second, "client-x", 0, 1), "[{1}]")
			second.do(locking(wire.UnlockQueues, "client-x", 0))
			equal(r, "the first again", lock(first, "client-x", 0, 1), "[{0}]")
			r.Kill()
			first = r.process(1).joinAs("x")
		}
	})
}

func TestStaleConnectionIsNoTwin(t *testing.T) {
	run(t, func(r *rig) {
		r.connect().joinAs("x") // It answers nothing.
		other := r.process(1).joinAs("y")
		restarted, began := r.process(2).joinAs("x"), time.Now()
		equal(r, "its list", restarted.members(), listOf("x", "y"))
		equal(r, "its wait", time.Since(began), time.Second)
		time.Sleep(20 * time.Second)
		equal(r, "another's list", other.members(), listOf("x", "y"))
	})
}

func TestTwinsAreRankedAlikeOnEveryMaster(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		for name, order := range map[string][]int64{"a": {1, 2}, "b": {2, 1}} {
			twins := map[int64]*conn{}
			for _, started := range order {
				twins[started] = m.master(name).startedAt(started).joinAs("x")
			}
			time.Sleep(time.Second)
			equal(m, "the older at "+name, twins[1].members(), olderTwinsList)
			equal(m, "the younger at "+name, twins[2].members(), youngerTwinsList)
		}
	})
}
