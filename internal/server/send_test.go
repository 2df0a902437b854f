package server_test

import (
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

func TestSendIsAnsweredAndVisibleOnlyAfterItsSync(t *testing.T) {
	run(t, func(r *rig) {
		producer, reader := r.connect(), r.connect()
		release := r.Disk.BlockSyncs("*.log")
		sent := producer.start(send("a"))
		time.Sleep(time.Second)
		equal(r, "reply is pending", isPending(sent), true)
		reader.expect(wire.PullNotFound, pull(0))
		release()
		equal(r, "offset", producer.await(wire.Success, sent).number("queueOffset"), 0)
		equal(r, "pulled", reader.do(pull(0)).bodies(), "a")
	})
}

func TestMessageComesBackAsItWasSent(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		q := request{code: wire.SendMessage, encoding: wire.Binary, body: "\x28\xb5 not really zstd", fields: fields{
			"topic": topic, "queueId": 0, "sysFlag": 0x201, "flag": -7, "bornTimestamp": 42, "properties": "颜色\x01红\x02",
		}}
		sent := c.do(q)
		equal(r, "reply encoding", sent.Encoding, wire.Binary)
		stored := c.do(pull(0)).messages()[0]
		m := stored.Message()
		equal(r, "content", string(m.Body)+string(m.Properties.Get("颜色")), "\x28\xb5 not really zstd红")
		equal(r, "numbers", [3]int64{int64(m.SysFlag), int64(m.Flag), m.BornTime}, [3]int64{0x201, -7, 42})
		equal(r, "sender", m.BornHost.String(), c.socket.LocalAddr().String())
		equal(r, "id", string(message.AppendID(nil, stored.StoreHost(), stored.Position())), sent.fields["msgId"])
	})
}

func TestOneWaySendIsStoredAndNotAnswered(t *testing.T) {
	run(t, func(r *rig) {
		c, good, bad := r.connect(), send("a"), send("b").with("b", "no spaces")
		good.flags, bad.flags = wire.FlagOneWay, wire.FlagOneWay
		equal(r, "replies", isPending(c.start(good)) && isPending(c.start(bad)), true)
		equal(r, "pulled", c.do(pull(0)).bodies(), "a")
	})
}

func TestBatchTakesConsecutiveOffsets(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(send("a"))
		sent := c.do(sendBatch(message.Message{Body: []byte("b")}, message.Message{Body: []byte("c")}))
		equal(r, "first offset", sent.number("queueOffset"), 1)
		equal(r, "ids", len(strings.Split(sent.fields["msgId"], ",")), 2)
		equal(r, "last id", c.do(findAt(sent.position())).bodies(), "c")
		equal(r, "pulled", c.do(pull(0)).bodies(), "a b c")
	})
}

func TestRefusedSendsNameTheCauseAndChangeNothing(t *testing.T) {
	run(t, func(r *rig) {
		c, good := r.connect(), message.Message{Body: []byte("a")}
		c.refuses(wire.InvalidParameter, "illegal character", send("a").with("b", "a/b"))
		c.refuses(wire.InvalidParameter, "249", send("a").with("b", strings.Repeat("t", 250)))
		c.refuses(wire.InvalidParameter, "whole number", send("a").with("e", "first"))
		c.refuses(wire.NoPermission, "reserved", send("a").with("b", "SCHEDULE_TOPIC_XXXX"))
		c.refuses(wire.SystemError, "no queue 4", send("a").with("e", 4))
		c.refuses(wire.MessageIllegal, "4 MiB", send(strings.Repeat("x", broker.MaxBodySize+1)))
		c.refuses(wire.MessageIllegal, "32767", send("a", "big", strings.Repeat("x", 1<<15)))
		c.refuses(wire.MessageIllegal, "empty", sendBatch())
		c.refuses(wire.MessageIllegal, "entry 1", send("torn").with("m", true))
		c.refuses(wire.MessageIllegal, "one by one", sendBatch(good, message.Message{Properties: properties("DELAY", "1")}))
		for _, timer := range []string{"DELAY", "TIMER_DELAY_SEC", "TIMER_DELAY_MS", "TIMER_DELIVER_MS", "__STARTDELIVERTIME"} {
			c.refuses(wire.MessageIllegal, timer, send("a", timer, "3.5"))
		}
		c.refuses(wire.MessageIllegal, "40 days", send("a", "TIMER_DELAY_SEC", "9223372036854775807"))
		c.refuses(wire.NotSupported, "9999", request{code: 9999})
		equal(r, "topics", string(r.nameServer().do(request{code: wire.GetAllTopics}).body), `{"topicList":[]}`)

		c.do(send(strings.Repeat("x", broker.MaxBodySize), "DELAY", "0"))
		equal(r, "largest body", len(c.do(pull(0)).bodies()), broker.MaxBodySize)
	})
}
