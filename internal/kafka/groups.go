package kafka

import (
	"errors"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/coordinator"
	"github.com/apogeemq/apogee/internal/rebalance"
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
