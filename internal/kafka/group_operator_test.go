package kafka_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/doctor"
)

// outcomes spells what each group has done with the message that has a key.
func (r *rig) outcomes(key string) string {
	r.Helper()
	journey, err := adminclient.Trace(r.Context(), []*adminclient.Client{r.API()}, key)
	r.Must(err)
	var words []string
	for _, g := range journey.Messages[0].Groups {
		words = append(words, g.Name, string(g.Outcome))
		for _, step := range g.Steps {
			words = append(words, fmt.Sprintf("(%s by %s)", step.Kind, step.Who))
		}
	}
	return strings.Join(words, " ")
}

func (r *rig) pageHas(path string, texts ...string) {
	r.Helper()
	page := r.page(path)
	for _, text := range texts {
		if !strings.Contains(string(page), text) {
			r.Fatalf("%s lacks %s:\n%s", path, text, page)
		}
	}
}

func (r *rig) findings() (kinds string, last doctor.Finding) {
	r.Helper()
	for _, last = range get[admin.FindingPage](r, "doctor").Findings {
		kinds += string(last.Kind) + " "
	}
	return strings.TrimSpace(kinds), last
}

func TestJourneyTellsWhichMemberGotARecord(t *testing.T) {
	run(t, func(r *rig) {
		c := r.consumer().joinAlone()
		r.makeLedger("a", "b") // The topic is younger than the assignment.
		equal(r, "before", r.outcomes("a"), "billing waiting")
		r.connect().fetchLedger(0)
		equal(r, "fetched", r.outcomes("a"), "billing delivered (delivered by test@127.0.0.1)")
		equal(r, "commit", c.commit(1), 0)
		equal(r, "committed", r.outcomes("a"), "billing committed-past (delivered by test@127.0.0.1) (committed-past by test@127.0.0.1)")
		r.pageHas("/metrics", `apogee_delivered_messages_total{group="billing",topic="ledger"} 2`, `apogee_rebalances_total{group="billing"} 1`,
			`apogee_lag_messages{group="billing",topic="ledger"} 1`)

		r.Kill()
		r.sendKeyed(ledger, "c")
		r.connect().fetchLedger(2)
		equal(r, "after a crash", r.outcomes("c"), "billing delivered (delivered by test@127.0.0.1)")
	})
}

func TestJourneyDoesNotGuessAmongLookAlikes(t *testing.T) {
	run(t, func(r *rig) {
		r.makeLedger("a")
		r.consumer().joinAlone()
		twin := r.consumer()
		twin.group = "audit"
		twin.joinAlone()
		member := r.connect()
		member.fetchLedger(0)
		equal(r, "two groups", r.outcomes("a"), "audit unrecorded billing unrecorded")
		r.pageHas("/metrics", `apogee_delivered_messages_total{group="(unknown)",topic="ledger"} 1`)

		twin.leave(nil)
		member.fetchLedger(0)
		r.sendKeyed(ledger, "b")
		r.connect().fetchLedger(1)
		equal(r, "two connections", r.outcomes("b"), "audit waiting billing unrecorded")
	})
}

func TestOperatorSeesAndPausesAKafkaGroup(t *testing.T) {
	run(t, func(r *rig) {
		r.makeLedger("a")
		c := r.consumer()
		c.instance = new("<pod>")
		c.joinAlone()
		group, member := get[admin.Group](r, "groups", billing), get[admin.MemberList](r, "groups", billing, "members").Members[0]
		equal(r, "group", fmt.Sprint(group.Members, group.Lag, *group.Kafka), "1 1 {Stable 1 range}")
		equal(r, "member", fmt.Sprint(member.ClientID, member.Subscriptions[0].Queues, member.Kafka.InstanceID), "test@127.0.0.1[0]<pod>")
		r.pageHas("/groups/billing", "Kafka generation", "test@127.0.0.1", "&lt;pod&gt;")

		for _, step := range [][2]string{{"pause", "[]"}, {"resume", "[0]"}} {
			r.Must(r.post("groups/billing/"+step[0], nil))
			equal(r, "heartbeat", c.heartbeat(), 27)
			c.endJoin(c.beginJoin())
			equal(r, step[0], fmt.Sprint(c.sync(c)), step[1])
			equal(r, "heartbeat", c.heartbeat(), 0)
		}
	})
}

func TestDoctorRecognisesAMemberThatPollsTooSlowly(t *testing.T) {
	for words, reason := range map[string]*string{"Members keep exceeding": new("consumer poll timeout has expired."), "Members seem to keep exceeding": nil} {
		run(t, func(r *rig) {
			r.makeLedger()
			c := r.consumer()
			c.pollMillis = 20_000
			c.joinAlone()
			for _, want := range []string{"", "slow-poll", "slow-poll"} {
				c.beat(20 * time.Second)
				c.leave(reason)
				c.joinAlone()
				kinds, _ := r.findings()
				equal(r, "findings", kinds, want)
			}
			_, f := r.findings()
			equal(r, f.Problem, strings.HasPrefix(f.Problem, words+" max.poll.interval.ms (20s): 3 times"), true)
			equal(r, f.Cure, strings.Contains(f.Cure, "max.poll.records"), true)
			c.beat(10 * time.Minute)
			kinds, _ := r.findings()
			equal(r, "once it is cured", kinds, "")
		})
	}
}

func TestDoctorSeesRestartsAndIdleMembers(t *testing.T) {
	run(t, func(r *rig) {
		r.makeLedger("a")
		for range 3 {
			r.consumer().joinAlone().leave(new("the consumer is being closed"))
			time.Sleep(time.Second)
		}
		busy, idle := r.consumer(), r.consumer()
		first := busy.beginJoin()
		time.Sleep(time.Millisecond) // The older one leads.
		idle.endJoin(idle.beginJoin())
		busy.endJoin(first)
		busy.sync(busy)
		kinds, _ := r.findings()
		equal(r, "findings", kinds, "too-many-members leaving-member")
	})
}

func TestJourneyDoesNotSayThatAGroupBeganAfterARecordThatItMayHaveRead(t *testing.T) {
	run(t, func(r *rig) {
		time.Sleep(time.Second)
		r.makeLedger("skipped", "read")
		assigner := r.consumer() // As Flink is: it never joins, and commits at its first checkpoint.
		assigner.fetchLedger(1)
		equal(r, "commit", assigner.commit(2), 0)
		equal(r, "before its first fetch", r.outcomes("skipped"), "billing before-start (started-after by test@127.0.0.1)")
		equal(r, "fetched", r.outcomes("read"), "billing unrecorded (committed-past by test@127.0.0.1)")
	})
}

func TestGroupThatWasLeftWithoutACommitIsForgotten(t *testing.T) {
	run(t, func(r *rig) {
		r.makeLedger("a")
		visit := func(group string) *consumer {
			c := r.consumer()
			c.group = group
			return c.joinAlone()
		}
		visit("console").leave(nil)
		visit("paused").leave(nil)
		r.Must(r.post("groups/paused/pause", nil))
		committer := visit("committed")
		equal(r, "commit", committer.commit(0), 0)
		committer.leave(nil)
		r.Kill()
		time.Sleep(59 * time.Minute)
		visit("recent").leave(nil)
		present := visit("present")
		present.beat(2 * time.Minute)
		equal(r, "groups", present.listGroups(), "committed:consumer:Empty paused:consumer:Empty present:consumer:Stable recent:consumer:Empty")
		equal(r, "journey", r.outcomes("a"), "committed waiting paused waiting present waiting recent waiting")
	})
}

func TestGroupIDIsFreeText(t *testing.T) {
	run(t, func(r *rig) {
		r.makeLedger("a", "b")
		for _, name := range []string{"arn:aws:lambda/a//../b", `<订单> "it's" #1?\`, strings.Repeat("g", 255)} {
			c := r.consumer()
			c.group = name
			equal(r, "commit", c.joinAlone().commit(1), 0)
			r.Kill()
			c.conn = r.connect()
			equal(r, "heartbeat after a crash", c.heartbeat(), 0)
			equal(r, "lag", get[admin.Group](r, "groups", name).Lag, 1)
			equal(r, "journey", strings.Contains(r.outcomes("b"), name+" waiting"), true)
			r.pageHas("/"+admin.Path("groups", name), "test@127.0.0.1")
			r.pageHas("/metrics", fmt.Sprintf(`apogee_lag_messages{group=%q,topic="ledger"} 1`, name))
			c.leave(nil)
			r.Must(r.post(admin.Path("groups", name, "pause"), nil))
			r.Must(r.post(admin.Path("groups", name, "reset"), admin.Reset{Topic: ledger, Moves: []admin.Move{{To: 2}}}))
			equal(r, "offset", c.committed().Offset, 2)
			equal(r, "deleting it", c.deleteGroup(), 0)
		}
	})
}
