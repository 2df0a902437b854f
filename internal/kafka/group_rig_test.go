package kafka_test

import (
	"net/url"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/admin"
)

const (
	billing = "billing"
	ledger  = "ledger"
)

// consumer is a member of a group, driven step by step, that subscribes to the topic ledger.
type consumer struct {
	*conn
	group      string
	id         string
	instance   *string
	generation int32
	pollMillis int32
}

func (r *rig) consumer() *consumer {
	return &consumer{conn: r.connect(), group: billing, generation: -1, pollMillis: 300_000}
}

func (c *consumer) joinRequest() *kmsg.JoinGroupRequest {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{ledger}}
	return &kmsg.JoinGroupRequest{
		Version: 9, Group: c.group, MemberID: c.id, InstanceID: c.instance, SessionTimeoutMillis: 45_000, RebalanceTimeoutMillis: c.pollMillis,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
}

// beginJoin gets an id if it needs one, and leaves the join open.
func (c *consumer) beginJoin() sent {
	c.Helper()
	if c.id == "" && c.instance == nil {
		first := ask[*kmsg.JoinGroupResponse](c.conn, c.joinRequest())
		equal(c, "first join", first.ErrorCode, 79)
		c.id = first.MemberID
	}
	return c.start(c.joinRequest())[0]
}

func (c *consumer) endJoin(request sent) *kmsg.JoinGroupResponse {
	c.Helper()
	joined := receive[*kmsg.JoinGroupResponse](c.conn, request)
	equal(c, "join", joined.ErrorCode, 0)
	c.id, c.generation = joined.MemberID, joined.Generation
	return joined
}

// sync assigns partition n to the nth of the members, and returns its own partitions.
func (c *consumer) sync(members ...*consumer) (partitions []int32) {
	c.Helper()
	request := &kmsg.SyncGroupRequest{Version: 5, Group: c.group, Generation: c.generation, MemberID: c.id, InstanceID: c.instance}
	for i, m := range members {
		part := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: ledger, Partitions: []int32{int32(i)}}}}
		request.GroupAssignment = append(request.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.id, MemberAssignment: part.AppendTo(nil)})
	}
	synced := ask[*kmsg.SyncGroupResponse](c.conn, request)
	equal(c, "sync", synced.ErrorCode, 0)
	var own kmsg.ConsumerMemberAssignment
	if err := own.ReadFrom(synced.MemberAssignment); err != nil {
		c.Fatal(err)
	}
	for _, t := range own.Topics {
		partitions = append(partitions, t.Partitions...)
	}
	return partitions
}

// joinAlone makes it the only member, with partition 0.
func (c *consumer) joinAlone() *consumer {
	c.Helper()
	c.endJoin(c.beginJoin())
	c.sync(c)
	return c
}

func (c *consumer) heartbeat() int16 {
	c.Helper()
	return ask[*kmsg.HeartbeatResponse](c.conn, &kmsg.HeartbeatRequest{Version: 4, Group: c.group, Generation: c.generation, MemberID: c.id, InstanceID: c.instance}).ErrorCode
}

func (c *consumer) leave(reason *string) {
	c.Helper()
	left := ask[*kmsg.LeaveGroupResponse](c.conn, &kmsg.LeaveGroupRequest{Version: 5, Group: c.group, Members: []kmsg.LeaveGroupRequestMember{{MemberID: c.id, Reason: reason}}})
	equal(c, "leave", left.ErrorCode+left.Members[0].ErrorCode, 0)
	c.id, c.generation = "", -1
}

func (c *consumer) commit(offset int64) int16 {
	c.Helper()
	return c.commitIn(ledger, kmsg.OffsetCommitRequestTopicPartition{Offset: offset})
}

func (c *consumer) commitIn(topic string, p kmsg.OffsetCommitRequestTopicPartition) int16 {
	c.Helper()
	return ask[*kmsg.OffsetCommitResponse](c.conn, &kmsg.OffsetCommitRequest{
		Version: 8, Group: c.group, Generation: c.generation, MemberID: c.id, InstanceID: c.instance,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{p}}},
	}).Topics[0].Partitions[0].ErrorCode
}

// committed returns the group's place in partition 0.
func (c *consumer) committed() kmsg.OffsetFetchResponseGroupTopicPartition {
	c.Helper()
	answer := ask[*kmsg.OffsetFetchResponse](c.conn, &kmsg.OffsetFetchRequest{Version: 8, Groups: []kmsg.OffsetFetchRequestGroup{
		{Group: c.group, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: ledger, Partitions: []int32{0}}}},
	}}).Groups[0]
	equal(c, "offset fetch", answer.ErrorCode, 0)
	return answer.Topics[0].Partitions[0]
}

func (c *consumer) describe() kmsg.DescribeGroupsResponseGroup {
	c.Helper()
	return ask[*kmsg.DescribeGroupsResponse](c.conn, &kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{c.group}}).Groups[0]
}

// sendKeyed sends a message with each key to the first queue of a topic.
func (r *rig) sendKeyed(topic string, keys ...string) {
	r.Helper()
	for _, key := range keys {
		r.Must(r.post("topics/"+url.PathEscape(topic)+"/messages", admin.Send{Body: key, Keys: []string{key}, Queue: new(uint16(0))}))
	}
}

func (r *rig) makeLedger(keys ...string) {
	r.Helper()
	equal(r, "creating the topic", r.connect().createTopic(newTopic(ledger, 1)).ErrorCode, 0)
	r.sendKeyed(ledger, keys...)
}

func (c *conn) fetchLedger(offset int64) {
	c.Helper()
	equal(c, "records came", len(ask[*kmsg.FetchResponse](c, fetchFrom(ledger, 0, offset)).Topics[0].Partitions[0].RecordBatches) > 0, true)
}

// beat lets time pass while it keeps its session.
func (c *consumer) beat(d time.Duration) {
	c.Helper()
	for range d / (10 * time.Second) {
		time.Sleep(10 * time.Second)
		equal(c, "heartbeat", c.heartbeat(), 0)
	}
}
