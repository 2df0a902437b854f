package kafka_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/client"
)

// newTopic takes settings as NAME=VALUE.
func newTopic(name string, partitions int32, settings ...string) *kmsg.CreateTopicsRequest {
	wish := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: -1}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		wish.Configs = append(wish.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	return &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{wish}}
}

func (c *conn) createTopic(request *kmsg.CreateTopicsRequest) kmsg.CreateTopicsResponseTopic {
	c.Helper()
	return ask[*kmsg.CreateTopicsResponse](c, request).Topics[0]
}

func growTo(topic string, count int32) *kmsg.CreatePartitionsRequest {
	return &kmsg.CreatePartitionsRequest{Version: 3, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: count}}}
}

func settingsOf(topic string, names ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: names},
	}}
}

func setting(topic, name, value string) *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}}},
	}}
}

func TestATopicsLife(t *testing.T) {
	run(t, func(r *rig) {
		c, trial := r.connect(), newTopic("shop.orders", -1)
		future := c.metadata(true, "shop.orders").Topics[0].TopicID
		trial.ValidateOnly = true
		equal(r, "default partitions", c.createTopic(trial).NumPartitions, 4)
		equal(r, "after a trial", len(c.metadata(false).Topics), 0)
		id := c.createTopic(newTopic("shop.orders", 2)).TopicID
		equal(r, "the id that it was to have", id, future)
		equal(r, "again", c.createTopic(newTopic("shop.orders", 2)).ErrorCode, 36)
		equal(r, "no more", ask[*kmsg.CreatePartitionsResponse](c, growTo("shop.orders", 2)).Topics[0].ErrorCode, 37)
		equal(r, "more", ask[*kmsg.CreatePartitionsResponse](c, growTo("shop.orders", 5)).Topics[0].ErrorCode, 0)

		r.Kill()
		c = r.connect()
		byID := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: id}}}
		equal(r, "partitions", len(ask[*kmsg.MetadataResponse](c, byID).Topics[0].Partitions), 5)
		deleted := ask[*kmsg.DeleteTopicsResponse](c, &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: id}}})
		equal(r, "deleted", *deleted.Topics[0].Topic, "shop.orders")
		equal(r, "gone", ask[*kmsg.DeleteTopicsResponse](c, &kmsg.DeleteTopicsRequest{TopicNames: []string{"shop.orders"}}).Topics[0].ErrorCode, 3)
		equal(r, "made again", c.createTopic(newTopic("shop.orders", 2)).ErrorCode, 0)
		equal(r, "its old id", ask[*kmsg.MetadataResponse](c, byID).Topics[0].ErrorCode, 100)
	})
}

func TestATopicIsNotMadeWithWishesThatItWouldNotMeet(t *testing.T) {
	run(t, func(r *rig) {
		c, replicated := r.connect(), newTopic("t", 1)
		replicated.Topics[0].ReplicationFactor = 3
		for _, wrong := range []struct {
			request *kmsg.CreateTopicsRequest
			code    int16
			cause   string
		}{
			{newTopic("..", 1), 17, "add a letter"},
			{newTopic(strings.Repeat("t", 250), 1), 17, "249"},
			{newTopic("t", 0), 37, "1 to 65536"},
			{replicated, 38, "leave the replication factor out"},
			{newTopic("t", 1, "cleanup.policy=compact"), 40, "compaction is not supported"},
			{newTopic("t", 1, "cleanup.policy=compact,delete"), 40, "compaction is not supported"},
			{newTopic("t", 1, "retention.ms=-1"), 40, "--retention"},
			{newTopic("t", 1, "retention.ms=99999999999"), 40, "--retention"},
			{newTopic("t", 1, "min.insync.replicas=2"), 40, "add members"},
			{newTopic("t", 1, "colour=red"), 40, "not supported"},
		} {
			result := c.createTopic(wrong.request)
			refuses(r, result.ErrorCode, result.ErrorMessage, wrong.code, wrong.cause)
		}
		equal(r, "met", c.createTopic(newTopic("t", 1, "retention.ms=1000", "cleanup.policy=delete", "flush.messages=1")).ErrorCode, 0)
		altered := ask[*kmsg.IncrementalAlterConfigsResponse](c, setting("t", "cleanup.policy", "compact")).Resources[0]
		refuses(r, altered.ErrorCode, altered.ErrorMessage, 40, "compaction is not supported")
		shown := ask[*kmsg.DescribeConfigsResponse](c, settingsOf("t", "retention.ms")).Resources[0].Configs
		equal(r, "the true retention", *shown[0].Value, "259200000")
	})
}

func TestKafkasNamesWorkThroughTheOtherPorts(t *testing.T) {
	run(t, func(r *rig) {
		c, classic, topic := r.connect(), r.classicClient(), strings.Repeat("eu.", 83)
		defer classic.Close()
		c.createTopic(newTopic(topic, 1))
		c.store(topic, "record")
		_, err := classic.Send(r.Context(), client.Message{Topic: topic, Body: []byte("timed"), Delay: time.Second})
		r.Must(err)
		equal(r, "a message", c.read(fetchFrom(topic, time.Minute, 1)), "timed")
		poller, err := classic.NewPoller(r.Context(), client.PollerConfig{Group: "eu.billing", Subscriptions: []client.Subscription{{Topic: topic}}})
		r.Must(err)
		defer func() { r.Must(poller.Close(r.Context())) }()
		batch, err := poller.Poll(r.Context())
		r.Must(err)
		equal(r, "a record", batch[0].Topic+" "+string(batch[0].Body), topic+" record")
		equal(r, "the admin API", get[struct{ Name string }](r, "topics", topic).Name, topic)
		equal(r, "the console", strings.Contains(string(r.page("/topics/"+topic)), topic), true)
	})
}
