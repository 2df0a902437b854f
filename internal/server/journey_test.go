package server_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/trace"
	"github.com/apogeemq/apogee/internal/wire"
)

const consumed = "queued(sent stored) billing committed-past(delivered committed-past)"

func TestJourneyNamesSenderPlaceAndConsumerByAnyKeyOrID(t *testing.T) {
	run(t, func(r *rig) {
		producer := r.connect()
		producer.do(producerHeartbeat("shop-1"))
		producer.do(send("earlier"))
		sent := producer.do(order("TAGS", "paid"))
		c := r.member(consumer{id: "a"})
		time.Sleep(5 * time.Second)
		pulled := r.clock()
		c.do(pull(0))
		r.tells("queued(sent stored) billing delivered(delivered)")
		c.do(commit(2))

		m := r.tells(consumed)
		equal(r, "labels", fmt.Sprintln(m.ID, m.Topic, m.Tag, m.Keys, m.Size), "id-a orders paid [order-1] 1\n")
		equal(r, "sender", m.Sender, trace.Sender{Host: producer.socket.LocalAddr().String(), Client: "shop-1", Group: "producers"})
		equal(r, "place", m.Place, trace.Place{Broker: "broker-a", Topic: topic, Offset: 1, Position: sent.position()})
		equal(r, "delivery", m.Groups[0].Steps[0], trace.Step{Kind: trace.StepDelivered, Time: pulled.UTC(), Who: "client-a", Count: 1})
		for _, key := range []string{"id-a", sent.fields["msgId"]} {
			equal(r, key, outline(r.journey(key)), consumed)
			alone, err := adminclient.Get[trace.Journey](r.Context(), r.API(), "trace?key="+key, nil)
			equal(r, "error", err, nil)
			equal(r, "from one broker group", outline(alone), consumed)
		}
	})
}

func TestJourneyOutlastsAStopAndAKill(t *testing.T) {
	run(t, func(r *rig) {
		r.connect().do(order())
		r.member(consumer{}).do(pull(0))
		r.sleepSwitchedOff(time.Second)
		r.connect().do(commit(1))
		time.Sleep(2 * time.Second)
		r.Kill()
		equal(r, "producer group", r.tells(consumed).Sender.Group, "producers")
	})
}

func TestDeliveryThatAKillHasCostIsNotDenied(t *testing.T) {
	run(t, func(r *rig) {
		r.connect().do(order())
		r.member(consumer{}).do(pull(0))
		time.Sleep(time.Millisecond)
		r.Kill()
		time.Sleep(time.Millisecond)
		r.connect().do(commit(1))
		r.tells("queued(sent stored) billing unrecorded(committed-past)")
	})
}

func TestMessageThatNeverArrived(t *testing.T) {
	run(t, func(r *rig) {
		r.connect().do(identified("another"))
		journey := r.journey(orderKey)
		equal(r, "messages", len(journey.Messages), 0)
		equal(r, "claim", journey.Searches[0].String(), "never arrived at broker-a")

		r.connect().expect(wire.MessageIllegal, order("DELAY", "soon"))
		m := r.tells("refused(sent refused)")
		equal(r, m.Steps[1].Detail, strings.Contains(m.Steps[1].Detail, "must be a whole number"), true)
	})
}

func TestDuplicateNamesItsOriginal(t *testing.T) {
	run(t, func(r *rig) {
		c := dedupTopic(r, time.Hour)
		c.do(keyed("k", "a", "UNIQ_KEY", "first"))
		c.do(order(keyProperty, "k"))
		m := r.tells("duplicate(sent duplicate)")
		equal(r, "original", m.Original+" "+m.Steps[1].Detail, "first order=k")

		c.do(end(c.do(half("a", keyProperty, "k", "KEYS", orderKey)), 8))
		equal(r, "original", r.tells("duplicate(sent duplicate); duplicate(sent prepared duplicate)").Original, "first")
	})
}

func TestRetriedSendIsOneMessage(t *testing.T) {
	run(t, func(r *rig) {
		sendAndHangUp(r, order())
		r.connect().do(order())
		r.tells("queued(sent stored resent)")
	})
}

func TestTransactionIsPendingAndThenRolledBack(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		sent := c.do(half("a", "KEYS", orderKey))
		r.tells("uncommitted(sent prepared)")
		time.Sleep(7 * time.Second)
		c.do(end(sent, 12))
		r.Kill()
		r.tells("rolled-back(sent prepared checked rolled-back)")
	})
}

func TestCommittedTransactionIsOneMessage(t *testing.T) {
	run(t, func(r *rig) {
		c := r.member(consumer{})
		c.do(end(c.do(half("a", "KEYS", orderKey)), 8))
		c.do(pull(0))
		equal(r, "offset", r.tells("queued(sent prepared committed) billing delivered(delivered)").Place.Offset, 0)
	})
}

func TestOperatorSettlesAnUnresolvedTransaction(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		sent := c.do(half("a", "KEYS", orderKey))
		checksIn(9*time.Minute, c)
		checks := "sent prepared" + strings.Repeat(" checked", 15) + " unresolved"
		r.tells("unresolved(" + checks + ")")
		r.post(fmt.Sprintf("transactions/%d/commit", sent.position()), "")
		equal(r, "by", r.tells("queued(" + checks + " committed stored)").Steps[18].Who, "an operator")
	})
}

func TestTimerIsPendingAndThenReleased(t *testing.T) {
	run(t, func(r *rig) {
		due := r.clock().Add(time.Second)
		r.connect().do(order("TIMER_DELIVER_MS", r.in(time.Second)))
		equal(r, "due", r.tells("timed(sent timed)").Due, due.UTC())
		time.Sleep(2 * time.Second)
		equal(r, "released", r.tells("queued(sent timed released)").Steps[2].Time, due.UTC())
	})
}

func TestRecalledTimerSaysSo(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(recall(c.do(order("TIMER_DELAY_SEC", "60"))))
		r.tells("recalled(sent timed recalled)")
	})
}

func TestMessageBehindABacklog(t *testing.T) {
	run(t, func(r *rig) {
		c := r.member(consumer{})
		for range 5 {
			c.do(send("earlier"))
		}
		c.do(order())
		c.do(pull(0).with("maxMsgNums", 2))
		c.do(commit(2))
		const waiting = "queued(sent stored) billing waiting()"
		equal(r, "summary", r.tells(waiting).Groups[0].Summary(), "waiting behind a backlog of 3")
		r.post("groups/billing/pause", "")
		equal(r, "summary", r.tells(waiting).Groups[0].Summary(), "waiting behind a backlog of 3; the group is paused")
		r.post("groups/billing/resume", "")
		r.Kill()
		equal(r, "summary", r.tells(waiting).Groups[0].Summary(), "waiting behind a backlog of 3; no member is online")
	})
}

func TestMessageLeftOutByTheFilterOfItsTime(t *testing.T) {
	for name, expression := range map[string]string{"short": "total > 100", "long": "total > 100" + strings.Repeat(" AND total > 1", 30)} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				c := r.connect()
				c.do(order("total", "5"))
				c.do(identified("wanted", "total", "500"))
				c.do(pull(0).with("expressionType", "SQL92").with("subscription", expression))
				c.do(commit(2))
				c.do(consumer{}.heartbeat())
				g := r.tells("queued(sent stored) billing filtered(filtered committed-past)").Groups[0]
				equal(r, "filter", g.Filter, expression[:min(len(expression), 256)])
				equal(r, "its neighbour", outline(r.journey("id-wanted")), consumed)
			})
		})
	}
}

func TestMessageSkippedByAResetAndGivenByTheNext(t *testing.T) {
	run(t, func(r *rig) {
		c := r.member(consumer{kind: "CONSUME_ACTIVELY"})
		c.do(order())
		r.resetTo(1)
		r.Kill()
		equal(r, "by", r.tells("queued(sent stored) billing skipped(skipped)").Groups[0].By, "127.0.0.1")
		r.resetTo(0)
		r.tells("queued(sent stored) billing waiting(skipped rewound)")
		r.connect().do(pull(0))
		r.tells("queued(sent stored) billing delivered(skipped rewound delivered)")
	})
}

func TestMessageBeforeTheGroupsStart(t *testing.T) {
	for from, beforeCommit := range map[string]string{"CONSUME_FROM_LAST_OFFSET": "before-start()", "CONSUME_FROM_TIMESTAMP": "waiting()"} {
		t.Run(from, func(t *testing.T) {
			run(t, func(r *rig) {
				r.connect().do(order())
				r.sleepSwitchedOff(2 * time.Hour)
				c := r.member(consumer{from: from})
				r.tells("queued(sent stored) billing " + beforeCommit)
				c.do(commit(1))
				r.tells("queued(sent stored) billing before-start(started-after)")
			})
		})
	}
}

func TestRetriesEndInTheDeadLettersAndAreReplayed(t *testing.T) {
	run(t, func(r *rig) {
		c := r.member(consumer{})
		sent := c.do(order())
		c.do(pull(0))
		c.do(sendBack(sent.position()).with("maxReconsumeTimes", 1))
		time.Sleep(time.Millisecond)
		c.do(commit(1))
		g := r.tells("queued(sent stored) billing retrying(delivered retried committed-past)").Groups[0]
		time.Sleep(g.Due.Sub(r.clock()) + time.Second)

		c.do(sendBack(c.do(pull(0).with("topic", retryTopic)).messages()[0].Position()).with("maxReconsumeTimes", 1))
		const dead = "delivered retried committed-past delivered dead-lettered"
		equal(r, "attempt", r.tells("queued(sent stored) billing dead-lettered(" + dead + ")").Groups[0].Steps[3].Count, 2)
		time.Sleep(time.Second)
		r.post("dead-letters/billing/replay", `{"limit":1}`)
		r.tells("queued(sent stored) billing waiting(" + dead + " replayed)")
	})
}

func TestMessageThatExpiredUnreadAndOneThatIsOnlyNotFound(t *testing.T) {
	run(t, func(r *rig) {
		c := r.member(consumer{})
		c.do(identified("read"))
		sent := c.do(order())
		c.do(pull(0).with("maxMsgNums", 1))
		c.do(commit(1))
		r.sleepSwitchedOff(r.Config.Retention + time.Hour)
		equal(r, "kept", r.hasFirstSegment(), false)
		since := r.clock()
		r.connect().do(send("newer"))
		time.Sleep(time.Second)

		const expired = "expired(sent stored expired) billing expired-unread()"
		r.tells(expired)
		equal(r, "by offset id", outline(r.journey(sent.fields["msgId"])), expired)
		journey := r.journey("id-read")
		equal(r, "messages", len(journey.Messages), 0)
		equal(r, "not found since", journey.Searches[0].Since, since.UTC())
	})
}

func TestMessageOfADeletedTopic(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(order())
		c.do(about(wire.DeleteTopicInBroker))
		c.do(send("into the name's next life"))
		r.tells("deleted(sent stored)")
	})
}

func TestSearchCoversAllTopicsAndSegmentsUpToItsBudget(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		for i := range 300 {
			c.do(send("a", "UNIQ_KEY", strconv.Itoa(i), "KEYS", orderKey).with("b", fmt.Sprint("topic-", i%7)))
			time.Sleep(time.Millisecond)
		}
		journey := r.journey(orderKey)
		search := journey.Searches[0]
		equal(r, "found", fmt.Sprint(len(journey.Messages), " from ", journey.Messages[0].ID, " ", search.Cut), "256 from 44 true")
		equal(r, "since", search.Since, journey.Messages[0].Steps[1].Time)
		equal(r, "the oldest by its id", outline(r.journey("0")), "queued(sent stored)")
	}, smallSegments)
}

func TestHistoryKeepsWithinItsSizeAndSaysSinceWhen(t *testing.T) {
	run(t, func(r *rig) {
		c := r.member(consumer{})
		c.do(order())
		c.do(pull(0))
		c.do(commit(1))
		r.tells(consumed)
		for i := range int64(100) {
			time.Sleep(time.Second)
			c.do(identified(fmt.Sprint(i)))
			c.do(pull(i + 1))
			c.do(commit(i + 2))
		}
		r.tells("queued(sent stored) billing unrecorded()")
		journey := r.journey("id-99")
		equal(r, "the newest", outline(journey), consumed)
		equal(r, "has a beginning", journey.Searches[0].HistorySince.IsZero(), false)
	}, func(c *server.Config) { c.Trace.MaxHistory = 4 << 10 })
}

func TestWithoutAHistoryTheLogStillTells(t *testing.T) {
	run(t, func(r *rig) {
		c := r.member(consumer{})
		c.do(order())
		c.do(pull(0))
		c.do(commit(1))
		c.do(end(c.do(half("b", "KEYS", orderKey)), 12))
		r.tells("queued(sent stored) billing unrecorded(); withdrawn(sent prepared)")
		equal(r, "history since", r.journey(orderKey).Searches[0].HistorySince, r.clock().UTC())
	}, func(c *server.Config) { c.Trace.NoHistory = true })
}

func TestHistoryGoesSoonAfterItsMessages(t *testing.T) {
	run(t, func(r *rig) {
		c := dedupTopic(r, time.Hour)
		c.do(keyed("k", "a"))
		c.do(order(keyProperty, "k"))
		r.sleepSwitchedOff(r.Config.Retention)
		r.connect().do(send("newer"))
		r.tells("duplicate(sent duplicate)")
		r.sleepSwitchedOff(6 * time.Hour)
		equal(r, "journey", outline(r.journey(orderKey)), "")
	})
}

func TestOneMessageIsDeliveredAgainToOneGroup(t *testing.T) {
	run(t, func(r *rig) {
		c := r.member(consumer{})
		sent := c.do(order())
		c.do(pull(0))
		c.do(commit(1))
		path := fmt.Sprintf("messages/%d/redeliver", sent.position())
		time.Sleep(time.Second)
		r.post(path, `{"group":"billing"}`)
		again := c.do(pull(0).with("topic", retryTopic)).messages()[0]
		equal(r, "copy", fmt.Sprintf("%s %s %d", again.Body(), again.Properties().Get("RETRY_TOPIC"), again.Message().Reconsumes), "a orders 0")
		equal(r, "others see", queueLength(r), 1)
		equal(r, "by", r.tells("queued(sent stored) billing delivered(delivered committed-past redelivered delivered)").Groups[0].Steps[2].Who, "127.0.0.1")

		c.do(commit(0).with("consumerGroup", "stranger").with("topic", retryTopic))
		timed := fmt.Sprintf("messages/%d/redeliver", c.do(send("b", "DELAY", "5")).position())
		for _, refused := range []struct{ path, group, cause string }{
			{path, "stranger", "does not read topic"}, {path, "nobody", "no such group"}, {timed, group, "held back"}, {"messages/1/redeliver", group, "no such message"},
		} {
			reply := r.httpWith(`{"group":"`+refused.group+`"}`, http.MethodPost, refused.path, "Content-Type", "application/json")
			equal(r, string(reply.body), strings.Contains(string(reply.body), refused.cause), true)
		}
	})
}

func TestJourneyShowsEachReceiptAndAcknowledgement(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(identified("unwanted", "TAGS", "other"))
		c.do(order("TAGS", "paid"))
		receive := popRequest().with("exp", "paid").with("expType", "TAG")
		first := c.do(receive).messages()[0]
		r.tells("queued(sent stored) billing delivered(received)")
		c.do(aboutPopped(wire.ChangeInvisible, first).with("invisibleTime", 5000))
		c.do(aboutPopped(wire.Ack, c.do(receive.with("pollTime", 15_000)).messages()[0]))

		again := r.tells("queued(sent stored) billing acknowledged(received extended received acknowledged)").Groups[0].Steps[2]
		equal(r, "second receipt", fmt.Sprintln(again.Count, again.Who), fmt.Sprintln(2, c.socket.LocalAddr()))
		equal(r, "the other", r.journey("id-unwanted").Messages[0].Groups[0].Summary(), "left out by the filter paid")
	})
}

func TestJourneyNamesTheMemberThatGotItWhereSubscriptionsDiffer(t *testing.T) {
	run(t, func(r *rig) {
		var l ledger
		c := r.connect()
		c.do(putTopic(4))
		for _, tag := range []string{"A", "B"} {
			l.join(r, &stock{id: "wants-" + tag, tags: map[string]string{topic: tag}, work: 30 * time.Millisecond})
		}
		time.Sleep(5 * time.Second)
		tags := strings.Fields("A B C B A C A A B")
		for i, tag := range tags {
			c.do(identified(fmt.Sprint(topic, " ", tag, " ", i), "TAGS", tag).with("e", i%2))
		}
		time.Sleep(30 * time.Second)
		for i, tag := range tags {
			g := r.journey(fmt.Sprint("id-", topic, " ", tag, " ", i)).Messages[0].Groups[0]
			got := string(g.Outcome)
			for _, step := range g.Steps {
				if step.Kind == trace.StepDelivered {
					got += " " + strings.TrimPrefix(step.Who, "client-")
				}
			}
			equal(r, kindsOf(g.Steps), got, map[string]string{"A": "committed-past wants-A", "B": "committed-past wants-B", "C": "filtered"}[tag])
		}
	})
}
