package server_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/dispatch"
	"github.com/apogeemq/apogee/internal/doctor"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/pop"
)

func TestReceivedMessageIsInvisibleUntilItsTimeIsUp(t *testing.T) {
	run(t, func(r *rig) {
		r.sendAll("a b c")
		one, other := r.receiver("one"), r.receiver("other")
		got, began := one.gets("a b c"), time.Now()
		one.acks(got["b"], got["b"])
		extended := one.postpones(got["c"], time.Minute)
		r.Kill()
		r.standsAt(2, 2, 0, 0)

		other.ask.Wait = time.Hour
		again := other.gets("a#2")
		equal(r, "waited", time.Since(began), invisibleFor)
		one.isRefused(got["a"], "another receipt")
		one.isRefused(got["c"], "another receipt")
		one.acks(extended)
		time.Sleep(invisibleFor)
		other.isRefused(again["a"], "invisible time ended")
		r.standsAt(1, 0, 1, 0)
		other.finishes("a#3")
		r.Kill()
		r.standsAt(0, 0, 0, 0)
		one.gets("")
	})
}

func TestForgedReceiptsAndBadRequestsChangeNothing(t *testing.T) {
	run(t, func(r *rig) {
		r.sendAll("a")
		c, stranger := r.receiver("c"), r.receiver("stranger")
		d := c.gets("a")["a"]
		r.sendAll("b")
		for _, forge := range []func(*pop.Receipt){
			func(p *pop.Receipt) { p.Seal++ }, func(p *pop.Receipt) { p.Offset++ }, func(p *pop.Receipt) { p.Offset = -1 },
			func(p *pop.Receipt) { p.Queue = -1 }, func(p *pop.Receipt) { p.Queue = 1 << 30 }, func(p *pop.Receipt) { p.Retry = true },
		} {
			forged := d
			forge(&forged.Receipt)
			c.isRefused(forged, "")
		}
		stranger.ask.Group = "strangers"
		stranger.isRefused(d, "has received nothing")

		for kind, spoil := range map[error]func(*dispatch.Receive){
			filter.ErrInvalid: func(q *dispatch.Receive) { q.Expression = filter.Expression{Language: filter.SQL, Text: "a >"} },
			broker.ErrInvalid: func(q *dispatch.Receive) { q.Invisible = dispatch.MaxInvisible + 1 },
		} {
			bad := stranger.ask
			spoil(&bad)
			_, err := r.popBroker().Dispatcher().Receive(r.Context(), &bad)
			equal(r, fmt.Sprint(err), errors.Is(err, kind), true)
		}
		equal(r, "groups", len(r.popBroker().Groups()), 1)
		equal(r, "members", r.popBroker().MemberCount("strangers"), 0)
		r.standsAt(2, 1, 0, 0)
		c.acks(d)
	})
}

func TestMoreReceiversThanQueuesAllGetWork(t *testing.T) {
	run(t, func(r *rig) {
		const count = 20
		var waiting sync.WaitGroup
		bodies := make(chan string, count)
		for i := range count {
			c := r.receiver(fmt.Sprint(i))
			c.ask.Max, c.ask.Wait = 1, 5*time.Second
			waiting.Go(func() {
				got, _ := r.popBroker().Dispatcher().Receive(r.Context(), &c.ask)
				for _, d := range got {
					bodies <- string(d.Message.Body())
				}
			})
		}
		synctest.Wait()
		producer, began := r.connect(), time.Now()
		for i := range count {
			producer.do(send(fmt.Sprint(i)).with("e", i%2))
		}
		waiting.Wait()
		close(bodies)
		distinct := map[string]bool{}
		for body := range bodies {
			distinct[body] = true
		}
		equal(r, "messages", len(distinct), count)
		equal(r, "waited", time.Since(began), 0)
		diagnose(r)
	})
}

func TestMessageIsRenewedWhileItsConsumerIsConnected(t *testing.T) {
	run(t, func(r *rig) {
		r.sendAll("a b")
		first, second, third := r.pushReceiver("first"), r.pushReceiver("second"), r.pushReceiver("third")
		got := first.gets("a b")
		for range 3 {
			time.Sleep(time.Minute)
			r.logged(r.popBroker().Dispatcher().Join(dispatch.Consumer{Group: group, Origin: first.ask.Origin}))
			second.gets("")
		}
		report, err := r.popBroker().GroupReport(group)
		equal(r, "in flight", fmt.Sprint(report.Members[0].InFlight, report.Members[1].InFlight, err), "2 0 <nil>")

		r.popBroker().Dispatcher().Leave(group, "first")
		first.acks(got["a"])
		second.ask.Wait, third.ask.Wait = 2*time.Second, 20*time.Second
		second.gets("b#2")
		r.popBroker().Dispatcher().Disconnect(group, "second")
		third.gets("b#3")

		r.Kill()
		second.gets("")
		second.ask.Wait = time.Minute
		second.finishes("b#4")
	})
}

func TestReceiveOfAMemberThatHasLeftHoldsUpNoOther(t *testing.T) {
	run(t, func(r *rig) {
		gone, staying := r.pushReceiver("gone"), r.pushReceiver("staying")
		gone.ask.Wait, staying.ask.Wait = time.Minute, time.Minute
		var waiting sync.WaitGroup
		waiting.Go(func() { gone.gets("") })
		synctest.Wait()
		waiting.Go(func() { staying.gets("a") })
		synctest.Wait()
		began := time.Now()
		r.popBroker().Dispatcher().Leave(group, "gone")
		r.sendAll("a")
		waiting.Wait()
		equal(r, "waited", time.Since(began), 0)
	})
}

func TestLostAnswerCostsNoAttempt(t *testing.T) {
	run(t, func(r *rig) {
		r.sendAll("a b")
		c := r.pushReceiver("c")
		c.ask.AttemptID = "1"
		lost := c.gets("a b")
		r.Kill()
		got := c.gets("a b")
		c.isRefused(lost["a"], "another receipt")
		c.acks(got["a"])
		c.gets("")
		r.popBroker().Dispatcher().Undeliver(&c.ask, []dispatch.Delivery{got["b"]})

		gone, cancel := context.WithCancel(r.Context())
		cancel()
		none, err := r.popBroker().Dispatcher().Receive(gone, &c.ask)
		equal(r, "for a caller that has gone", fmt.Sprint(len(none), err), "0 <nil>")
		c.gets("b")
	})
}

func TestFailingMessageBecomesADeadLetterAndCanBeReplayed(t *testing.T) {
	run(t, func(r *rig) {
		r.setGroup(func(g *broker.GroupConfig) { g.MaxRetries = 1 })
		r.sendAll("a b")
		c := r.pushReceiver("c")
		got := c.gets("a b")
		c.postpones(got["a"], time.Second)
		r.standsAt(2, 1, 1, 0)
		equal(r, "outcome", r.popBroker().Dispatcher().DeadLetter(c.claim(got["b"]), c.ask.Host).Wait(), nil)
		c.ask.Wait = 2 * time.Second
		c.postpones(c.gets("a#2")["a"], time.Hour)
		c.gets("")
		equal(r, "dead letters", r.deadBodies(), "b a")
		r.standsAt(0, 0, 0, 0)

		elsewhere := r.receiver("elsewhere")
		elsewhere.ask.Topic = "refunds"
		_, commit, err := r.popBroker().Replay(group, 10, r.popBroker().Now()+1)
		r.logged(commit, err)
		elsewhere.gets("")
		c.finishes("a b")
		r.standsAt(0, 0, 0, 0)
	})
}

func TestStuckMessageGroupHoldsUpOnlyItself(t *testing.T) {
	run(t, func(r *rig) {
		r.setGroup(func(g *broker.GroupConfig) { g.Ordered = true })
		r.sendAll("a1 b1 b2")
		const behind = 2000
		stuck := make([]message.Message, behind)
		for i := range stuck {
			stuck[i] = message.Message{Body: fmt.Append(nil, "a", i+2), Properties: properties(message.PropertyOrderingKey, "a")}
		}
		r.connect().do(sendBatch(stuck...))
		r.sendAll("c1 b3")

		c := r.receiver("c")
		got := c.gets("a1 b1")
		c.postpones(got["a1"], time.Hour)
		last := c.gets("c1")
		c.gets("")
		r.Kill()
		r.standsAt(behind+5, 3, 0, behind+2)
		c.acks(got["b1"], last["c1"])
		c.gets("b2")
		time.Sleep(time.Minute)
		c.finishes("b2#2")
		c.finishes("b3")

		mentions(r, diagnose(r, doctor.StuckMessageGroup), `Message group "a"`, "2000 or more", "--queue 0 --offset 0")
		equal(r, "outcome of the skip", skip(r, 0), nil)
		equal(r, "dead letters", r.deadBodies(), "a1")
		for i := range 70 {
			c.finishes(fmt.Sprint("a", i+2))
		}
		r.connect().do(commit(behind + 2))
		c.finishes(fmt.Sprint("a", behind+1))
		r.standsAt(0, 0, 0, 0)
	})
}

func TestReceiversWithDifferentFiltersLoseNothing(t *testing.T) {
	run(t, func(r *rig) {
		old, updated := r.receiver("old"), r.receiver("updated")
		old.ask.Expression.Text, updated.ask.Expression.Text = "a", "a || b"
		old.gets("")
		updated.gets("")
		r.Kill()
		r.sendAll("b1 a1 c1 b2")
		old.finishes("a1")
		r.standsAt(2, 0, 0, 0)
		r.Kill()
		old.gets("")
		updated.finishes("b1 b2")

		r.sendAll("b3")
		for range 3 {
			time.Sleep(time.Minute)
			old.gets("")
		}
		r.standsAt(0, 0, 0, 0)
	})
}

func TestLargeMessagesAreReceivedAFewAtATime(t *testing.T) {
	run(t, func(r *rig) {
		producer, c := r.connect(), r.receiver("c")
		for range 3 {
			producer.do(send(strings.Repeat("x", 1<<20)))
		}
		for range 2 {
			for range 3 {
				got, err := r.popBroker().Dispatcher().Receive(r.Context(), &c.ask)
				equal(r, "messages", fmt.Sprint(len(got), err), "1 <nil>")
			}
			time.Sleep(invisibleFor)
		}
	})
}

func TestCountsAreTrueWhenMoreMessagesFallDueThanOneChangeLooksAt(t *testing.T) {
	run(t, func(r *rig) {
		const count = 33 * dispatch.MaxReceive
		r.setGroup(func(g *broker.GroupConfig) { g.Ordered = true })
		c, producer := r.receiver("a"), r.connect()
		c.gets("")
		for i := range count {
			producer.do(send("body", message.PropertyOrderingKey, fmt.Sprint(i)))
		}
		receive := func() {
			got, err := r.popBroker().Dispatcher().Receive(r.Context(), &c.ask)
			equal(r, "messages and error", fmt.Sprint(len(got), err), "32 <nil>")
		}
		for range count / dispatch.MaxReceive {
			receive()
		}
		r.standsAt(count, count, 0, 0)
		time.Sleep(invisibleFor)
		r.standsAt(count, 0, count, 0)
		receive()
		r.standsAt(count, dispatch.MaxReceive, count-dispatch.MaxReceive, 0)
	})
}
