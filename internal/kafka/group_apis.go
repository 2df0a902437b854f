package kafka

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/coordinator"
	"github.com/apogeemq/apogee/internal/rebalance"
)

// groupAPIs are the requests of consumer groups and their tools.
func groupAPIs() map[kmsg.Key]api {
	return map[kmsg.Key]api{
		kmsg.JoinGroup:  serve(0, 9, (*session).joinGroup),
		kmsg.SyncGroup:  serve(0, 5, (*session).syncGroup),
		kmsg.Heartbeat:  serve(0, 4, (*session).heartbeat),
		kmsg.LeaveGroup: serve(0, 5, (*session).leaveGroup),

		kmsg.OffsetCommit: serve(2, 8, (*session).commitOffsets),
		kmsg.OffsetFetch:  serve(1, 8, (*session).fetchOffsets),
		kmsg.OffsetDelete: serve(0, 0, (*session).deleteOffsets),

		kmsg.DescribeGroups: serve(0, 5, (*session).describeGroups),
		kmsg.ListGroups:     serve(0, 5, (*session).listGroups),
		kmsg.DeleteGroups:   serve(0, 2, (*session).deleteGroups),
	}
}

// Kafka's error codes that only groups have.
const (
	offsetMetadataTooLarge    int16 = 12
	illegalGeneration         int16 = 22
	inconsistentGroupProtocol int16 = 23
	unknownMemberID           int16 = 25
	invalidSessionTimeout     int16 = 26
	rebalanceInProgress       int16 = 27
	nonEmptyGroup             int16 = 68
	groupIDNotFound           int16 = 69
	memberIDRequired          int16 = 79
	groupMaxSizeReached       int16 = 81
	fencedInstanceID          int16 = 82
	groupSubscribedToTopic    int16 = 86
)

var (
	ofMembers = kinds{
		{rebalance.ErrRebalancing, rebalanceInProgress},
		{rebalance.ErrIllegalGeneration, illegalGeneration},
		{rebalance.ErrUnknownMember, unknownMemberID},
		{rebalance.ErrIDRequired, memberIDRequired},
		{rebalance.ErrFenced, fencedInstanceID},
		{rebalance.ErrInconsistent, inconsistentGroupProtocol},
		{rebalance.ErrSessionTimeout, invalidSessionTimeout},
		{rebalance.ErrMalformed, invalidRequest},
		{rebalance.ErrFull, groupMaxSizeReached},
		{rebalance.ErrNoRoom, groupMaxSizeReached},
		{coordinator.ErrOtherKind, inconsistentGroupProtocol},
		{coordinator.ErrNotEmpty, nonEmptyGroup},
		{broker.ErrNoGroup, groupIDNotFound},
		{broker.ErrLimit, policyViolation},
	}
	// ofOffsets comes before ofTopics, for one partition's outcome.
	ofOffsets = kinds{
		{coordinator.ErrNoQueue, unknownTopicOrPartition},
		{coordinator.ErrNoteSize, offsetMetadataTooLarge},
		{coordinator.ErrTooMuch, offsetMetadataTooLarge},
		{coordinator.ErrSubscribed, groupSubscribedToTopic},
		{broker.ErrInvalid, offsetOutOfRange},
	}
)

// groupCode logs the refusals that somebody must mend, since these responses have no room for a text.
func (s *session) groupCode(err error) int16 {
	code := s.code(err, ofMembers, ofGroups)
	switch code {
	case inconsistentGroupProtocol, invalidGroupID, invalidSessionTimeout, invalidRequest, groupMaxSizeReached, policyViolation:
	default:
		if !errors.Is(err, coordinator.ErrOtherKind) {
			return code
		}
	}
	s.complain("refusing a Kafka group's request", err)
	return code
}

// inGroup does something with a right on a group. The reply then waits until the outcome is durable.
func (s *session) inGroup(action auth.Action, group string, do func(*coordinator.Coordinator) (*broker.Commit, error)) error {
	if err := s.allow(auth.OnGroup(action, group)); err != nil {
		return err
	}
	commit, err := do(s.broker.Coordinator())
	s.await(commit)
	return err
}

func textOf(nullable *string) string {
	if nullable == nil {
		return ""
	}
	return *nullable
}

func nullIfEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
