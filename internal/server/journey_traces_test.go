package server_test

import (
	"bytes"
	"compress/zlib"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/wire"
)

func TestRegionReachesProducersAndConsumersAndHasItsTopic(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(putTopic(1))
		equal(r, "told to the producer", c.do(send("a")).fields["MSG_REGION"], "eu-west")
		p := c.do(pull(0)).messages()[0].Properties()
		equal(r, "on the message", string(p.Get("MSG_REGION"))+" "+string(p.Get("TRACE_ON")), "eu-west true")
		for _, name := range []string{sharedTraces, "rmq_sys_TRACE_DATA_eu-west"} {
			r.nameServer().do(about(wire.GetRoute).with("topic", name))
			c.do(clientTrace(name, pubRecord))
		}
		c.expect(wire.TopicNotExist, clientTrace(regionalTraces, pubRecord))
	}, func(c *server.Config) { c.AutoCreate, c.Trace.Region = false, "eu-west" })
}

func TestClientsRecordsAreMergedFromAnyTopic(t *testing.T) {
	run(t, func(r *rig) {
		c := r.member(consumer{})
		c.do(clientTrace(sharedTraces, pubRecord, "Pub|1|local|producers|orders|other-id|null|other-key|h|1|2|0|null|true"))
		r.tells("missing(client-sent)")

		c.do(order())
		c.do(pull(0))
		c.do(clientTrace(regionalTraces, subAfterRecord))
		var compressed bytes.Buffer
		w := zlib.NewWriter(&compressed)
		custom := clientTrace("custom", subBeforeRecord, "SubBefore|946684901000|local|elsewhere|r2|id-a|0|order-1")
		_, _ = w.Write([]byte(custom.body.(string)))
		equal(r, "error", w.Close(), nil)
		custom.body = compressed.Bytes()
		c.do(custom.with("f", message.FlagCompressed))

		m := r.tells("queued(sent stored client-sent) billing delivered(delivered client-began client-finished) elsewhere reported(client-began)")
		began, finished := m.Groups[0].Steps[1], m.Groups[0].Steps[2]
		equal(r, "topics", began.Place.Topic+" "+finished.Place.Topic, "custom "+regionalTraces)
		equal(r, "took", finished.Time.Sub(began.Time), 30*time.Millisecond)
	})
}

func TestJourneyCrossesBrokerGroupsAndOneThatIsForTraces(t *testing.T) {
	runMasters(t, "t", func(m *masters) {
		for _, name := range []string{"a", "b"} {
			m.startMaster(name, func(c *server.Config) { c.Trace.Elsewhere = true })
		}
		m.master("t").do(putTopic(1).with("topic", sharedTraces))
		time.Sleep(time.Second)
		m.routes(sharedTraces, "t:1")

		a, b := m.master("a"), m.master("b")
		b.do(identified("b", "KEYS", "order-2")) // At the same position.
		sent := a.do(order())
		a.do(pull(0))
		time.Sleep(time.Second)
		// A client whose send-back fails sends the retry itself, to any broker.
		b.do(order("RETRY_TOPIC", topic).with("b", retryTopic).with("j", 17))
		m.master("t").do(clientTrace(sharedTraces, pubRecord))
		for _, key := range []string{orderKey, sent.fields["msgId"]} {
			journey := journeyAt(m.T, m.admin("b"), key)
			equal(m, key, outline(journey), "queued(sent stored client-sent) billing dead-lettered(delivered dead-lettered)")
			equal(m, "brokers", journey.Messages[0].Place.Broker+journey.Messages[0].Groups[0].Steps[1].Place.Broker, "ab")
		}
	})
}

func TestJourneyFollowsTheLead(t *testing.T) {
	runCluster(t, func(m *masters) {
		c := m.master("a")
		c.do(order())
		c.do(pull(0))
		m.stopMaster("a")
		time.Sleep(3 * time.Second)
		m.master("b").do(commit(1))
		m.startMaster("a")
		m.giveLead("a")
		time.Sleep(time.Second)
		for _, name := range replicas {
			equal(m, name, outline(journeyAt(m.T, m.admin(name), orderKey)), consumed)
		}
	})
}
