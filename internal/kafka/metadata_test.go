package kafka_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *conn) metadata(create bool, topics ...string) *kmsg.MetadataResponse {
	c.Helper()
	request := &kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: create}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return ask[*kmsg.MetadataResponse](c, request)
}

func TestMetadataShowsAFutureTopicAndMakesNone(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		m := c.metadata(true, "orders", "orders", "no good")
		equal(r, "brokers", len(m.Brokers), 1)
		equal(r, "host", m.Brokers[0].Host, "127.0.0.1")
		equal(r, "port", m.Brokers[0].Port, 9092)
		equal(r, "controller", m.ControllerID, m.Brokers[0].NodeID)
		equal(r, "topics", len(m.Topics), 2)
		equal(r, "partitions", len(m.Topics[0].Partitions), 4)
		equal(r, "leader", m.Topics[0].Partitions[3].Leader, m.ControllerID)
		equal(r, "a bad name", m.Topics[1].ErrorCode, 17)
		equal(r, "without the wish", c.metadata(false, "orders").Topics[0].ErrorCode, 3)
		equal(r, "all topics", len(c.metadata(false).Topics), 0)
	})
}
