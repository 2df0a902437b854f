package kafka

import (
	"bytes"
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/coordinator"
	"github.com/apogeemq/apogee/internal/rebalance"
)

func (s *session) client() rebalance.Client {
	return rebalance.Client{ClientID: s.clientID, Address: s.conn.Remote.String(), Account: s.identity.admitted.Load().account}
}

func identityOf(memberID string, instanceID *string) rebalance.Identity {
	return rebalance.Identity{ID: memberID, InstanceID: textOf(instanceID)}
}

// askAsMember parks the request until the group has answered, and then responds on the reading goroutine.
func askAsMember[A any](s *session, group string, ask func(answer func(A, error)), respond func(A, error) kmsg.Response) {
	type outcome struct {
		answer A
		err    error
	}
	var given atomic.Pointer[outcome]
	need := auth.OnGroup(auth.Subscribe, group)
	if err := s.allow(need); err != nil {
		s.reply(respond(*new(A), err))
		return
	}
	s.conn.Park(func() bool {
		o := given.Load()
		switch {
		case !s.sees(need):
			o = &outcome{err: auth.ErrDenied}
		case o == nil && s.stopping:
			o = &outcome{err: broker.ErrUnavailable}
		case o == nil:
			return false
		}
		s.reply(respond(o.answer, o.err))
		return true
	})
	ask(func(answer A, err error) {
		given.Store(&outcome{answer, err})
		s.conn.Wake()
	})
}

func (s *session) joinGroup(request *kmsg.JoinGroupRequest) {
	j := rebalance.Join{
		Identity: identityOf(request.MemberID, request.InstanceID), ProtocolType: request.ProtocolType,
		TwoSteps: request.Version >= 4, MaySkip: request.Version >= 9,
		Terms: rebalance.Terms{
			Client:           s.client(),
			SessionTimeout:   time.Duration(request.SessionTimeoutMillis) * time.Millisecond,
			RebalanceTimeout: time.Duration(request.RebalanceTimeoutMillis) * time.Millisecond,
		},
	}
	if request.Version == 0 || j.RebalanceTimeout < 0 {
		j.RebalanceTimeout = j.SessionTimeout
	}
	for _, p := range request.Protocols {
		j.Protocols = append(j.Protocols, rebalance.Protocol{Name: p.Name, Metadata: bytes.Clone(p.Metadata)})
	}
	ask := func(answer func(rebalance.Joined, error)) { s.broker.Coordinator().Join(request.Group, j, answer) }
	askAsMember(s, request.Group, ask, func(joined rebalance.Joined, err error) kmsg.Response {
		response := kmsg.NewPtrJoinGroupResponse()
		if response.ErrorCode = s.groupCode(err); err != nil {
			// Before version 7 the protocol cannot be null.
			if response.Protocol, response.MemberID = new(""), j.ID; errors.Is(err, rebalance.ErrIDRequired) {
				response.MemberID = joined.MemberID
			}
			return response
		}
		response.Generation, response.ProtocolType, response.Protocol = joined.Generation, &joined.ProtocolType, &joined.Protocol
		response.MemberID, response.LeaderID, response.SkipAssignment = joined.MemberID, joined.Leader, joined.SkipAssignment
		for _, m := range joined.Members {
			response.Members = append(response.Members, kmsg.JoinGroupResponseMember{
				MemberID: m.ID, InstanceID: nullIfEmpty(m.InstanceID), ProtocolMetadata: m.Metadata(joined.Protocol),
			})
		}
		return response
	})
}

func (s *session) syncGroup(request *kmsg.SyncGroupRequest) {
	sync := rebalance.Sync{
		Identity: identityOf(request.MemberID, request.InstanceID), Generation: request.Generation,
		ProtocolType: textOf(request.ProtocolType), Protocol: textOf(request.Protocol), Assignments: map[string][]byte{},
	}
	for _, a := range request.GroupAssignment {
		sync.Assignments[a.MemberID] = bytes.Clone(a.MemberAssignment)
	}
	mayRead := func(topic string) bool { return s.sees(auth.OnTopic(auth.Subscribe, topic)) }
	ask := func(answer func(rebalance.Synced, error)) {
		s.broker.Coordinator().Sync(request.Group, sync, mayRead, answer)
	}
	askAsMember(s, request.Group, ask, func(synced rebalance.Synced, err error) kmsg.Response {
		response := kmsg.NewPtrSyncGroupResponse()
		if response.ErrorCode = s.groupCode(err); err == nil {
			response.ProtocolType, response.Protocol, response.MemberAssignment = &synced.ProtocolType, &synced.Protocol, synced.Assignment
		}
		return response
	})
}

func (s *session) heartbeat(request *kmsg.HeartbeatRequest) {
	response := kmsg.NewPtrHeartbeatResponse()
	response.ErrorCode = s.groupCode(s.inGroup(auth.Subscribe, request.Group, func(c *coordinator.Coordinator) (*broker.Commit, error) {
		return c.Heartbeat(request.Group, identityOf(request.MemberID, request.InstanceID), request.Generation)
	}))
	s.reply(response)
}

func (s *session) leaveGroup(request *kmsg.LeaveGroupRequest) {
	isSingle := request.Version < 3
	if isSingle {
		request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: request.MemberID}}
	}
	leavers := make([]coordinator.Leaver, len(request.Members))
	for i, m := range request.Members {
		leavers[i] = coordinator.Leaver{Identity: identityOf(m.MemberID, m.InstanceID), Reason: textOf(m.Reason)}
	}
	response := kmsg.NewPtrLeaveGroupResponse()
	err := s.inGroup(auth.Subscribe, request.Group, func(c *coordinator.Coordinator) (*broker.Commit, error) { return c.Leave(request.Group, leavers) })
	if err == nil && isSingle {
		err = leavers[0].Err
	}
	if response.ErrorCode = s.groupCode(err); err == nil {
		for i, m := range request.Members {
			response.Members = append(response.Members, kmsg.LeaveGroupResponseMember{MemberID: m.MemberID, InstanceID: m.InstanceID, ErrorCode: s.groupCode(leavers[i].Err)})
		}
	}
	s.reply(response)
}

// fetched tells journeys and metrics that the offsets from first up to end are on their way to this connection.
func (s *session) fetched(topic string, partition int32, first, end int64, bytes int) {
	group, who := s.broker.Coordinator().Attribute(s.fetcher, s.clientID, s.identity.admitted.Load().account, topic, partition, first)
	s.broker.Fetched(group, who, broker.QueueName{Topic: topic, Queue: partition}, first, end, bytes)
}
