package recent

import (
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/store"
)

// Suspect is an earlier attempt that is in doubt, and of which a send may be the retry.
type Suspect struct {
	// Unanswered says that it cannot be read yet.
	Unanswered bool

	attempt Attempt
	// first is its first message, and positions are those of all. They are set once
	// the send has been found to be the same.
	first     store.Found
	positions []int64
}

// Examine compares a send with the messages that the suspect stored. It waits for the disk.
func (s *Suspect) Examine(in *store.Store, topic string, messages []message.Message) error {
	var first store.Found
	positions, position := make([]int64, 0, len(messages)), s.attempt.Position
	for i := range messages {
		found, err := in.FindAt(position)
		if found.Message == nil || string(found.Message.Topic()) != topic || !Same(new(found.Message.Message()), &messages[i]) {
			return err
		}
		if i == 0 {
			first = found
		}
		positions, position = append(positions, position), found.End()
	}
	s.first, s.positions = first, positions
	return nil
}

// Original is what the producer of a first attempt was told.
type Original struct {
	Queue            int32
	FirstOffset, Due int64
	Positions        []int64
}

// Merge returns the examined attempt, if it is the same and still stands for the send, and
// otherwise nil. firstCheck is when the send would be asked about, if it begins a transaction.
func (r *Sends) Merge(d *store.Draft, try Try, examined *Suspect, firstCheck int64) (*Original, error) {
	first := examined.first.Message
	if first == nil || d.TopicOf(examined.first) == nil {
		return nil, nil
	}
	original := &Original{Queue: first.Queue(), FirstOffset: first.QueueOffset(), Positions: examined.positions}
	if original.FirstOffset == message.NotQueued {
		merged, due, err := r.mergeIntoHeld(d, first, firstCheck)
		if !merged {
			return nil, err
		}
		original.FirstOffset, original.Due = 0, due
	}
	// This connection hears the answer, so what it sends next is meant.
	r.table.Adopt(try.Fingerprint, try.From, examined.attempt, r.now())
	return original, nil
}

func (r *Sends) mergeIntoHeld(d *store.Draft, first message.Stored, firstCheck int64) (merged bool, due int64, err error) {
	h, held, err := store.HeldAt(d, first.Position())
	isHalf := first.SysFlag()&message.FlagHalf != 0
	switch {
	case err != nil:
		return false, 0, err
	case !held:
		from, to := r.span()
		withdrawn, err := d.IsWithdrawn(first.Position(), from, to)
		if !isHalf {
			due = first.StoreTime() // It has been delivered, and any recall is too late.
		}
		return !withdrawn && err == nil, due, err
	case !isHalf:
		return true, h.Due, nil
	case h.Reason == store.HoldTimer:
		return true, 0, nil
	case h.Checks > 0 || h.Reason == store.HoldUnresolved:
		// The producer was asked before it had begun its transaction, so a rollback may be on its way.
		return false, 0, nil
	}
	// The producer begins its transaction only now, and gets the full time for it.
	renewed := h
	renewed.Due = firstCheck
	d.Rehold(h, renewed)
	return true, 0, nil
}
