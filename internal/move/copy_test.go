package move

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/apogeetest"
	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/wire"
)

type copying struct {
	*standIn
	broker *apogeetest.Broker
	api    *adminclient.Client
}

func copyScene(t *testing.T, play func(*copying)) {
	synctest.Test(t, func(t *testing.T) {
		b := apogeetest.StartInMemory(t)
		play(&copying{newStandIn(t), b, &adminclient.Client{Addresses: []string{strings.TrimPrefix(b.URL(), "http://")}, Dial: b.Dial}})
	})
}

func (c *copying) plan(ordered ...string) *Plan {
	catalog, err := c.Catalog(c.Context())
	must(c.T, err)
	must(c.T, catalog.MarkOrdered(ordered))
	cluster, err := c.api.Brokers(c.Context())
	must(c.T, err)
	p, err := catalog.Plan(c.Context(), append(cluster, &adminclient.Client{Broker: "a"}))
	must(c.T, err)
	return p
}

func (c *copying) copy(want string, ordered ...string) *Plan {
	c.Helper()
	p := c.plan(ordered...)
	p.Apply(c.Context())
	var got []string
	for _, t := range p.Topics {
		got = append(got, fmt.Sprint(t.Name, ":", t.Result))
	}
	for _, g := range p.Groups {
		got = append(got, fmt.Sprint(g.Name, ":", g.Result))
	}
	if strings.Join(got, " ") != want || (p.Err() != nil) != strings.Contains(want, string(Failed)) {
		c.Fatalf("the copy went %v with %v, want %s", got, p.Err(), want)
	}
	return p
}

func (c *copying) call(method, path string, body any) {
	_, err := adminclient.Call[admin.Done](c.Context(), c.api, method, path, body)
	must(c.T, err)
}

func TestTopicsKeepTheirQueuesAndOrderedOnesStayShut(t *testing.T) {
	copyScene(t, func(c *copying) {
		c.hasTopics(masterA, "news", `fifo "attributes":{"message.type":"FIFO"}`, `marked "order":true`, "keyed", `shut "perm":4`,
			`compact "attributes":{"cleanup.policy":"COMPACTION"}`, "TBW102", "a", "old", "old_REPLY_TOPIC", "rmq_sys_wheel_timer", "RMQ_SYS_TRACE_TOPIC", "%RETRY%g", "%DLQ%g")
		c.hasTopics(masterB, `news "readQueueNums":2,"writeQueueNums":1`, "b")
		c.copy("compact:failed fifo:created keyed:created marked:created news:created shut:created", "keyed")
		var got []string
		for topic, err := range c.api.Topics(c.Context(), nil) {
			must(c.T, err)
			got = append(got, fmt.Sprint(topic.Name, " ", topic.WriteQueues, topic.Writable, topic.Ordered))
		}
		if want := []string{"fifo 4 false true", "keyed 4 false true", "marked 4 false true", "news 6 true false", "shut 4 false false"}; !slices.Equal(got, want) {
			c.Fatalf("Apogee has %q, want %q", got, want)
		}

		c.call(http.MethodPatch, "topics/fifo", admin.TopicChange{Writable: new(true)})
		c.call(http.MethodPut, "topics/compact", admin.NewTopic{})
		c.copy("compact:kept fifo:kept keyed:kept marked:kept news:kept shut:kept")
		if fifo, err := adminclient.Get[admin.Topic](c.Context(), c.api, "topics/fifo", nil); err != nil || !fifo.Writable {
			c.Fatalf("a second copy has shut the topic again: %v", err)
		}
	})
}

func TestATopicThatIsCalledOrderedTooLateFailsUntilItIsShut(t *testing.T) {
	copyScene(t, func(c *copying) {
		c.hasTopics(masterA, "keyed")
		c.copy("keyed:created")
		c.copy("keyed:failed", "keyed")
		c.call(http.MethodPatch, "topics/keyed", admin.TopicChange{Ordered: new(true), Writable: new(false)})
		c.copy("keyed:kept", "keyed")
	})
}

func TestGroupsGetRocketMQsSettingsUnlessTheyHaveTheirOwn(t *testing.T) {
	copyScene(t, func(c *copying) {
		const chosen = ` "retryMaxTimes":3,"consumeBroadcastEnable":false,"consumeMessageOrderly":true,"groupRetryPolicy":{"type":"EXPONENTIAL","exponentialRetryPolicy":{"initial":1000,"max":2000}}`
		c.hasGroups(masterA, "early", "new"+chosen, "own"+chosen, "TOOLS_CONSUMER", "CID_RMQ_SYS_TRANS")
		c.hasGroups(masterB, "early"+chosen, `new "retryMaxTimes":5`)
		c.call(http.MethodPut, "groups/early", admin.GroupChange{})
		c.call(http.MethodPut, "groups/own", admin.GroupChange{MaxRetries: new(int32(9))})
		if note := c.copy("early:changed new:created own:kept").Groups[1].Note; !strings.Contains(note, "disagree") {
			c.Errorf("the note is %q", note)
		}
		c.copy("early:kept new:kept own:kept")
		var got []string
		for g, err := range c.api.Groups(c.Context(), nil) {
			must(c.T, err)
			got = append(got, fmt.Sprint(g.MaxRetries, g.MayBroadcast, g.Ordered, g.RetryDelays))
		}
		if want := []string{"3 false true [1s 2s]", "3 false true [1s 2s]", "9 true false []"}; !slices.Equal(got, want) {
			c.Fatalf("Apogee has %q, want %q", got, want)
		}
	})
}

func TestAGroupThatComesLateMissesNothingAndIsNotMovedAgain(t *testing.T) {
	copyScene(t, func(c *copying) {
		c.hasTopics(masterA, "news")
		c.hasGroups(masterA, "late", "stranger")
		c.says(masterA, wire.GetAllConsumerOffsets, "", `{"offsetTable":{"news@late":{0:70},"news@deleted":{0:1}}}`)
		c.copy("news:created late:created stranger:created")
		// read returns what a group gets that asks for the last offset.
		read := func(group string) (bodies []string) {
			member, err := client.New(c.broker.NameServer(), client.WithDialer(c.broker.Dial))
			must(c.T, err)
			defer member.Close()
			consumer, err := member.Consume(c.Context(), client.ConsumerConfig{Group: group, Subscriptions: []client.Subscription{{Topic: "news"}}, Workers: 1},
				func(_ context.Context, m *client.Delivery) error {
					bodies = append(bodies, string(m.Body))
					return nil
				})
			must(c.T, err)
			time.Sleep(5 * time.Second)
			must(c.T, consumer.Close(c.Context()))
			return bodies
		}
		_, err := adminclient.Call[any](c.Context(), c.api, http.MethodPost, "topics/news/messages", map[string]string{"body": "meanwhile"})
		must(c.T, err)
		c.broker.Advance(2 * time.Hour)
		if late, stranger := read("late"), read("stranger"); len(late) != 1 || len(stranger) != 0 {
			c.Fatalf("the group with an offset in RocketMQ got %q, and the one without %q", late, stranger)
		}
		c.copy("news:kept late:kept stranger:kept")
		if again := read("late"); len(again) != 0 {
			c.Fatalf("after a second copy the group got %q again", again)
		}
	})
}
