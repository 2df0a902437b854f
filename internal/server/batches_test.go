package server_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/recordbatch"
	"github.com/apogeemq/apogee/internal/recordbatch/batchtest"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/trace"
	"github.com/apogeemq/apogee/internal/wire"
)

// mixed is what queue 0 should hold, as a Kafka consumer sees it.
type mixed struct {
	*rig
	rng     *rand.Rand
	records []recordbatch.Record
}

func (m *mixed) grow() {
	c := m.connect()
	for range 15 {
		if m.rng.IntN(3) == 0 {
			body, born := fmt.Sprint("message ", len(m.records)), 1+m.rng.Int64N(1<<m.rng.IntN(45))
			c.do(send(body, "KEYS", "a").with("g", born))
			m.records = append(m.records, recordbatch.Record{Timestamp: born, Key: []byte("a"), Value: []byte(body), Headers: batchtest.Headers("KEYS", "a")})
			continue
		}
		records := make([]recordbatch.Record, 1+m.rng.IntN(1<<m.rng.IntN(7)))
		for i := range records {
			records[i] = batchtest.RandomRecord(m.rng)
		}
		packing := batchtest.Packings[m.rng.IntN(len(batchtest.Packings))]
		equal(m, "the offset", m.storeBatch(packing.Build(recordbatch.NoProducer, records...)), int64(len(m.records)))
		m.records = append(m.records, records...)
	}
}

func (m *mixed) checkFetches() {
	for next := m.rng.IntN(10); next < len(m.records); {
		f := broker.Fetch{Topic: topic, Offset: int64(next), MaxBytes: m.rng.IntN(3000), AtLeastOne: true}
		got := m.fetchRecords(&f)
		equal(m, "something came", len(got) > 0, true)
		for _, r := range got {
			equal(m, "a record", batchtest.Spell(r), batchtest.Spell(m.records[next]))
			next++
		}
		f.AtLeastOne = false
		m.fetchRecords(&f)
		equal(m, "within the limit", f.Bytes <= f.MaxBytes, true)
	}
}

// pullAll returns the messages with a tag.
func (m *mixed) pullAll(tag string) (all []message.Stored) {
	for c, next := m.connect(), int64(0); next < int64(len(m.records)); {
		reply := <-c.start(pull(next).with("maxMsgNums", 1+m.rng.IntN(40)).with("subscription", tag))
		equal(m, "progress", reply.number("nextBeginOffset") > next, true)
		all, next = append(all, reply.messages()...), reply.number("nextBeginOffset")
	}
	return all
}

func (m *mixed) checkMessages() {
	all, ids := m.pullAll("*"), map[string]bool{}
	equal(m, "messages", len(all), len(m.records))
	var tagged, keyed []int64
	for offset, got := range all {
		want := m.records[offset]
		equal(m, "a message", fmt.Sprintln(got.QueueOffset(), string(got.Body()), got.Timestamp()), fmt.Sprintln(offset, string(want.Value), want.Timestamp))
		found, err := m.popBroker().FindAt(got.Position())
		equal(m, "found by position", err == nil && found.QueueOffset() == int64(offset), true)
		if id := string(got.Properties().Get("UNIQ_KEY")); id != "" {
			equal(m, "the id is taken", ids[id], false)
			if ids[id] = true; m.rng.IntN(20) == 0 {
				equal(m, "found by id", fmt.Sprint(m.offsetsWithKey(id)), fmt.Sprint([]int{offset}))
			}
		}
		if string(want.Tag()) == "b" {
			tagged = append(tagged, int64(offset))
		}
		if string(want.Key) == "a" {
			keyed = slices.Insert(keyed, 0, int64(offset))
		}
	}
	equal(m, "found by tag", fmt.Sprint(offsetsOf(m.pullAll("b"))), fmt.Sprint(tagged))
	equal(m, "found by key", fmt.Sprint(m.offsetsWithKey("a")), fmt.Sprint(keyed))
}

func offsetsOf(messages []message.Stored) (offsets []int64) {
	for _, m := range messages {
		offsets = append(offsets, m.QueueOffset())
	}
	return offsets
}

func (r *rig) offsetsWithKey(key string) []int64 {
	out := broker.Messages{MaxCount: 1000, MaxBytes: 1 << 20}
	equal(r, "error", r.popBroker().FindByKey(&out, topic, broker.KeySearch{Key: []byte(key), To: 1 << 62}), nil)
	return offsetsOf(slices.Collect(out.All))
}

func (m *mixed) checkTimestamps() {
	check := func(asked, from int64) {
		want := "-1 -1 <nil>"
		if first := slices.IndexFunc(m.records, func(r recordbatch.Record) bool { return r.Timestamp >= from }); first >= 0 {
			want = fmt.Sprint(first, m.records[first].Timestamp, nil)
		}
		equal(m, fmt.Sprint("the first from ", asked), fmt.Sprint(m.popBroker().OffsetByTimestamp(topic, 0, asked)), want)
	}
	newest := int64(0)
	for _, r := range m.records {
		if r.Timestamp > newest {
			newest = r.Timestamp
			check(newest, newest)
			check(newest+1, newest+1)
		}
	}
	check(broker.LargestTimestamp, newest)
}

func TestEveryReaderAgreesOnAQueueOfBatchesAndMessages(t *testing.T) {
	for seed := range uint64(3) {
		run(t, func(r *rig) {
			m := mixed{rig: r, rng: rand.New(rand.NewPCG(seed, 0))}
			loseIndexes := func() {
				r.Stop()
				report, err := server.Check(r.Disk, "/data")
				equal(r, "checked messages", fmt.Sprint(report.Messages, err), fmt.Sprint(len(m.records), nil))
				for _, file := range r.Disk.Files("/data/index") {
					equal(r, "error", r.Disk.Delete(file), nil)
				}
				r.Start()
			}
			for _, upset := range []func(){func() {}, r.Kill, loseIndexes} {
				m.grow()
				upset()
				m.checkFetches()
				m.checkMessages()
				m.checkTimestamps()
			}
		}, smallSegments)
	}
}

func TestEachRecordHasAPositionHoweverWellItCompresses(t *testing.T) {
	run(t, func(r *rig) {
		const count = 50_000
		for range 2 {
			r.storeBatch(batchtest.Packings[5].Build(recordbatch.NoProducer, make([]recordbatch.Record, count)...))
		}
		c := r.connect()
		for _, m := range c.do(pull(count-2).with("maxMsgNums", 4)).messages() {
			equal(r, "found", c.do(findAt(m.Position())).messages()[0].QueueOffset(), m.QueueOffset())
		}
		_, err := r.popBroker().FindAt(c.do(pull(2*count - 1)).messages()[0].Position() + 1)
		equal(r, "past the last record", errors.Is(err, broker.ErrNoMessage), true)
	})
}

func TestPullCountsWhatABatchInflatesTo(t *testing.T) {
	run(t, func(r *rig) {
		batch := batchtest.Packings[2].Build(recordbatch.NoProducer, recordbatch.Record{Key: make([]byte, 8<<20)})
		for range 3 {
			r.storeBatch(batch)
		}
		equal(r, "messages", len(r.connect().do(pull(0).with("maxMsgNums", 32)).messages()), 2)
	})
}

func TestRecordIsFilteredRetriedAndTracedLikeAnyMessage(t *testing.T) {
	run(t, func(r *rig) {
		records := recordsOf("earlier order-1 later")
		records[1].Headers = batchtest.Headers("total", "500", recordbatch.HeaderTag, "paid", "DELAY", "3", "binary", "\x00", "binary", "\x01")
		r.storeRecords(records...)
		c := r.member(consumer{})
		m := c.do(pull(0).with("expressionType", "SQL92").with("subscription", "TAGS = 'paid' AND total > 100")).messages()
		equal(r, "selected", fmt.Sprint(offsetsOf(m)), "[1]")
		c.do(commit(3))
		told := r.tells(consumed)
		equal(r, "labels", fmt.Sprintln(told.Tag, told.Keys, told.Size, told.Place.Offset), "paid [order-1] 7 1\n")
		equal(r, "sender", told.Sender, trace.Sender{Host: batchSender.String(), Client: "shop-1"})

		c.do(sendBack(m[0].Position()).with("delayLevel", -1))
		for _, key := range []string{orderKey, told.ID, string(message.AppendID(nil, m[0].StoreHost(), m[0].Position()))} {
			equal(r, "the journey of "+key, strings.Contains(outline(r.journey(key)), "billing dead"), true)
		}
		byID := findKey(told.ID).with("_UNIQUE_KEY_QUERY", true).with("beginTimestamp", r.clock().Add(time.Hour).UnixMilli())
		equal(r, "by id, whatever time a tool guesses", c.do(byID).bodies(), orderKey)
		dead := r.fetchRecords(&broker.Fetch{Topic: deadTopic, AtLeastOne: true})[0]
		equal(r, "the dead letter is the record", strings.HasPrefix(batchtest.Spell(dead), batchtest.Spell(records[1])), true)
		equal(r, "browsed", len(r.list("topics/orders/messages").Messages), 3)
	})
}

func TestRecordsAreReceivedAndAcknowledgedOneByOne(t *testing.T) {
	run(t, func(r *rig) {
		c := r.receiver("c")
		c.gets("")
		r.storeRecords(recordsOf("a b c")...)
		got := c.gets("a b c")
		c.acks(got["a"], got["c"])
		time.Sleep(invisibleFor + time.Second)
		c.finishes("b#2")
	})
}

func TestGRPCReceivesARecord(t *testing.T) {
	run(t, func(r *rig) {
		c := r.rpc()
		c.drain(topic)
		r.storeRecords(recordbatch.Record{Key: []byte("k"), Headers: batchtest.Headers("color", "red", "TAGS", "blue")})
		m := c.drain(topic)[0]
		equal(r, "the message", fmt.Sprint(m.SystemProperties.Keys, len(m.Body), m.SystemProperties.GetTag(), m.UserProperties), "[k] 0map[color:red header.TAGS:blue]")
	})
}

func TestFetchesAreWokenOnceByAnyOfTheirQueues(t *testing.T) {
	run(t, func(r *rig) {
		c, b, wakes := r.connect(), r.popBroker(), make(chan bool, 10)
		c.do(putTopic(3))
		fetches := []broker.Fetch{{Topic: topic}, {Topic: topic, Queue: 1}, {Topic: "unborn"}}
		for i := range fetches {
			equal(r, "records", len(r.fetchRecords(&fetches[i])), 0)
		}
		woken := func(want int) {
			r.Helper()
			synctest.Wait()
			equal(r, "wakes", len(wakes), want)
		}
		wake := func() { wakes <- true }
		b.WatchFetches(fetches, wake)()
		defer b.WatchFetches(fetches, wake)()
		held := c.start(longPoll(0))
		c.do(send("elsewhere").with("e", 2))
		woken(0)
		r.storeRecords(recordsOf("a b")...)
		c.do(send("c").with("e", 1))
		woken(1)
		equal(r, "the held pull", c.await(wire.Success, held).bodies(), "a b")
		b.WatchFetches(fetches, wake)()
		woken(2)
	})
}

func TestFetchOutsideTheQueueTellsItsBounds(t *testing.T) {
	run(t, func(r *rig) {
		r.storeRecords(recordsOf("a b c")...)
		r.closeSegment()
		r.sleepSwitchedOff(2 * time.Hour)
		r.storeRecords(recordsOf("d e")...)
		for _, offset := range []int64{-1, 2, 6} {
			f := broker.Fetch{Topic: topic, Offset: offset, AtLeastOne: true}
			_, err := r.popBroker().Fetch(&f, nil)
			equal(r, "refused", fmt.Sprint(errors.Is(err, broker.ErrOutOfRange), f.Min, f.Max), "true 3 5")
		}
		equal(r, "kept", r.fetchValues(3), "d e")
		equal(r, "by timestamp", fmt.Sprint(r.popBroker().OffsetByTimestamp(topic, 0, 0)), "3 1 <nil>")
	}, smallSegments, func(c *server.Config) { c.Retention = time.Hour })
}

func TestDamagedBatchIsNotServed(t *testing.T) {
	run(t, func(r *rig) {
		const segment = "/data/log/0000000001.log"
		r.storeRecords(recordsOf("sound")...)
		r.storeBatch(recordbatch.Build(recordbatch.NoProducer, recordsOf("damaged too")...))
		r.closeSegment()
		content, err := r.Disk.ReadFile(segment)
		equal(r, "error", errors.Join(err, r.Disk.FlipBit(segment, int64(bytes.Index(content, []byte("damaged"))), 0)), nil)
		equal(r, "before the damage", r.fetchValues(0), "sound")
		data, err := r.popBroker().Fetch(&broker.Fetch{Topic: topic, Offset: 1, AtLeastOne: true}, nil)
		equal(r, "a fetch fails", len(data) == 0 && strings.Contains(fmt.Sprint(err), "checksum"), true)
		r.connect().refuses(wire.SystemError, "checksum", pull(2))
	}, smallSegments)
}

func TestRefusedBatchStoresNothingAndItsKeysTellWhy(t *testing.T) {
	run(t, func(r *rig) {
		batch := recordbatch.Build(recordbatch.NoProducer, recordsOf("other order-1")...)
		refused := func(kind error) {
			r.Helper()
			_, err := r.tryBatch(batch)
			equal(r, fmt.Sprint("refused with ", err), errors.Is(err, kind), true)
		}
		c := r.connect()
		c.do(putTopic(1).with("perm", 4))
		refused(broker.ErrForbidden)
		equal(r, "status", r.journey(orderKey).Messages[0].Status, trace.Refused)
		c.do(putTopic(1))
		r.logged(r.popBroker().ChangeTopic(topic, func(s *broker.TopicSettings) { s.Dedup = broker.Dedup{Property: "KEYS", Window: time.Hour} }))
		refused(broker.ErrIllegalMessage)
		batch[len(batch)-2]++
		refused(recordbatch.ErrCorrupt)
		equal(r, "the end", r.popBroker().MaxOffset(topic, 0), 0)
	})
}
