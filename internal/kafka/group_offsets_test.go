package kafka_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
)

func (c *consumer) place() string {
	c.Helper()
	p := c.committed()
	return fmt.Sprintf("%d %q", p.Offset, *p.Metadata)
}

func (c *consumer) deleteOffset() *kmsg.OffsetDeleteResponse {
	return ask[*kmsg.OffsetDeleteResponse](c.conn, &kmsg.OffsetDeleteRequest{
		Group: c.group, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: ledger, Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)}},
	})
}

func (c *consumer) deleteGroup() int16 {
	return ask[*kmsg.DeleteGroupsResponse](c.conn, &kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{c.group}}).Groups[0].ErrorCode
}

func (c *consumer) listGroups(states ...string) (listed string) {
	for _, g := range ask[*kmsg.ListGroupsResponse](c.conn, &kmsg.ListGroupsRequest{Version: 5, StatesFilter: states}).Groups {
		listed += fmt.Sprintf("%s:%s:%s ", g.Group, g.ProtocolType, g.GroupState)
	}
	return strings.TrimSpace(listed)
}

func (r *rig) resetBilling(to int64) error {
	return r.post("groups/billing/reset", admin.Reset{Topic: ledger, Moves: []admin.Move{{To: to}}})
}

func TestCommitKeepsItsMetadataOutlastsACrashAndMayGoBack(t *testing.T) {
	run(t, func(r *rig) {
		r.makeLedger("a", "b", "c")
		c := r.consumer()
		equal(r, "at first", c.place(), `-1 ""`)
		equal(r, "commit", c.commitIn(ledger, kmsg.OffsetCommitRequestTopicPartition{Offset: 3, Metadata: new("\xffnote")}), 0)
		r.Kill()
		c.conn = r.connect()
		equal(r, "after a crash", c.place(), `3 "\xffnote"`)
		equal(r, "large metadata", c.commitIn(ledger, kmsg.OffsetCommitRequestTopicPartition{Offset: 1, Metadata: new(strings.Repeat("m", 4097))}), 12)
		equal(r, "unknown partition", c.commitIn(ledger, kmsg.OffsetCommitRequestTopicPartition{Partition: 1}), 3)
		equal(r, "unknown topic", c.commitIn("other", kmsg.OffsetCommitRequestTopicPartition{Offset: 1}), 3)
		r.Must(r.resetBilling(2))
		equal(r, "after a reset", c.place(), `2 ""`)
		equal(r, "going back", c.commit(1), 0)
		equal(r, "lag", get[admin.Group](r, "groups", billing).Lag, 2)

		all := ask[*kmsg.OffsetFetchResponse](c.conn, &kmsg.OffsetFetchRequest{Version: 2, Group: billing})
		equal(r, "all topics", fmt.Sprint(len(all.Topics), all.Topics[0].Topic, all.Topics[0].Partitions[0].Offset), "1ledger1")
		oldest := &kmsg.OffsetFetchRequest{Version: 1, Group: "no\tgood", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: ledger, Partitions: []int32{0}}}}
		equal(r, "a refusal in version 1", ask[*kmsg.OffsetFetchResponse](c.conn, oldest).Topics[0].Partitions[0].ErrorCode, 24)
	})
}

func TestCommitBeforeTheTopicsFirstSendIsRemembered(t *testing.T) {
	run(t, func(r *rig) {
		c := r.consumer().joinAlone()
		equal(r, "commit", c.commit(0), 0)
		c.leave(nil)
		r.makeLedger("a")
		equal(r, "offset", c.joinAlone().committed().Offset, 0)
	})
}

func TestAGroupWaitsForOnlySoManyTopics(t *testing.T) {
	const most = 1000
	run(t, func(r *rig) {
		c, first := r.consumer(), kmsg.OffsetCommitRequestTopicPartition{}
		equal(r, "a partition that it will not have", c.commitIn("later-0", kmsg.OffsetCommitRequestTopicPartition{Partition: 4}), 3)
		request := &kmsg.OffsetCommitRequest{Version: 8, Group: billing, Generation: -1}
		for i := range most + 1 {
			request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: fmt.Sprint("later-", i), Partitions: []kmsg.OffsetCommitRequestTopicPartition{first}})
		}
		answers := ask[*kmsg.OffsetCommitResponse](c.conn, request).Topics
		equal(r, "the last two", fmt.Sprint(answers[most-1].Partitions[0].ErrorCode, answers[most].Partitions[0].ErrorCode), "0 3")
		equal(r, "one that it waits for already", c.commitIn("later-0", first), 0)
		equal(r, "one that is assigned", c.joinAlone().commit(0), 3)

		equal(r, "creating one", c.createTopic(newTopic("later-0", 1)).ErrorCode, 0)
		equal(r, "in the room that it leaves", c.commit(0), 0)
	})
}

func TestAnswerThatRepeatsLargeMetadataIsBounded(t *testing.T) {
	run(t, func(r *rig) {
		r.makeLedger()
		c := r.consumer()
		equal(r, "commit", c.commitIn(ledger, kmsg.OffsetCommitRequestTopicPartition{Metadata: new(strings.Repeat("m", 4096))}), 0)
		request := &kmsg.OffsetFetchRequest{Version: 7, Group: billing, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: ledger, Partitions: make([]int32, 4097)}}}
		answers := ask[*kmsg.OffsetFetchResponse](c.conn, request).Topics[0].Partitions
		equal(r, "the last two", fmt.Sprint(answers[4095].ErrorCode, answers[4096].ErrorCode), "0 12")
	})
}

func TestGroupWithMembersIsNeitherMovedNorDeleted(t *testing.T) {
	run(t, func(r *rig) {
		r.makeLedger("a")
		c, tool := r.consumer().joinAlone(), r.consumer()
		equal(r, "commit", c.commit(1), 0)
		equal(r, "list", tool.listGroups("STABLE"), "billing:consumer:Stable")
		equal(r, "list of another state", tool.listGroups("Empty"), "")
		equal(r, "commit from outside", tool.commit(0), 25)
		equal(r, "reset", errors.Is(r.resetBilling(0), broker.ErrForbidden), true)
		equal(r, "deleting the offset", tool.deleteOffset().Topics[0].Partitions[0].ErrorCode, 86)
		equal(r, "deleting the group", tool.deleteGroup(), 68)
		equal(r, "offset", tool.committed().Offset, 1)

		c.leave(nil)
		equal(r, "deleting the offset", tool.deleteOffset().Topics[0].Partitions[0].ErrorCode, 0)
		equal(r, "offset", tool.committed().Offset, -1)
		equal(r, "topics", len(get[admin.Group](r, "groups", billing).Topics), 0)
		equal(r, "list", tool.listGroups(), "billing:consumer:Empty")
		equal(r, "deleting the group", tool.deleteGroup(), 0)
		equal(r, "afterwards", fmt.Sprint(tool.describe().State, tool.deleteGroup(), tool.deleteOffset().ErrorCode), "Dead69 69")
		equal(r, "generation of the next of that name", c.joinAlone().generation, 1)
	})
}

func TestKafkaAndRocketMQMembersTakeTurnsInAGroup(t *testing.T) {
	run(t, func(r *rig) {
		r.makeLedger("a", "b", "c")
		c, classic := r.consumer().joinAlone(), r.classicClient()
		defer classic.Close()
		equal(r, "commit", c.commit(2), 0)
		config := client.PollerConfig{Group: billing, Subscriptions: []client.Subscription{{Topic: ledger}}}
		_, err := classic.NewPoller(r.Context(), config)
		equal(r, fmt.Sprint("refusal: ", err), strings.Contains(fmt.Sprint(err), "has Kafka members online"), true)

		c.leave(nil)
		poller, err := classic.NewPoller(r.Context(), config)
		r.Must(err)
		batch, err := poller.Poll(r.Context())
		r.Must(err)
		equal(r, "it goes on at", string(batch[0].Body), "c")
		equal(r, "join", ask[*kmsg.JoinGroupResponse](c.conn, c.joinRequest()).ErrorCode, 23)
		equal(r, "commit from outside", c.commit(0), 25)
		r.Must(poller.Commit(r.Context()))
		r.Must(poller.Close(r.Context()))
		equal(r, "offset", c.joinAlone().committed().Offset, 3)
	})
}

func TestGroupsNeedRights(t *testing.T) {
	run(t, func(r *rig) {
		r.makeLedger("a")
		watch := account("watch")
		watch.Role, watch.Namespace = auth.RoleMonitor, ""
		r.GiveAccounts(account("shop"), watch)
		as := func(account, group string) *consumer {
			return &consumer{conn: r.signIn(account), group: group, generation: -1}
		}
		equal(r, "the operator's commit", as("root", billing).commit(1), 0)
		for _, account := range []string{"shop", "watch"} {
			c := as(account, billing)
			codes := []int16{ask[*kmsg.JoinGroupResponse](c.conn, c.joinRequest()).ErrorCode, c.heartbeat(), c.commit(0), c.deleteOffset().ErrorCode, c.deleteGroup()}
			equal(r, account, fmt.Sprint(codes), "[30 30 30 30 30]")
		}
		equal(r, "another's group", as("shop", billing).describe().ErrorCode, 30)
		equal(r, "the monitor", as("watch", billing).committed().Offset, 1)

		own := as("shop", "shop%billing").joinAlone()
		equal(r, "in another's topic", fmt.Sprint(own.commit(1), own.committed().ErrorCode), "29 29")
		equal(r, "list", own.listGroups(), "shop%billing:consumer:Stable")
		equal(r, "topics that it counts as reading", len(get[admin.Group](r, "groups", own.group).Topics), 0)
	})
}
