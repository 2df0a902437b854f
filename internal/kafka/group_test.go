package kafka_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/cluster"
)

func TestTwoMembersShareATopicAndTheLastGenerationIsFenced(t *testing.T) {
	run(t, func(r *rig) {
		first, second := r.consumer().joinAlone(), r.consumer()
		joining := second.beginJoin()
		equal(r, "answered before the other has joined", second.isSilent(), true)
		equal(r, "heartbeat", first.heartbeat(), 27)
		equal(r, "commit before joining again", first.commit(0), 0)
		stale := *first
		equal(r, "members that the leader is told", len(first.endJoin(first.beginJoin()).Members), 2)
		equal(r, "members that the other is told", len(second.endJoin(joining).Members), 0)
		equal(r, "partitions", fmt.Sprint(first.sync(second, first), second.sync()), "[1] [0]")
		equal(r, "stale commit", stale.commit(0), 22)

		described := first.describe()
		equal(r, "description", fmt.Sprint(described.State, " ", described.Protocol, " ", len(described.Members)), "Stable range 2")
		equal(r, "assignment is shown", len(described.Members[0].MemberAssignment) > 0, true)
	})
}

func TestSilentMemberExpiresAndReleasesTheOthers(t *testing.T) {
	run(t, func(r *rig) {
		silent, began := r.consumer().joinAlone(), time.Now()
		r.consumer().joinAlone()
		equal(r, "waited", time.Since(began).Round(time.Second), 45*time.Second)
		equal(r, "its commit", silent.commit(0), 25)
	})
}

func TestEveryVersionOfJoinSyncAndLeave(t *testing.T) {
	run(t, func(r *rig) {
		for version := range int16(10) {
			c := r.consumer()
			request := c.joinRequest()
			request.Version = version
			joined := ask[*kmsg.JoinGroupResponse](c.conn, request)
			if version >= 4 {
				equal(r, "first step", joined.ErrorCode, 79)
				request.MemberID = joined.MemberID
				joined = ask[*kmsg.JoinGroupResponse](c.conn, request)
			}
			equal(r, "joined", fmt.Sprint(joined.ErrorCode, *joined.Protocol, joined.LeaderID == joined.MemberID), "0rangetrue")
			synced := ask[*kmsg.SyncGroupResponse](c.conn, &kmsg.SyncGroupRequest{
				Version: min(version, 5), Group: billing, Generation: joined.Generation, MemberID: joined.MemberID,
				GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: []byte("opaque")}},
			})
			equal(r, "assignment", string(synced.MemberAssignment), "opaque")
			leave := &kmsg.LeaveGroupRequest{Version: min(version, 5), Group: billing, MemberID: joined.MemberID, Members: []kmsg.LeaveGroupRequestMember{{MemberID: joined.MemberID}}}
			equal(r, "leave", ask[*kmsg.LeaveGroupResponse](c.conn, leave).ErrorCode, 0)
			equal(r, "state", c.describe().State, "Empty")
			if again := ask[*kmsg.LeaveGroupResponse](c.conn, leave); version < 3 {
				equal(r, "leaving again", again.ErrorCode, 25)
			} else {
				equal(r, "leaving again", again.Members[0].ErrorCode, 25)
			}
		}
	})
}

func TestJoinsThatAreRefused(t *testing.T) {
	run(t, func(r *rig) {
		r.consumer().joinAlone()
		for name, refused := range map[string]struct {
			change func(*kmsg.JoinGroupRequest)
			code   int16
		}{
			"no group id":     {func(j *kmsg.JoinGroupRequest) { j.Group = "" }, 24},
			"a line break":    {func(j *kmsg.JoinGroupRequest) { j.Group = "my\ngroup" }, 24},
			"not UTF-8":       {func(j *kmsg.JoinGroupRequest) { j.Group = "g\xff" }, 24},
			"a metric's word": {func(j *kmsg.JoinGroupRequest) { j.Group = "(other)" }, 24},
			"a long id":       {func(j *kmsg.JoinGroupRequest) { j.Group = strings.Repeat("g", 256) }, 24},
			"a short session": {func(j *kmsg.JoinGroupRequest) { j.SessionTimeoutMillis = 5999 }, 26},
			"another type":    {func(j *kmsg.JoinGroupRequest) { j.ProtocolType = "connect" }, 23},
			"a made-up id":    {func(j *kmsg.JoinGroupRequest) { j.MemberID = "me" }, 25},
		} {
			c := r.consumer()
			request := c.joinRequest()
			refused.change(request)
			equal(r, name, ask[*kmsg.JoinGroupResponse](c.conn, request).ErrorCode, refused.code)
		}
	})
}

func TestStableGroupGoesOnAfterACrashAndStillFences(t *testing.T) {
	run(t, func(r *rig) {
		gone := r.consumer().joinAlone()
		stale := *gone
		gone.leave(nil)
		replaced, successor := r.consumer(), r.consumer()
		replaced.instance, successor.instance = new("pod-0"), new("pod-0")
		replaced.joinAlone()
		equal(r, "the successor need not assign", successor.endJoin(successor.beginJoin()).SkipAssignment, true)

		r.Kill()
		stale.conn, replaced.conn, successor.conn = r.connect(), r.connect(), r.connect()
		equal(r, "commit of the one that left", stale.commit(0), 25)
		equal(r, "commit of the replaced one", replaced.commit(0), 82)
		equal(r, "heartbeat", successor.heartbeat(), 0)
		equal(r, "generation", successor.generation, replaced.generation)
		equal(r, "partitions", fmt.Sprint(successor.sync()), "[0]")

		r.Kill()
		time.Sleep(46 * time.Second)
		equal(r, "after a session without a sign", r.consumer().describe().State, "Empty")
	})
}

func TestCrashInARoundDoesNotBringBackTheLastGeneration(t *testing.T) {
	run(t, func(r *rig) {
		c := r.consumer().joinAlone()
		stale := *c
		c.endJoin(c.beginJoin())
		r.Kill()
		stale.conn, c.conn = r.connect(), r.connect()
		equal(r, "stale commit", stale.commit(0), 22)
		equal(r, "heartbeat", c.heartbeat(), 27)
		equal(r, "generation", c.joinAlone().generation, stale.generation+2)
	})
}

func TestGroupFollowsTheLeadAndTheDeposedLeaderAcknowledgesNothing(t *testing.T) {
	runGroup(t, func(members []*rig) {
		leaderFirst(members[0].T, members)
		old := members[0]
		old.makeLedger("a", "b")
		c := old.consumer().joinAlone()
		equal(c, "commit", c.commit(1), 0)
		follower := members[1].consumer()
		equal(c, "join at a follower", ask[*kmsg.JoinGroupResponse](follower.conn, follower.joinRequest()).ErrorCode, 16)
		equal(c, "groups at a follower", len(ask[*kmsg.ListGroupsResponse](follower.conn, &kmsg.ListGroupsRequest{}).Groups), 0)

		for _, other := range members[1:] {
			defer old.Network.Cut(old.Config.IP, other.Config.IP)()
			defer old.Network.Cut(other.Config.IP, old.Config.IP)()
		}
		cutOff := c.conn
		cutOff.start(&kmsg.OffsetCommitRequest{
			Version: 8, Group: billing, Generation: c.generation, MemberID: c.id,
			Topics: []kmsg.OffsetCommitRequestTopic{{Topic: ledger, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 2}}}},
		})
		time.Sleep(20 * time.Second)
		equal(c, "closed without an answer", cutOff.isClosed(), true)

		c.conn = members[1+slices.IndexFunc(members[1:], func(r *rig) bool { return r.Server.Member().View().Role == cluster.Leading })].connect()
		equal(c, "heartbeat at the new leader", c.heartbeat(), 0)
		equal(c, "offset", c.committed().Offset, 1)
		equal(c, "commit", c.commit(2), 0)
	})
}

func TestParkedJoinIsSentOnWhenTheLeadMoves(t *testing.T) {
	runGroup(t, func(members []*rig) {
		leaderFirst(members[0].T, members)
		first, second := members[0].consumer().joinAlone(), members[0].consumer()
		joining := second.beginJoin()
		equal(first, "parked", second.isSilent(), true)
		members[0].Must(members[0].Server.Member().Transfer(first.Context(), members[1].Config.IP.String()+":10912"))
		equal(first, "the parked join", receive[*kmsg.JoinGroupResponse](second.conn, joining).ErrorCode, 16)
		time.Sleep(time.Second)
		first.conn = members[1].connect()
		equal(first, "the round goes on", first.heartbeat(), 27)
	})
}

func TestOneAccountsMembersLeaveMemoryForAnothers(t *testing.T) {
	run(t, func(r *rig) {
		r.GiveAccounts(account("shop"), account("bank"))
		metadata := make([]byte, 1_000_000)
		// No time passes, so those that are let in stay parked.
		isLetIn := func(account string, n int) bool {
			c := &consumer{conn: r.signIn(account), group: fmt.Sprint(account, "%g", n), instance: new("pod")}
			request := c.joinRequest()
			request.Protocols[0].Metadata = metadata
			joining := c.start(request)[0]
			if c.isSilent() {
				return true
			}
			equal(r, "refusal", receive[*kmsg.JoinGroupResponse](c.conn, joining).ErrorCode, 81)
			return false
		}
		taken := 0
		for taken < 128 && isLetIn("shop", taken) {
			taken++
		}
		equal(r, "four fifths of 128 MiB", taken, 107)
		equal(r, "the other account", isLetIn("bank", 0), true)
		equal(r, "counted", r.hasMetric(`apogee_refused_total{limit="kafka-members"} 1`), true)
	})
}
