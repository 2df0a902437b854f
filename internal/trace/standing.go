package trace

import "slices"

// Standing is what is known of one group and one queued copy of a message.
type Standing struct {
	Group string
	// Steps are those on record, in order.
	Steps []Step
	// Ahead is how many messages lie between the group's offset and this one. It is
	// negative if the group is past it.
	Ahead int64
	// Committed says that the offset is the group's own, and not just where it would start.
	Committed bool
	// BeforeStart says that the group began with later messages than this one.
	BeforeStart bool
	// Expired says that retention deleted the message while the group had not finished it.
	Expired bool
	// Broadcast groups keep their offsets to themselves.
	Broadcast, Paused, Offline bool
	// Untold says that its deliveries cannot be told from another reader's, and so are not recorded.
	Untold bool
}

// Judge says where the message stands with the group.
func (s *Standing) Judge() Group {
	g := Group{Name: s.Group, Steps: s.tidySteps()}
	// A rewind makes the message due again, whatever went before.
	current := g.Steps[lastOf(g.Steps, StepRewound)+1:]
	given, filtered, skipped := lastOf(current, StepDelivered, StepReceived), lastOf(current, StepFiltered), lastOf(current, StepSkipped)
	passed := s.Committed && s.Ahead < 0
	switch {
	case lastOf(current, StepAcknowledged) >= 0:
		g.Outcome = Acknowledged
	case filtered > given:
		g.Outcome, g.Filter = Filtered, current[filtered].Detail
	case skipped >= 0 && passed:
		g.Outcome, g.By = Skipped, current[skipped].Who
	case given >= 0 && passed:
		g.Outcome = CommittedPast
	case given >= 0:
		g.Outcome = Delivered
	case s.Expired:
		g.Outcome = ExpiredUnread
	case passed && lastOf(g.Steps, StepDelivered, StepReceived) >= 0:
		g.Outcome = CommittedPast // A member that was late with its commit has moved it back and forth.
	case s.BeforeStart && (passed || !s.Committed):
		g.Outcome = BeforeStart
	case passed || s.Broadcast || s.Untold:
		g.Outcome = Unrecorded
	default:
		g.Outcome, g.Backlog, g.Paused, g.Offline = Waiting, s.Ahead, s.Paused, s.Offline
	}
	return g
}

// tidySteps leaves out what the ranges claim too broadly.
func (s *Standing) tidySteps() []Step {
	steps := make([]Step, 0, len(s.Steps))
	wasGiven := lastOf(s.Steps, StepDelivered, StepReceived) >= 0
	wasRead := wasGiven || lastOf(s.Steps, StepFiltered) >= 0
	for _, step := range s.Steps {
		switch {
		case step.Kind == StepFiltered && wasGiven:
			continue // Another member wanted it.
		case step.Kind == StepStarted && (wasRead || !s.BeforeStart):
			step.Kind = StepPassed
		}
		steps = append(steps, step)
	}
	return steps
}

// lastOf returns the index of the last step of one of the kinds, or -1.
func lastOf(steps []Step, kinds ...Kind) int {
	for i, step := range slices.Backward(steps) {
		if slices.Contains(kinds, step.Kind) {
			return i
		}
	}
	return -1
}
