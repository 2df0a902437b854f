package server_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

func identified(body string, pairs ...string) request {
	return send(body, append(pairs, "UNIQ_KEY", "id-"+body)...)
}

func identifiedBatch(bodies ...string) request {
	var messages []message.Message
	for _, body := range bodies {
		messages = append(messages, message.Message{Body: []byte(body), Properties: properties("UNIQ_KEY", "id-"+body)})
	}
	return sendBatch(messages...)
}

// sendAndHangUp leaves a send in doubt, and returns the reply that its client could have missed.
func sendAndHangUp(r *rig, q request) frame {
	r.Helper()
	c := r.connect()
	reply := c.do(q)
	c.socket.Close()
	synctest.Wait()
	return reply
}

func sameReply(r *rig, got, first frame) {
	r.Helper()
	if !maps.Equal(got.fields, first.fields) {
		r.Fatalf("got the reply %v, and the first was %v", got.fields, first.fields)
	}
}

func queueLength(r *rig) int64 { return r.connect().do(about(wire.GetMaxOffset)).number("offset") }

func TestRetryIsStoredOnceAndGetsTheFirstReply(t *testing.T) {
	sends := map[string]func() request{
		"plain": func() request { return identified("a") },
		"batch": func() request { return identifiedBatch("a", "b", "c") },
		"timed": func() request { return identified("a", "TIMER_DELAY_SEC", "60") },
		"half":  func() request { return half("a", "CHECK_IMMUNITY_TIME_IN_SECONDS", "60") },
	}
	doubts := map[string]func(*rig, *conn){
		"a closed connection": func(_ *rig, c *conn) { c.socket.Close() },
		"a kill":              func(r *rig, _ *conn) { r.Kill() },
		"a restart":           func(r *rig, _ *conn) { r.Stop(); r.Start() },
	}
	for kind, q := range sends {
		for doubt, raise := range doubts {
			t.Run(kind+" after "+doubt, func(t *testing.T) {
				run(t, func(r *rig) {
					c, began := r.connect(), time.Now()
					c.do(send("before"))
					first := c.do(q())
					for range 3 {
						c.do(identified(strings.Repeat("x", 4<<10))) // The first attempt's segment closes.
					}
					raise(r, c)
					length := queueLength(r)
					time.Sleep(15*time.Second - time.Since(began))
					c = r.connect()
					sameReply(r, c.do(q().with("e", 2).with("g", 15_001)), first)
					equal(r, "messages", queueLength(r), length)
					c.expect(wire.PullNotFound, pull(0).with("queueId", 2))
					if c.do(q()).position() == first.position() {
						r.Error("a send that followed the retry's answer was merged too")
					}
				}, smallSegments)
			})
		}
	}
}

func TestWindowIgnoresTheWallClockUnlessTheBrokerWasDown(t *testing.T) {
	run(t, func(r *rig) {
		first := sendAndHangUp(r, identified("a"))
		r.skew.Add(int64(time.Hour))
		time.Sleep(10 * time.Second)
		sameReply(r, sendAndHangUp(r, identified("a")), first)
		sendAndHangUp(r, identified("b"))
		r.sleepSwitchedOff(15 * time.Second)
		r.connect().do(identified("b"))
		equal(r, "pulled", r.connect().do(pull(0)).bodies(), "a b b")
	})
}

func TestRetryMayOrderItsPropertiesAnewAndBeInDoubtItself(t *testing.T) {
	run(t, func(r *rig) {
		first := sendAndHangUp(r, send("a", "UNIQ_KEY", "id", "TAGS", "red"))
		sameReply(r, sendAndHangUp(r, send("a", "TAGS", "red", "UNIQ_KEY", "id")), first)
		sameReply(r, r.connect().do(send("a").with("i", "TAGS\x01red\x02UNIQ_KEY\x01id")), first)
	})
}

func TestMessageSentAgainOnPurposeIsStoredAgain(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(identified("a"))
		c.do(identified("a"))
		time.Sleep(5 * time.Second)
		r.connect().do(identified("a").with("g", 5001))

		release := r.Disk.BlockSyncs("*.log")
		unanswered := c.start(identified("a"))
		time.Sleep(2*time.Second - time.Millisecond)
		again := c.start(identified("a").with("g", 2000))
		synctest.Wait()
		release()
		c.await(wire.Success, unanswered)
		c.await(wire.Success, again)
		equal(r, "pulled", c.do(pull(0)).bodies(), "a a a a a")
	})
}

func TestOnlyTheSameSendIsARetry(t *testing.T) {
	oneWay := func(q request) request {
		q.flags = wire.FlagOneWay
		return q
	}
	idless := message.Message{Body: []byte("b")}
	halfIdentified := sendBatch(message.Message{Body: []byte("a"), Properties: properties("UNIQ_KEY", "id")}, idless)
	toRetries := identified("a").with("b", retryTopic)
	for name, c := range map[string]struct {
		first, second request
		pause         time.Duration
	}{
		"another body":      {first: send("a", "UNIQ_KEY", "id"), second: send("b", "UNIQ_KEY", "id")},
		"another id":        {first: send("a", "UNIQ_KEY", "1"), second: send("a", "UNIQ_KEY", "2")},
		"another property":  {first: identified("a"), second: identified("a", "TAGS", "red")},
		"another flag":      {first: identified("a"), second: identified("a").with("h", 7)},
		"another topic":     {first: identified("a").with("b", "other"), second: identified("a")},
		"another batch":     {first: identifiedBatch("a", "b"), second: identifiedBatch("a", "c")},
		"a part of a batch": {first: identifiedBatch("a", "b"), second: identified("a")},
		"no id":             {first: send("a"), second: send("a")},
		"no id in a batch":  {first: halfIdentified, second: halfIdentified},
		"first one-way":     {first: oneWay(identified("a")), second: identified("a")},
		"second one-way":    {first: identified("a"), second: oneWay(identified("a"))},
		"the retry topic":   {first: toRetries, second: toRetries},
		"too late":          {first: identified("a"), second: identified("a"), pause: 17 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				length := func() int64 {
					return r.connect().do(about(wire.GetMaxOffset).with("topic", c.second.fields["b"])).number("offset")
				}
				first := r.connect()
				first.start(c.first)
				first.do(send("after"))
				first.socket.Close()
				synctest.Wait()
				time.Sleep(c.pause)
				before, second := length(), r.connect()
				second.start(c.second)
				second.do(send("after").with("e", 1))
				if length() == before {
					r.Error("the second send was not stored")
				}
			})
		})
	}
}

func TestRetriesOfAnUnansweredSendAreMerged(t *testing.T) {
	run(t, func(r *rig) {
		c, release := r.connect(), r.Disk.BlockSyncs("*.log")
		attempts := []<-chan frame{c.start(identified("a"))}
		time.Sleep(2 * time.Second)
		attempts = append(attempts, r.connect().start(identified("a")))
		// As the Go client does. The last is read only after the first has been answered.
		time.Sleep(time.Second)
		attempts = append(attempts, c.start(identified("a").with("g", 3001)))
		time.Sleep(3 * time.Second)
		attempts = append(attempts, c.start(identified("a").with("g", 6001)))
		time.Sleep(time.Second)
		equal(r, "a retry is answered before the sync", isPending(attempts[1]) && isPending(attempts[2]), true)
		release()
		first := c.await(wire.Success, attempts[0])
		for _, retry := range attempts[1:] {
			sameReply(r, c.await(wire.Success, retry), first)
		}
		equal(r, "pulled", c.do(pull(0)).bodies(), "a")

		c.do(identified("a").with("g", 7002))
		equal(r, "with one that followed the late answer", c.do(pull(0)).bodies(), "a a")
	})
}

func TestAttemptsThatArriveTogetherAreToldByTheClientsClock(t *testing.T) {
	for _, born := range [][2]int{{1, 3001}, {3001, 1}} {
		run(t, func(r *rig) {
			c, release := r.connect(), r.Disk.BlockSyncs("*.log")
			one, two := c.start(identified("a").with("g", born[0])), c.start(identified("a").with("g", born[1]))
			synctest.Wait()
			release()
			sameReply(r, c.await(wire.Success, two), c.await(wire.Success, one))
		})
	}
}

func TestRetryIsNotMergedIntoWhatIsGone(t *testing.T) {
	timed := identified("a", "TIMER_DELAY_SEC", "60")
	for name, c := range map[string]struct {
		send request
		undo func(sent frame) request
	}{
		"rolled back": {half("a"), func(sent frame) request { return end(sent, wire.TransactionRollback) }},
		"recalled":    {timed, recall},
		"deleted":     {timed, func(frame) request { return about(wire.DeleteTopicInBroker) }},
	} {
		for _, killed := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", killed ", killed), func(t *testing.T) {
				run(t, func(r *rig) {
					first := sendAndHangUp(r, c.send)
					r.connect().do(c.undo(first))
					r.connect().do(putTopic(4))
					if time.Sleep(14 * time.Second); killed {
						r.Kill()
					}
					if r.connect().do(c.send).position() == first.position() {
						r.Error("it was merged")
					}
				})
			})
		}
	}
}

func TestRetryIsMergedIntoWhatHasBeenDelivered(t *testing.T) {
	run(t, func(r *rig) {
		timed := identified("timed", "TIMER_DELAY_SEC", "1")
		timer, transaction := sendAndHangUp(r, timed), sendAndHangUp(r, half("committed"))
		c := r.connect()
		c.do(end(transaction, wire.TransactionCommit))
		time.Sleep(3 * time.Second)
		equal(r, "position", c.do(timed).position(), timer.position())
		sameReply(r, c.do(half("committed")), transaction)
		time.Sleep(3 * time.Second)
		equal(r, "pulled", c.do(pull(0)).bodies(), "committed timed")
	})
}

// A producer that is asked before its send has returned knows of no transaction, and rolls back.
func TestCheckBackCannotRollBackARetriedTransactionThatHasNotBegun(t *testing.T) {
	run(t, func(r *rig) {
		first := sendAndHangUp(r, half("a"))
		time.Sleep(5 * time.Second)
		c := r.connect()
		sameReply(r, c.do(half("a")), first)
		equal(r, "checks", checksIn(6*time.Second-time.Millisecond, c), "[0]")
		equal(r, "checks", checksIn(time.Millisecond, c), "[1]")

		c.socket.Close()
		synctest.Wait()
		c = r.connect()
		second := c.do(half("a"))
		c.do(end(first, wire.TransactionRollback))
		c.do(end(second, wire.TransactionCommit))
		equal(r, "pulled", c.do(pull(0)).bodies(), "a")
	})
}

func TestRepeatedSendBackMakesNoSecondCopyWhileTheFirstIsPending(t *testing.T) {
	run(t, func(r *rig) {
		position := r.connect().do(send("a")).position()
		back := sendBack(position).with("delayLevel", 16)
		c := r.connect()
		one, two := c.start(back), c.start(back)
		c.await(wire.Success, one)
		c.await(wire.Success, two)
		r.sleepSwitchedOff(28 * time.Minute)
		time.Sleep(time.Minute) // Past a sweep.
		c = r.connect()
		c.do(back)
		equal(r, "pending", len(r.list("timers").Messages), 1)
		c.do(sendBack(position).with("group", "other").with("delayLevel", 18))
		equal(r, "with another group's", len(r.list("timers").Messages), 2)

		time.Sleep(time.Minute)
		equal(r, "retried", c.do(pull(0).with("topic", retryTopic)).bodies(), "a")
		c.do(back)
		equal(r, "after a new failure", len(r.list("timers").Messages), 2)

		c.do(back.with("delayLevel", -1))
		c.do(back)
		equal(r, "dead letters", c.do(pull(0).with("topic", deadTopic)).bodies(), "a")
	})
}
