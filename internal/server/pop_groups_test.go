package server_test

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/doctor"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/wire"
)

func TestGroupMovesBetweenPullingAndReceivingWithoutSkipping(t *testing.T) {
	run(t, func(r *rig) {
		classic := member(r, consumer{id: "classic", tags: "*"})
		failed := classic.do(send("failed"))
		r.sendAll("done a b c")
		classic.do(pull(0))
		classic.do(sendBack(failed.position()))
		classic.do(commit(2))

		c := r.receiver("c")
		c.ask.Invisible = time.Hour
		got := c.gets("a b c")
		mentions(r, diagnose(r, doctor.MixedConsumers), "client-classic")
		c.acks(got["a"], got["c"])
		c.ask.Wait = 15 * time.Second
		c.finishes("failed#2")
		r.requireOffset("at the first that is unfinished", 3)
		equal(r, "offset in the retries", classic.do(about(wire.QueryConsumerOffset).with("topic", ownRetries)).number("offset"), 1)

		classic.do(commit(2))
		c.gets("")
		r.sendAll("d e")
		classic.do(commit(6))
		c.isRefused(got["b"], "has been acknowledged")
		c.finishes("e")
		r.requireOffset("at the end", 7)
	})
}

func TestNewReceivingGroupStartsAsAPullingOneDoes(t *testing.T) {
	run(t, func(r *rig) {
		r.sendAll("old")
		r.sleepSwitchedOff(2 * time.Hour)
		c := r.receiver("c")
		c.gets("")
		r.connect().do(send("new").with("e", 3))
		r.sendAll("newer")
		r.Kill()
		c.gets("new newer")
	})
}

func TestPauseResetAndDeletionReachReceivers(t *testing.T) {
	run(t, func(r *rig) {
		r.sendAll("a b")
		c := r.receiver("c")
		got := c.gets("a b")
		r.logged(r.popBroker().PauseGroup(group, true))
		c.acks(got["b"])
		r.resetTo(0)
		c.isRefused(got["a"], "another receipt")
		c.gets("")
		r.logged(r.popBroker().PauseGroup(group, false))
		r.Kill()
		got = c.gets("a b")

		c.acks(got["b"])
		r.logged(r.popBroker().DeleteGroup(group, true))
		c.isRefused(got["a"], "deleted")
		got = c.gets("a b")

		r.logged(r.popBroker().DeleteTopic(topic))
		r.sendAll("c")
		c.isRefused(got["a"], "deleted")
		time.Sleep(invisibleFor)
		c.finishes("c")
		r.standsAt(0, 0, 0, 0)
	})
}

func TestDeliveredMessageOutlastsRetentionAsARetryDoes(t *testing.T) {
	run(t, func(r *rig) {
		r.sendAll("tried")
		c := r.receiver("c")
		c.postpones(c.gets("tried")["tried"], 5*time.Hour)
		r.sendAll("unread")
		r.sleepSwitchedOff(3 * time.Hour)
		equal(r, "first segment", r.hasFirstSegment(), false)
		c.gets("")
		r.sleepSwitchedOff(2 * time.Hour)
		c.finishes("tried#2")
		r.standsAt(0, 0, 0, 0)
	}, func(c *server.Config) { c.Retention = time.Hour })
}

func TestOperatorsSeeReceivers(t *testing.T) {
	run(t, func(r *rig) {
		equal(r, "status", r.httpWith(`{"ordered":true}`, http.MethodPut, "groups/"+group, "Content-Type", "application/json").StatusCode, http.StatusOK)
		r.sendAll("a1 b1 c1 a2")
		c := r.pushReceiver("c")
		got := c.gets("a1 b1 c1")
		c.acks(got["c1"])
		c.postpones(got["b1"], time.Minute)

		var g admin.Group
		var lag admin.Lag
		var list admin.MemberList
		for path, into := range map[string]any{"": &g, "/lag": &lag, "/members": &list} {
			equal(r, "error", json.Unmarshal(r.http(http.MethodGet, "groups/"+group+path).body, into), nil)
		}
		q, m := lag.Queues[0], list.Members[0]
		equal(r, "group", [4]int64{int64(g.Members), g.Lag, g.InFlight, g.Retrying}, [4]int64{1, 3, 1, 1})
		equal(r, "queue", [5]int64{q.Offset, q.Lag, q.InFlight, q.Retrying, q.Waiting}, [5]int64{0, 3, 1, 1, 1})
		equal(r, "member", g.Ordered && m.PerMessage && m.InFlight == 1 && m.Subscriptions[0].Topic == topic, true)
	})
}
