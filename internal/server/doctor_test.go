package server_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/doctor"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/wire"
)

// diagnose wants findings of exactly these kinds, and returns all their words.
func diagnose(r *rig, kinds ...doctor.Kind) (words string) {
	r.Helper()
	synctest.Wait()
	all := []*adminclient.Client{r.API()}
	findings, err := adminclient.Diagnose(r.Context(), all, all, doctor.DefaultStuckAfter, 0)
	equal(r, "error", err, nil)
	var found []doctor.Kind
	for _, f := range findings {
		found, words = append(found, f.Kind), words+f.Problem+"\n"+f.Cure+"\n"
	}
	equal(r, "kinds in\n"+words, fmt.Sprint(found), fmt.Sprint(kinds))
	return words
}

func mentions(r *rig, text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func member(r *rig, c consumer) *conn {
	r.Helper()
	conn := r.connect()
	conn.do(c.heartbeat())
	return conn
}

func TestDoctorNamesMismatchedSubscriptions(t *testing.T) {
	run(t, func(r *rig) {
		member(r, consumer{id: "a", tags: "red || blue"})
		member(r, consumer{id: "b", tags: "blue||red"})
		diagnose(r)
		odd := member(r, consumer{id: "c", tags: "red"})
		mentions(r, diagnose(r, doctor.MismatchedSubscriptions), `"red" (client-c)`, "(client-a, client-b)", "same topics and filters")
		odd.do(consumer{id: "c", topic: "refunds", tags: "*"}.heartbeat())
		mentions(r, diagnose(r, doctor.MismatchedSubscriptions, doctor.MismatchedSubscriptions), "no subscription (client-c)", "no subscription (client-a, client-b)")

		broadcast := consumer{id: "c", tags: "*"}.heartbeat()
		broadcast.body.(fields)["consumerDataSet"].([]fields)[0]["messageModel"] = "BROADCASTING"
		odd.do(broadcast)
		mentions(r, diagnose(r, doctor.MismatchedSubscriptions), "members that broadcast")
		odd.socket.Close()
		diagnose(r)
	})
}

func TestDoctorNamesTwins(t *testing.T) {
	run(t, func(r *rig) {
		var l ledger
		one, two := l.join(r, &stock{id: "172.17.0.2@1"}), l.join(r, &stock{id: "172.17.0.2@1"})
		defer one.kill()
		time.Sleep(5 * time.Second)
		mentions(r, diagnose(r, doctor.TwinIDs), "172.17.0.2@1", "setInstanceName", two.current().socket.LocalAddr().String())
		two.kill()
		diagnose(r)
	})
}

func TestDoctorNamesMoreMembersThanQueues(t *testing.T) {
	run(t, func(r *rig) {
		r.connect().do(putTopic(2))
		member(r, consumer{id: "a"})
		member(r, consumer{id: "b"})
		diagnose(r)
		member(r, consumer{id: "c"})
		mentions(r, diagnose(r, doctor.TooManyMembers), "members (3) than queues (2)", "apogee topic resize orders --queues 3")
	})
}

func TestDoctorNamesAMemberThatKeepsLeavingButNoRollingRestart(t *testing.T) {
	run(t, func(r *rig) {
		var old []*conn
		for i := range 3 {
			old = append(old, member(r, consumer{id: fmt.Sprint("old", i)}))
		}
		var last *conn
		for i, c := range old {
			c.socket.Close()
			time.Sleep(5 * time.Second)
			last = member(r, consumer{id: fmt.Sprint("new", i)})
		}
		diagnose(r)
		for i := range 2 {
			time.Sleep(5 * time.Second)
			last.socket.Close()
			time.Sleep(5 * time.Second)
			last = member(r, consumer{id: fmt.Sprint("pid", i)})
		}
		mentions(r, diagnose(r, doctor.LeavingMember), "left 3 times", "client-pid0", "crashes")
		time.Sleep(10 * time.Minute)
		diagnose(r)
	})
}

func TestDoctorNamesATopicThatNobodyReads(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(putTopic(1))
		diagnose(r)
		c.do(send("a"))
		c.do(send("a").with("b", "-a|b"))
		c.do(send("a").with("b", deadTopic))
		mentions(r, diagnose(r, doctor.UnreadTopic, doctor.UnreadTopic), "no group has subscribed", "apogee topic delete orders", "apogee topic delete -- '-a|b'")
		c.do(about(wire.DeleteTopicInBroker).with("topic", "-a|b"))

		member(r, consumer{id: "a"}).do(commit(0))
		diagnose(r)
		r.sleepSwitchedOff(10 * time.Minute)
		mentions(r, diagnose(r, doctor.UnreadTopic), "(billing)", "Start its consumers")
		r.connect().do(commit(1))
		diagnose(r)
	})
}

func TestDoctorNamesABacklogBeforeAndAfterItExpires(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(send("read"))
		c.do(send("unread"))
		c.do(commit(1))
		after := func(d time.Duration) {
			r.sleepSwitchedOff(d)
			member(r, consumer{id: "a"})
		}
		after(53 * time.Hour)
		diagnose(r)
		after(time.Hour)
		mentions(r, diagnose(r, doctor.ExpiringBacklog), "the oldest of 1 is 54h0m old", "72h0m", "--retention", "apogee group reset billing orders --to end")
		after(20 * time.Hour)
		mentions(r, diagnose(r, doctor.ExpiringBacklog), "Already expired unread: 1.")
	})
}

func TestDoctorNamesABacklogThatTheSizeCapIsAboutToDelete(t *testing.T) {
	run(t, func(r *rig) {
		c := member(r, consumer{id: "a"})
		fill := func(count int) {
			for range count {
				c.do(send(strings.Repeat("x", 4<<10)))
				time.Sleep(time.Second)
			}
		}
		fill(36)
		diagnose(r)
		fill(14)
		mentions(r, diagnose(r, doctor.ExpiringBacklog), "about to expire", "--max-size")
	}, smallSegments, func(c *server.Config) { c.MaxSize = 256 << 10 })
}

func skip(r *rig, offset int64) error {
	_, err := adminclient.Call[admin.Done](r.Context(), r.API(), http.MethodPost, admin.Path("groups", group, "skip"),
		admin.Skip{Topic: topic, Queue: new(int32(0)), Offset: &offset})
	return err
}

func TestDoctorNamesAStuckQueueWhoseBlockerIsSkippedOnce(t *testing.T) {
	run(t, func(r *rig) {
		c := member(r, consumer{id: "a", tags: "red"})
		c.do(putTopic(1))
		c.do(locking(wire.LockQueues, "client-a", 0))
		c.expect(wire.PullNotFound, pull(0))
		c.do(commit(0))
		time.Sleep(40 * time.Second)
		c.do(locking(wire.LockQueues, "client-a", 0))
		c.do(send("unwanted", "TAGS", "blue"))
		c.do(send("poison", "TAGS", "red", "UNIQ_KEY", "P"))
		c.do(send("next", "TAGS", "red"))
		time.Sleep(29 * time.Second)
		diagnose(r)
		time.Sleep(time.Second)
		mentions(r, diagnose(r, doctor.StuckQueue), `offset 1 (id "P") for 30s, with 1 more`, "client-a at "+c.socket.LocalAddr().String(),
			"apogee group skip billing orders --queue 0 --offset 1 --broker broker-a")
		r.http(http.MethodPost, "groups/billing/pause")
		diagnose(r)
		r.http(http.MethodPost, "groups/billing/resume")

		equal(r, "a wrong offset is refused", errors.Is(skip(r, 0), broker.ErrTooLate), true)
		equal(r, "error", skip(r, 1), nil)
		equal(r, "a repeat is refused", errors.Is(skip(r, 1), broker.ErrTooLate), true)
		diagnose(r)
		r.Kill()
		c = r.connect()
		dead := c.do(pull(0).with("topic", deadTopic).with("consumerGroup", "reader"))
		equal(r, "dead letters", dead.bodies()+" of "+string(dead.messages()[0].Properties().Get("RETRY_TOPIC")), "poison of orders")
		equal(r, "offset", c.do(about(wire.QueryConsumerOffset)).number("offset"), 2)
		mentions(r, diagnose(r, doctor.StuckQueue), "client-a, which is offline")
	})
}

func TestDoctorNamesAQueueThatIsHeldForAnotherMember(t *testing.T) {
	run(t, func(r *rig) {
		r.connect().do(putTopic(2))
		red, blue := member(r, consumer{id: "a", tags: "red"}), member(r, consumer{id: "b", tags: "blue"})
		red.do(locking(wire.LockQueues, "client-a", 0))
		blue.do(locking(wire.LockQueues, "client-b", 1))
		time.Sleep(5 * time.Second)
		red.do(send("for b", "TAGS", "blue"))
		red.start(longPoll(0).with("subscription", "red"))
		time.Sleep(40 * time.Second)
		mentions(r, diagnose(r, doctor.MismatchedSubscriptions, doctor.HeldQueue), "held at offset 0", "group skip billing orders --queue 0 --offset 0")
	})
}
