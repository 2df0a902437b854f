package clients

import (
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/clients/driver"
)

func threeSendModes(s *stage) {
	producer := s.producer()
	var bodies []string
	sent := map[string]driver.Message{}
	ids := map[string]string{}
	for _, mode := range []driver.Mode{driver.Sync, driver.Async, driver.OneWay} {
		messages := s.messages(numbered(string(mode)+" 消息", 10)...)
		for i := range messages {
			m := &messages[i]
			m.Tag, m.Key, m.Properties = "TagA", unique("key"), map[string]string{"note": `a "quoted" café`}
			bodies, sent[m.Body] = append(bodies, m.Body), *m
		}
		for i, receipt := range producer.send(mode, messages...) {
			ids[messages[i].Body] = receipt.ID
		}
	}
	require.Len(s, ids, 20, "all but the one-way sends have a receipt")

	got := s.pushConsumer(s.subscription()).expect(bodies...)
	for body, want := range sent {
		m := got[body].Message
		m.Properties = map[string]string{"note": m.Properties["note"]} // Client and broker add their own.
		require.Equal(s, want, m)
	}
	for body, id := range ids {
		require.Equal(s, id, got[body].Receipt.ID)
	}
}

func receiptsMatchDeliveries(s *stage) {
	bodies := numbered("message", 2*defaultQueues)
	receipts := s.producer().sendBodies(bodies...)
	got := s.pushConsumer(s.subscription()).expect(bodies...)

	offsets := map[int][]int64{}
	for i, receipt := range receipts {
		require.Equal(s, receipt, got[bodies[i]].Receipt)
		offsets[receipt.Queue] = append(offsets[receipt.Queue], receipt.Offset)
	}
	require.Equal(s, map[int][]int64{0: {0, 1}, 1: {0, 1}, 2: {0, 1}, 3: {0, 1}}, offsets)
}

func batch(s *stage) {
	tags := []string{"TagA", "TagB", "TagC"}
	receipt := s.producer().send(driver.Batch, s.tagged(tags...)...)[0]
	offsetIDs := strings.Split(receipt.OffsetID, ",")
	require.Len(s, offsetIDs, len(tags))

	got := s.pushConsumer(s.subscription()).expect(tags...)
	for i, tag := range tags {
		require.Equal(s, tag, got[tag].Message.Tag)
		require.Equal(s, offsetIDs[i], got[tag].Receipt.OffsetID)
		require.Equal(s, receipt.Queue, got[tag].Receipt.Queue)
		require.Equal(s, receipt.Offset+int64(i), got[tag].Receipt.Offset)
	}
}

func compressedBody(s *stage) {
	gateway := s.gateway()
	body := strings.Repeat("compressible ", 5000)
	s.roundTrip(gateway.outside.producer(), s.pushConsumer(s.subscription()), body)

	sends := gateway.broker.sends()
	require.Len(s, sends, 1)
	require.Less(s, sends[0].bodySize, len(body)/10, "the client compresses")
}
