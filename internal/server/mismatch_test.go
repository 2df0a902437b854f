package server_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/wire"
)

const otherTopic = "refunds"

// requireWanted fails if a member got a message that it does not subscribe to.
func (l *ledger) requireWanted(t testing.TB) {
	t.Helper()
	for _, e := range l.all() {
		if kind := strings.Fields(e.body); e.topic != kind[0] || !e.member.wants(kind[0], kind[1]) {
			t.Fatalf("member %s with %v got %q as from %s", e.member.id, e.member.tags, e.body, e.topic)
		}
	}
}

func TestMembersThatSubscribeDifferentlyGetEachMessageOnce(t *testing.T) {
	for name, subscriptions := range map[string][]map[string]string{
		"other topics":       {{topic: "*"}, {otherTopic: "*"}, {topic: "*"}},
		"overlapping topics": {{topic: "*"}, {topic: "*", otherTopic: "*"}},
		"other tags":         {{topic: "A", otherTopic: "*"}, {topic: "B", otherTopic: "*"}, {topic: "B", otherTopic: "*"}},
		"overlapping tags":   {{topic: "A", otherTopic: "A"}, {topic: "B||A", otherTopic: "*"}},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				var l ledger
				failsOnce := func(body string, retries int32) bool { return retries == 0 && strings.HasSuffix(body, "7") }
				for i, tags := range subscriptions {
					l.join(r, &stock{id: fmt.Sprint(i), tags: tags, work: 30 * time.Millisecond, fails: failsOnce})
				}
				stop := traffic(r, 20*time.Millisecond, plain, [2]string{topic, "B"}, [2]string{otherTopic, "A"})
				time.Sleep(4 * time.Second)
				sent := stop()
				time.Sleep(20 * time.Second)

				l.requireWanted(r)
				equal(r, "handled", len(l.counts()), sent)
				for body, count := range l.counts() {
					if failsOnce(body, 0) {
						count--
					}
					equal(r, body, count, 1)
				}
				equal(r, "lag", lag(r, topic, otherTopic, ownRetries), 0)
			})
		})
	}
}

func lag(r *rig, topics ...string) (sum int64) {
	c := r.connect()
	for _, name := range topics {
		for queue := range 4 {
			if q := about(wire.GetMaxOffset).with("topic", name).with("queueId", queue); c.do(q).number("offset") > 0 {
				sum += c.do(q).number("offset")
				q.code = wire.QueryConsumerOffset
				sum -= c.do(q).number("offset")
			}
		}
	}
	return sum
}

func TestWhatALeaverHadInHandIsDivertedAtNoCost(t *testing.T) {
	run(t, func(r *rig) {
		var l ledger
		stuck := l.join(r, &stock{id: "old", tags: map[string]string{topic: "A"}, work: time.Hour})
		time.Sleep(time.Second)
		r.connect().do(send("orders A 1", "TAGS", "A"))
		time.Sleep(time.Second)
		l.join(r, &stock{id: "new", tags: map[string]string{topic: "A||B"}})
		r.connect().do(send("orders B 2", "TAGS", "B"))
		time.Sleep(10 * time.Second)
		equal(r, "lag", lag(r, topic), 2)

		stuck.kill()
		time.Sleep(time.Second)
		l.requireWanted(r)
		got := l.all()
		equal(r, "handled", fmt.Sprint(len(got), got[len(got)-1].body, got[len(got)-1].retries), "2orders A 10")
		time.Sleep(20 * time.Second)
		equal(r, "lag", lag(r, topic, ownRetries), 0)
	})
}

func TestMessagesWaitForAKindOfMemberThatRestarts(t *testing.T) {
	run(t, func(r *rig) {
		var l ledger
		fails := func(_ string, retries int32) bool { return retries == 0 }
		l.join(r, &stock{id: "a", tags: map[string]string{topic: "A"}})
		inHand := l.join(r, &stock{id: "b", tags: map[string]string{topic: "B"}, work: time.Hour})
		retried := l.join(r, &stock{id: "c", tags: map[string]string{otherTopic: "*"}, fails: fails})
		r.connect().do(send("orders B 1", "TAGS", "B"))
		r.connect().do(send("refunds A 2", "TAGS", "A").with("b", otherTopic))
		time.Sleep(6 * time.Second)
		inHand.close()
		retried.close()
		time.Sleep(20 * time.Second)

		l.join(r, &stock{id: "b", tags: inHand.tags})
		l.join(r, &stock{id: "c", tags: retried.tags})
		time.Sleep(time.Minute)
		l.requireWanted(r)
		equal(r, "handled", fmt.Sprint(l.counts()), "map[orders B 1:1 refunds A 2:2]")
	})
}

func TestOrderedAndPollingGroupsAreHeldAndNeverReordered(t *testing.T) {
	for _, kind := range []string{"CONSUME_PASSIVELY", "CONSUME_ACTIVELY"} {
		run(t, func(r *rig) {
			a, b, pulling := r.connect(), r.connect(), func(offset int64) request { return longPoll(offset).with("subscription", "A") }
			a.do(consumer{id: "a", tags: "A", kind: kind}.heartbeat())
			if kind == "CONSUME_PASSIVELY" {
				lock(a, "client-a", 0)
			}
			b.do(consumer{id: "b", tags: "B", kind: kind}.heartbeat())
			equal(r, "the list", a.members(), listOf("a", "b"))
			for i, tag := range []string{"A", "C", "B", "A"} {
				a.do(send(fmt.Sprint(tag, i), "TAGS", tag))
			}
			for range 2 {
				time.Sleep(3 * time.Second)
				got := a.do(pulling(0))
				equal(r, "up to the other's message", fmt.Sprint(got.bodies(), " ", got.number("nextBeginOffset")), "A0 2")
				equal(r, "held", a.expect(wire.PullNotFound, pulling(2)).number("nextBeginOffset"), 2)
				r.Kill()
				a, b = r.connect(), r.connect()
				a.do(consumer{id: "a", tags: "A", kind: kind}.heartbeat())
				b.do(consumer{id: "b", tags: "B", kind: kind}.heartbeat())
			}
			time.Sleep(3 * time.Second)
			held := a.start(pulling(2))
			b.do(about(wire.UnregisterClient).with("clientID", "client-b"))
			equal(r, "once nobody wants it", a.await(wire.Success, held).bodies(), "A3")
		})
	}
}

func TestOrderedMembersWithDifferentTopicsBothGetTheirRetries(t *testing.T) {
	run(t, func(r *rig) {
		members := map[string]*conn{topic: r.connect(), otherTopic: r.connect()}
		for name, c := range members {
			c.do(alsoTo(ownRetries, consumer{id: name, topic: name}.heartbeat()))
			c.do(send(name, "RETRY_TOPIC", name).with("b", ownRetries))
		}
		for name, c := range members {
			q := locking(wire.LockQueues, "client-"+name, 0)
			q.body.(fields)["mqSet"].([]fields)[0]["topic"] = ownRetries
			equal(r, "locked", strings.Contains(string(c.do(q).body), ownRetries), true)
			equal(r, "pulled", c.do(pull(0).with("topic", ownRetries)).bodies(), name)
		}
	})
}

// alsoTo adds a topic to a heartbeat.
func alsoTo(topic string, heartbeat request) request {
	data := heartbeat.body.(fields)["consumerDataSet"].([]fields)[0]
	data["subscriptionDataSet"] = append(data["subscriptionDataSet"].([]fields), fields{"topic": topic})
	return heartbeat
}

func TestPollingMembersWithOverlappingTopicsTakeTurns(t *testing.T) {
	run(t, func(r *rig) {
		a, b := r.connect(), r.connect()
		a.do(consumer{id: "a", kind: "CONSUME_ACTIVELY"}.heartbeat())
		b.do(alsoTo(otherTopic, consumer{id: "b", kind: "CONSUME_ACTIVELY"}.heartbeat()))
		a.do(send("first"))
		a.do(pull(0))
		waiting := b.start(longPoll(0))
		a.do(commit(1))
		b.do(commit(0))
		equal(r, "waiting", isPending(waiting), true)
		a.socket.Close()
		equal(r, "where it goes on", b.await(wire.PullRetryImmediately, waiting).number("nextBeginOffset"), 1)
		b.do(commit(0))
		equal(r, "offset", b.do(about(wire.QueryConsumerOffset)).number("offset"), 1)
	})
}

// Two members with different tags stay throughout, so every message is always wanted.
func TestNoMessageIsLostWhateverMembersAndBrokerDo(t *testing.T) {
	kinds := []map[string]string{{topic: "A"}, {topic: "B", otherTopic: "*"}, {topic: "A||B"}, {otherTopic: "*"}}
	type step struct{ Action, Kind, Work, Pause int }
	steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		return step{rapid.IntRange(0, 5).Draw(t, "action"), rapid.IntRange(0, 3).Draw(t, "kind"), rapid.IntRange(0, 600).Draw(t, "work"), rapid.IntRange(1, 2500).Draw(t, "pause")}
	}), 8, 8)
	for seed := range *groupSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			script := steps.Example(seed)
			run(t, func(r *rig) {
				var l ledger
				fails := func(body string, retries int32) bool { return retries == 0 && strings.HasSuffix(body, "7") }
				members := []*stock{l.join(r, &stock{id: "a", tags: kinds[0], fails: fails}), l.join(r, &stock{id: "b", tags: kinds[1], work: 100 * time.Millisecond})}
				sent := 0
				for _, s := range script {
					c := r.connect()
					for range 24 {
						kind := [][2]string{plain, {topic, "B"}, {otherTopic, "A"}}[sent%3]
						c.do(send(fmt.Sprint(kind[0], " ", kind[1], " ", sent), "TAGS", kind[1]).with("b", kind[0]).with("e", sent%4))
						sent++
					}
					time.Sleep(time.Duration(s.Work) * time.Millisecond / 4)
					switch last := len(members) - 1; {
					case s.Action == 0:
						r.Kill()
						for _, m := range members {
							m.connect()
						}
					case s.Action <= 2 && last >= 2:
						members[last].kill()
						members = members[:last]
					default:
						id := string(rune('a' + s.Pause%4))
						members = append(members, l.join(r, &stock{id: id, tags: kinds[s.Kind], work: time.Duration(s.Work) * time.Millisecond, fails: fails}))
					}
					time.Sleep(time.Duration(s.Pause) * time.Millisecond)
				}
				time.Sleep(time.Minute)
				equal(r, "handled", len(l.counts()), sent)
				equal(r, "lag", lag(r, topic, otherTopic, ownRetries), 0)
				l.requireWanted(r)
			})
		})
	}
}

var groupSeeds = flag.Int("group-seeds", 6, "how many random histories of a consumer group to play")
