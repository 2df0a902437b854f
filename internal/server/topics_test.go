package server_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/wire"
)

func topics(r *rig) string { return string(r.nameServer().do(request{code: wire.GetAllTopics}).body) }

func TestEveryValidNameHasARouteAndOnlyASendCreatesIt(t *testing.T) {
	run(t, func(r *rig) {
		names, c := r.nameServer(), r.connect()
		equal(r, "route", string(names.do(about(wire.GetRoute)).body),
			`{"brokerDatas":[{"brokerAddrs":{"0":"127.0.0.1:10911"},"brokerName":"broker-a","cluster":"DefaultCluster"}],"filterServerTable":{},`+
				`"queueDatas":[{"brokerName":"broker-a","perm":6,"readQueueNums":4,"topicSysFlag":0,"writeQueueNums":4}]}`)
		names.refuses(wire.TopicNotExist, "illegal character", about(wire.GetRoute).with("topic", "a b"))

		c.do(consumer{}.heartbeat())
		c.expect(wire.PullNotFound, pull(0))
		equal(r, "after subscribing", topics(r), `{"topicList":["%RETRY%billing"]}`)
		c.do(send("a"))
		equal(r, "after sending", topics(r), `{"topicList":["%RETRY%billing","orders"]}`)
	})
}

func TestAutoCreateCanBeSwitchedOff(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		r.nameServer().refuses(wire.TopicNotExist, "--no-auto-create", about(wire.GetRoute))
		c.expect(wire.TopicNotExist, send("a"))
		c.expect(wire.TopicNotExist, longPoll(0))
		c.do(putTopic(1))
		c.do(send("a"))
	}, func(c *server.Config) { c.AutoCreate = false })
}

func TestDeletedTopicComesBackEmpty(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		old := c.do(send("old", "KEYS", "k"))
		c.do(commit(1))
		held := c.start(longPoll(1))
		c.do(about(wire.DeleteTopicInBroker))
		equal(r, "held pull", c.await(wire.PullOffsetMoved, held).number("nextBeginOffset"), 0)
		c.do(consumer{}.heartbeat())
		equal(r, "topics", topics(r), `{"topicList":["%RETRY%billing"]}`)

		c.do(send("new", "KEYS", "k"))
		r.Kill()
		c = r.connect()
		equal(r, "pulled", c.do(pull(0)).bodies(), "new")
		equal(r, "by key", c.do(findKey("k")).bodies(), "new")
		c.refuses(wire.InvalidParameter, "was deleted", commit(5))
		equal(r, "an old offset moves to", c.expect(wire.PullOffsetMoved, pull(5)).number("nextBeginOffset"), 0)
		equal(r, "offset", c.do(about(wire.QueryConsumerOffset)).number("offset"), 0)
		c.expect(wire.SystemError, findAt(old.position()))
	})
}

func TestQueuesKeepTheirMessagesThroughChangesOfTheTopic(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(send("a").with("e", 3))
		c.do(commit(1).with("queueId", 3))
		c.do(putTopic(2))
		c.refuses(wire.SystemError, "no queue 3", send("b").with("e", 3))
		c.do(putTopic(4).with("perm", wire.PermitRead))
		c.refuses(wire.NoPermission, "write", send("b"))
		equal(r, "pulled", c.do(pull(0).with("queueId", 3)).bodies(), "a")
		c.do(putTopic(4).with("perm", wire.PermitWrite))
		c.refuses(wire.NoPermission, "read", pull(0))
		equal(r, "offset", c.do(send("b").with("e", 3)).number("queueOffset"), 1)
		c.refuses(wire.InvalidParameter, "65536", putTopic(1<<16+1))
	})
}

func TestChangeThatWouldHideMessagesIsRefused(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(send("stays unread"))
		c.do(send("a").with("e", 3))
		c.refuses(wire.NoPermission, "no group reads", putTopic(2))
		c.do(commit(0))
		c.refuses(wire.NoPermission, "group billing has yet to read", putTopic(2))
		c.do(commit(1).with("queueId", 3))

		c.do(send("later", "TIMER_DELAY_SEC", "60").with("e", 2))
		c.refuses(wire.NoPermission, "still to come", putTopic(2))
		c.do(putTopic(3))
		c.refuses(wire.NoPermission, "nobody can read", putTopic(3).with("writeQueueNums", 4))
	})
}

func TestOrderedTopicInUseKeepsItsNumberOfQueues(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(putTopic(2).with("order", true))
		c.do(putTopic(3).with("order", true))
		c.do(send("a"))
		c.refuses(wire.NoPermission, "apogee topic resize", putTopic(4).with("order", true))
		c.refuses(wire.NoPermission, "overtake", putTopic(4))
		c.do(putTopic(3))
		c.do(putTopic(4))
	})
}

func TestMessagesAreFoundByKeyIDPositionAndTime(t *testing.T) {
	run(t, func(r *rig) {
		c, began := r.connect(), time.Now().UnixMilli()
		var positions []int64
		for i := range 100 {
			positions = append(positions, c.do(send(fmt.Sprint(i), "KEYS", fmt.Sprintf("k%d k%[1]d all", i%40), "UNIQ_KEY", fmt.Sprint("id", i))).position())
			c.do(send("other", "KEYS", "k7").with("b", "other"))
			time.Sleep(10 * time.Millisecond)
		}
		r.Kill()
		c = r.connect()
		equal(r, "key", c.do(findKey("k7")).bodies(), "87 47 7")
		equal(r, "count", c.do(findKey("all").with("maxNum", 2)).bodies(), "99 98")
		equal(r, "time range", c.do(findKey("all").with("beginTimestamp", began+100).with("endTimestamp", began+120)).bodies(), "12 11 10")
		equal(r, "id", c.do(findKey("id5").with("_UNIQUE_KEY_QUERY", true)).bodies(), "5")
		c.expect(wire.QueryNotFound, findKey("k7").with("_UNIQUE_KEY_QUERY", true))

		search := func(at int64, boundary string) int64 {
			return c.do(about(wire.SearchOffset).with("timestamp", at).with("boundaryType", boundary)).number("offset")
		}
		for i, position := range positions {
			equal(r, "position", c.do(findAt(position)).bodies(), fmt.Sprint(i))
			at := began + 10*int64(i)
			equal(r, "times", [3]int64{search(at, ""), search(at+1, "LOWER"), search(at+1, "upper")}, [3]int64{int64(i), int64(i + 1), int64(i)})
		}
		equal(r, "the end of time", search(math.MaxInt64, "UPPER"), 99)
		equal(r, "earliest", c.do(about(wire.GetEarliestStoreTime)).number("timestamp"), began)
	}, smallSegments)
}

func TestBodyThatImitatesAMessageIsNotFound(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		forged := message.Append(nil, &message.Message{Body: []byte("forged")}, &message.Stamp{Topic: topic})
		position := c.do(send(string(forged))).position()
		for guess := position + 1; guess < position+300; guess++ {
			c.expect(wire.SystemError, findAt(guess))
		}
		c.expect(wire.SystemError, findAt(-1))
		c.expect(wire.SystemError, findAt(position+1<<32))
	})
}

func TestMessagesExpireAfterTheRetentionAndOffsetsGoOn(t *testing.T) {
	run(t, func(r *rig) {
		sent := r.connect().do(send("a"))
		time.Sleep(time.Hour - time.Second)
		equal(r, "just in time", r.connect().do(pull(0)).bodies(), "a")
		time.Sleep(3 * time.Second)
		r.Kill()
		c := r.connect()
		equal(r, "moved to", c.expect(wire.PullOffsetMoved, pull(0)).number("nextBeginOffset"), 1)
		c.expect(wire.SystemError, findAt(sent.position()))
		equal(r, "next offset", c.do(send("b")).number("queueOffset"), 1)
	}, func(c *server.Config) { c.Retention = time.Hour })
}

func TestSizeCapDeletesTheOldestMessages(t *testing.T) {
	const limit, count = 1 << 20, 400
	run(t, func(r *rig) {
		c, body := r.connect(), strings.Repeat("x", 10<<10)
		for range count {
			c.do(send(body))
		}
		time.Sleep(time.Second)
		kept := (count - c.do(about(wire.GetMinOffset)).number("offset")) * int64(len(body))
		if files := len(r.Disk.Files("/data/log")); kept > limit || kept < limit*3/4 || files > 11 {
			r.Fatalf("%d bytes are kept in %d files", kept, files)
		}
	}, func(c *server.Config) { c.MaxSize = limit })
}
