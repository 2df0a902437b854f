package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/wire"
)

const keyProperty = "order"

func setDedup(r *rig, name, property string, window time.Duration) error {
	_, err := adminclient.Call[admin.Done](r.Context(), r.API(), http.MethodPatch, admin.Path("topics", name),
		admin.TopicChange{Dedup: &admin.Dedup{Property: property, Window: admin.Duration(window)}})
	return err
}

func dedupTopic(r *rig, window time.Duration) *conn {
	r.Helper()
	c := r.connect()
	c.do(putTopic(4))
	equal(r, "error", setDedup(r, topic, keyProperty, window), nil)
	return c
}

// keptOut returns the counts of repeats and of refusals.
func keptOut(r *rig) [2]int64 {
	r.Helper()
	t, err := adminclient.Get[admin.Topic](r.Context(), r.API(), admin.Path("topics", topic), nil)
	equal(r, "error", err, nil)
	return [2]int64{t.Duplicates, t.Conflicts}
}

func keyed(key, body string, pairs ...string) request {
	return send(body, append(pairs, keyProperty, key)...)
}

func TestRepeatedKeyIsAcknowledgedAndCountedForItsWindow(t *testing.T) {
	run(t, func(r *rig) {
		c, began := dedupTopic(r, time.Hour), time.Now()
		c.do(send("no key", "KEYS", "1"))
		c.do(send("no key", "KEYS", "1"))
		one, two := c.start(keyed("1", "a", "UNIQ_KEY", "x")), c.start(keyed("1", "a", "UNIQ_KEY", "y").with("e", 1))
		first := c.await(wire.Success, one)
		sameReply(r, c.await(wire.Success, two), first)
		c.refuses(wire.MessageIllegal, `another body with order="1"`, keyed("1", "b"))
		c.do(keyed("1", "b").with("b", "other"))
		c.do(putTopic(8)) // As RocketMQ's tools send it.

		r.Kill()
		r.sleepSwitchedOff(58 * time.Minute)
		time.Sleep(time.Hour - time.Millisecond - time.Since(began)) // Past a sweep.
		c = r.connect()
		sameReply(r, c.do(keyed("1", "a")), first)
		equal(r, "counts", keptOut(r), [2]int64{2, 1})
		time.Sleep(time.Millisecond)
		c.do(keyed("1", "b"))
		equal(r, "pulled", c.do(pull(0)).bodies(), "no key no key a b")
	})
}

func TestBatchLosesItsRepeatsOrIsRefusedWhole(t *testing.T) {
	batch := func(entries ...string) request {
		var messages []message.Message
		for _, entry := range entries {
			messages = append(messages, message.Message{Body: []byte(entry), Properties: properties(keyProperty, entry[:1])})
		}
		return sendBatch(messages...)
	}
	run(t, func(r *rig) {
		c := dedupTopic(r, time.Hour)
		first := c.do(batch("1a")).fields["msgId"]
		c.refuses(wire.MessageIllegal, `"1"`, batch("2b", "1b"))
		c.refuses(wire.MessageIllegal, `"2"`, batch("2b", "2c"))
		sent := c.do(batch("1a", "2a", "3a", "2a"))
		ids := strings.Split(sent.fields["msgId"], ",")
		equal(r, "ids of the repeats", [2]string{ids[0], ids[3]}, [2]string{first, ids[1]})
		equal(r, "offset", sent.number("queueOffset"), 1)
		equal(r, "offset of a later repeat", c.do(keyed("3", "3a")).number("queueOffset"), 2)
		equal(r, "pulled", c.do(pull(0)).bodies(), "1a 2a 3a")
		equal(r, "counts", keptOut(r), [2]int64{3, 2})
	})
}

func TestTransactionsAreComparedAtCommit(t *testing.T) {
	run(t, func(r *rig) {
		c := dedupTopic(r, time.Hour)
		begin := func(body string) frame { return c.do(half(body, keyProperty, "1")) }
		undone, winner, repeat, other := begin("undone"), begin("a"), begin("a"), begin("b")
		c.do(end(undone, wire.TransactionRollback))
		c.do(end(winner, wire.TransactionCommit))
		c.do(end(repeat, wire.TransactionCommit))
		c.refuses(wire.MessageIllegal, "another body", end(other, wire.TransactionCommit))
		c.do(end(begin("a"), wire.TransactionRollback))
		c.do(keyed("1", "a"))
		equal(r, "pulled", c.do(pull(0)).bodies(), "a")
		equal(r, "counts", keptOut(r), [2]int64{2, 1})
		equal(r, "open", r.list("transactions?state=open").ids(), "")
		equal(r, "unresolved", r.list("transactions").ids(), "b")

		r.sleepSwitchedOff(time.Hour)
		equal(r, "status", r.http(http.MethodPost, fmt.Sprint("transactions/", other.position(), "/commit")).StatusCode, http.StatusOK)
		equal(r, "pulled", r.connect().do(pull(0)).bodies(), "a b")
	})
}

func TestTimedMessageHasItsKeyUntilItIsRecalled(t *testing.T) {
	run(t, func(r *rig) {
		c := dedupTopic(r, time.Hour)
		timed := func(id string) request { return keyed("1", "a", "TIMER_DELAY_SEC", "5", "UNIQ_KEY", id) }
		first := c.do(timed("x"))
		repeat := c.do(timed("y"))
		sameReply(r, repeat, first)
		c.do(recall(repeat))
		c.do(timed("z"))
		time.Sleep(6 * time.Second)
		c.do(timed("late"))
		time.Sleep(6 * time.Second)
		equal(r, "pulled", c.do(pull(0)).bodies(), "a")
		equal(r, "counts", keptOut(r), [2]int64{2, 0})
	})
}

func TestRetryCopiesAreExemptFromKeys(t *testing.T) {
	run(t, func(r *rig) {
		c := dedupTopic(r, time.Hour)
		c.do(sendBack(c.do(keyed("1", "a")).position()).with("delayLevel", 1))
		equal(r, "retried", c.do(longPoll(0).with("topic", retryTopic)).bodies(), "a")
		c.do(keyed("1", "a", "RETRY_TOPIC", topic))
		equal(r, "put back", c.do(pull(0)).bodies(), "a a")
		equal(r, "refusal", strings.Contains(fmt.Sprint(setDedup(r, retryTopic, keyProperty, time.Hour)), "no dedup"), true)
	})
}

func TestKeysGoWithTheirPropertyAndTheirTopic(t *testing.T) {
	run(t, func(r *rig) {
		c := dedupTopic(r, time.Hour)
		isStored := func(q request) bool {
			before := queueLength(r)
			c.do(q)
			return queueLength(r) > before
		}
		c.do(keyed("1", "a"))
		equal(r, "error", setDedup(r, topic, keyProperty, 2*time.Hour), nil)
		equal(r, "with another window", isStored(keyed("1", "a")), false)
		equal(r, "error", setDedup(r, topic, "payment", time.Hour), nil)
		equal(r, "with another property", isStored(send("b", "payment", "1")), true)
		equal(r, "error", setDedup(r, topic, "", 0), nil)
		equal(r, "switched off", isStored(send("b", "payment", "1")), true)

		dedupTopic(r, time.Hour).do(keyed("1", "a"))
		c.do(about(wire.DeleteTopicInBroker))
		dedupTopic(r, time.Hour)
		equal(r, "in the name's next life", isStored(keyed("1", "b")), true)
	})
}

// rowsAgainstRepeats counts the state's rows of recent sends and send-backs, of keys, and of their counts.
func rowsAgainstRepeats(r *rig) (counts [3]int) {
	r.Helper()
	r.Stop()
	defer r.Start()
	db, err := state.OpenReadOnly(r.Disk, "/data/state")
	equal(r, "error", err, nil)
	defer db.Close()
	for i, table := range []byte("uvw") {
		equal(r, "error", db.Scan(state.NewKey(table), nil, func(state.Key, []byte) bool { counts[i]++; return true }), nil)
	}
	return counts
}

func TestAllThatIsKeptAgainstRepeatsIsDeletedInTime(t *testing.T) {
	run(t, func(r *rig) {
		const keys = 5000 // Several rounds of a sweep.
		c, messages := dedupTopic(r, 55*time.Second), make([]message.Message, keys)
		for i := range messages {
			messages[i].Properties = properties(keyProperty, fmt.Sprint(i))
		}
		c.do(sendBack(c.do(sendBatch(messages...)).position()))
		c.do(end(c.do(half("a")), wire.TransactionRollback))
		equal(r, "rows", rowsAgainstRepeats(r), [3]int{3, keys, 1})

		time.Sleep(50 * time.Second)
		r.connect().do(keyed("young", "a"))
		time.Sleep(15 * time.Second)
		equal(r, "rows after a sweep", rowsAgainstRepeats(r), [3]int{0, 1, 1})

		r.connect().do(about(wire.DeleteTopicInBroker))
		time.Sleep(65 * time.Second)
		equal(r, "rows after the topic", rowsAgainstRepeats(r), [3]int{})
	})
}
