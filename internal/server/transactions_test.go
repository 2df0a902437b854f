package server_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

const producers = "producers"

func half(body string, pairs ...string) request {
	return send(body, append(pairs, "TRAN_MSG", "true", "PGROUP", producers, "UNIQ_KEY", body)...).with("f", message.FlagHalf)
}

func end(sent frame, outcome int) request {
	return request{code: wire.EndTransaction, fields: fields{"producerGroup": producers, "commitLogOffset": sent.position(), "commitOrRollback": outcome}}
}

func producerHeartbeat(clientID string) request {
	return request{code: wire.Heartbeat, body: fields{"clientID": clientID, "producerDataSet": []fields{{"groupName": producers}}}}
}

// checksIn keeps connections alive for a while, and returns how often each was asked.
func checksIn(d time.Duration, conns ...*conn) string {
	for ; d > 0; d -= time.Minute {
		time.Sleep(min(d, time.Minute))
		for _, c := range conns {
			c.do(about(wire.GetMaxOffset))
		}
	}
	counts := make([]int, len(conns))
	for i, c := range conns {
		counts[i] = len(c.pushes())
	}
	return fmt.Sprint(counts)
}

func TestFirstOutcomeWins(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		yes, no := c.do(half("yes")), c.do(half("no"))
		c.do(end(yes, 0))
		c.expect(wire.PullNotFound, pull(0))
		c.expect(wire.QueryNotFound, findKey("yes"))

		// In one entry, so that only the draft can tell them apart.
		release := r.Disk.BlockSyncs("*.log")
		first, second := c.start(end(yes, wire.TransactionCommit)), c.start(end(yes, wire.TransactionCommit))
		equal(r, "pending", isPending(first), true)
		release()
		c.await(wire.Success, first)
		c.await(wire.IllegalOperation, second)
		c.do(end(no, wire.TransactionRollback))

		r.Kill()
		c = r.connect()
		c.do(producerHeartbeat("a"))
		c.refuses(wire.IllegalOperation, "settled already", end(yes, wire.TransactionRollback))
		c.refuses(wire.IllegalOperation, "settled already", end(no, wire.TransactionCommit))
		equal(r, "checks", checksIn(time.Minute, c), "[0]")
		pulled := c.do(pull(0))
		equal(r, "pulled", pulled.bodies(), "yes")
		equal(r, "flag", pulled.messages()[0].SysFlag(), message.FlagCommitted)
	})
}

func TestOutcomeMustNameAnOpenTransactionOfItsGroup(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		open := c.do(half("a"))
		c.refuses(wire.SystemError, "producer group", end(open, wire.TransactionCommit).with("producerGroup", "others"))
		c.refuses(wire.SystemError, "no open transaction", end(open, wire.TransactionCommit).with("commitLogOffset", open.position()+1))
		c.refuses(wire.SystemError, "no open transaction", end(c.do(send("timed", "DELAY", "9", "PGROUP", producers)), wire.TransactionCommit))
		c.refuses(wire.InvalidParameter, "commitOrRollback", end(open, 4))
		c.refuses(wire.MessageIllegal, "whole number", half("b", "CHECK_IMMUNITY_TIME_IN_SECONDS", "soon"))
		equal(r, "still open", r.list("transactions?state=open").ids(), "a")
	})
}

func TestFirstCheckComesAfterSixSecondsOrTheImmunityTime(t *testing.T) {
	for property, wait := range map[string]time.Duration{"none": 6 * time.Second, "CHECK_IMMUNITY_TIME_IN_SECONDS": 2 * time.Second, "CheckImmunityTimeInSeconds": 2 * time.Second} {
		run(t, func(r *rig) {
			c, began := r.connect(), time.Now()
			sent := c.do(half("a", property, "2"))
			check := <-c.pushed
			equal(r, "first", time.Since(began), wait)
			m := check.messages()[0]
			equal(r, "request", fmt.Sprintf("%d %v %s %s %s", check.Code, check.IsOneWay(), check.fields["transactionId"], m.Topic(), m.Properties().Get("PGROUP")), "39 true a orders producers")
			equal(r, "position", check.number("commitLogOffset"), sent.position())
			<-c.pushed
			equal(r, "second", time.Since(began), wait+30*time.Second)
		})
	}
}

func TestChecksGoToTheSenderThenToRelatedProducers(t *testing.T) {
	run(t, func(r *rig) {
		unrelated, related, sender := r.connect(), r.connect(), r.connect()
		unrelated.do(producerHeartbeat("u"))
		related.do(send("plain"))
		sender.do(half("a"))
		equal(r, "first", checksIn(10*time.Second, sender, related, unrelated), "[1 0 0]")
		equal(r, "second", checksIn(30*time.Second, sender, related, unrelated), "[0 1 0]")
		sender.socket.Close()
		equal(r, "without the sender", checksIn(time.Minute, related, unrelated), "[2 0]")
		related.do(about(wire.UnregisterClient).with("producerGroup", producers))
		equal(r, "with nobody else", checksIn(time.Minute, related, unrelated), "[0 2]")
	})
}

func TestUnrelatedProducerIsNotAskedWhileTheSenderIsOnline(t *testing.T) {
	run(t, func(r *rig) {
		unrelated, sender := r.connect(), r.connect()
		unrelated.do(send("plain").with("b", "elsewhere"))
		sender.do(half("a"))
		equal(r, "checks", checksIn(100*time.Second, sender, unrelated), "[4 0]")
	})
}

func TestTransactionIsUnresolvedAfterFifteenChecksThatReachedAProducer(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		mine, operators := c.do(half("mine")), c.do(half("operators"))
		r.Kill()
		time.Sleep(20 * time.Minute)
		equal(r, "with no producer", r.list("transactions").ids(), "")

		c = r.connect()
		c.do(producerHeartbeat("a"))
		equal(r, "checks", checksIn(10*time.Minute, c), "[30]")
		r.sleepSwitchedOff(100 * day)
		equal(r, "its segment is gone", r.hasFirstSegment(), false)
		equal(r, "unresolved", r.list("transactions").ids(), "mine operators")

		c = r.connect()
		c.do(end(mine, wire.TransactionCommit))
		path := fmt.Sprint("transactions/", operators.position())
		equal(r, "operator", r.http(http.MethodPost, path+"/commit").StatusCode, http.StatusOK)
		equal(r, "too late", r.http(http.MethodPost, path+"/rollback").StatusCode, http.StatusNotFound)
		equal(r, "pulled", c.do(pull(0)).bodies()+r.list("transactions").ids(), "mine operators")
	})
}

func TestTransactionMayBeTimedFromItsCommit(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		sent := c.do(half("a", "TIMER_DELAY_SEC", "10"))
		time.Sleep(time.Minute)
		c.expect(wire.PullNotFound, pull(0))
		began := time.Now()
		c.do(end(sent, wire.TransactionCommit))
		c.expect(wire.IllegalOperation, end(sent, wire.TransactionRollback))
		equal(r, "pulled", c.do(longPoll(0)).bodies(), "a")
		equal(r, "delay", time.Since(began), 10*time.Second)
	})
}

func TestReplyReachesItsRequesterOrSaysWhyNot(t *testing.T) {
	run(t, func(r *rig) {
		requester, responder := r.connect(), r.connect()
		requester.do(send("ping", "CORRELATION_ID", "7", "REPLY_TO_CLIENT", "asker"))
		cluster := string(responder.do(pull(0)).messages()[0].Properties().Get("CLUSTER"))
		reply := func(to string) request {
			q := send("pong", "CORRELATION_ID", "7", "REPLY_TO_CLIENT", to).with("b", cluster+"_REPLY_TOPIC")
			q.code = wire.SendReplyV2
			return q
		}
		replied := responder.start(reply("asker"))
		pushed := <-requester.pushed
		equal(r, "pushed", fmt.Sprintf("%d %s %s", pushed.Code, pushed.body, message.Properties(pushed.fields["properties"]).Get("CORRELATION_ID")), "326 pong 7")
		equal(r, "waits for the requester", isPending(replied), true)
		_, _ = requester.socket.Write(request{flags: wire.FlagReply}.encode(pushed.Opaque))
		equal(r, "stored", responder.do(findAt(responder.await(wire.Success, replied).position())).bodies(), "pong")

		responder.refuses(wire.SystemError, "did not answer within 10s", reply("asker"))
		responder.refuses(wire.SystemError, "not connected", reply("nobody"))
	})
}
