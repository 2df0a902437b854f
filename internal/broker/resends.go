package broker

import (
	"cmp"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/recent"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

// suspect is an earlier attempt that is in doubt, and of which a send may be the retry.
type suspect struct {
	recent.Attempt
	// unanswered says that it cannot be read yet.
	unanswered bool
	// first is its first message, and positions are those of all. They are set once
	// the send has been found to be the same.
	first     store.Found
	positions []int64
}

// storeOnce stores a send, unless it is a retry. An equal message is a retry only
// while its first attempt is in doubt: applications also send one again on purpose.
func (b *Broker) storeOnce(s *Send, p plan, receipt *Receipt) (*Commit, error) {
	fingerprint, hasID := recent.Fingerprint(s.Topic, s.Messages)
	if !hasID || s.OneWay || s.From == nil {
		return b.changeMessages(func(d *store.Draft) error {
			_, err := b.storeSend(d, p, s.Messages, receipt)
			return err
		})
	}
	if s.numbered != s.From {
		s.numbered, s.sender = s.From, b.producers.Number(s.From)
	}
	// The messages are compared between two changes, so that the draft is not held while the disk is.
	var examined *suspect
	for {
		var next *suspect
		commit, err := b.changeMessages(func(d *store.Draft) (err error) {
			next, err = b.mergeOrStore(d, s, p, fingerprint, examined, receipt)
			return err
		})
		if next == nil || err != nil {
			return commit, err
		}
		if next.unanswered {
			if err := commit.Wait(); err != nil {
				return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
			}
		}
		if err := b.examine(next, s); err != nil {
			return nil, err
		}
		examined = next
	}
}

// mergeOrStore does neither if it returns a suspect, which must be examined first.
func (b *Broker) mergeOrStore(d *store.Draft, s *Send, p plan, fingerprint uint64, examined *suspect, receipt *Receipt) (*suspect, error) {
	r, err := b.recentSends(d)
	if err != nil {
		return nil, err
	}
	born := uint16(s.Messages[0].BornTime)
	switch earlier, found := r.Find(fingerprint); {
	case !found:
	case examined != nil && examined.Attempt == earlier:
		merged, err := r.mergeInto(d, examined, p, receipt)
		if merged {
			// This connection hears the answer, so what it sends next is meant.
			r.Adopt(fingerprint, s.sender, earlier, r.now())
			b.noteResent(d, s, receipt.Positions)
		}
		if merged || err != nil {
			return nil, err
		}
	default:
		w, later := r.waitOf(earlier.Position), time.Duration(int16(born-earlier.Born))*time.Millisecond
		if earlier.Orphaned || w.wasOverdue(later) {
			return &suspect{Attempt: earlier, unanswered: w != nil && w.took.Load() == unanswered}, nil
		}
	}
	whole, err := b.storeSend(d, p, s.Messages, receipt)
	if whole {
		r.note(d, fingerprint, s.sender, recent.Attempt{Position: receipt.Positions[0], Born: born})
	}
	return nil, err
}

// examine compares a send with the messages that the suspect stored.
func (b *Broker) examine(earlier *suspect, s *Send) error {
	var first store.Found
	positions, position := make([]int64, 0, len(s.Messages)), earlier.Position
	for i := range s.Messages {
		found, err := b.store.FindAt(position)
		if found.Message == nil || string(found.Message.Topic()) != s.Topic || !recent.Same(new(found.Message.Message()), &s.Messages[i]) {
			return err
		}
		if i == 0 {
			first = found
		}
		positions, position = append(positions, position), found.End()
	}
	earlier.first, earlier.positions = first, positions
	return nil
}

// mergeInto gives a send the receipt of its first attempt, if that still stands for it.
func (r *recentSends) mergeInto(d *store.Draft, earlier *suspect, p plan, receipt *Receipt) (merged bool, err error) {
	first := earlier.first.Message
	if first == nil || d.TopicOf(earlier.first) == nil {
		return false, nil
	}
	told := Receipt{Queue: first.Queue(), FirstOffset: first.QueueOffset(), Positions: earlier.positions}
	if told.FirstOffset == message.NotQueued {
		told.FirstOffset = 0
		if merged, told.Due, err = r.mergeIntoHeld(d, first, p); !merged {
			return false, err
		}
	}
	*receipt = told
	return true, nil
}

func (r *recentSends) mergeIntoHeld(d *store.Draft, first message.Stored, p plan) (merged bool, due int64, err error) {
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
	renewed.Due = p.due
	d.Rehold(h, renewed)
	return true, 0, nil
}

// withdraw sees to it that a held message which is about to be dropped keeps no
// later send out, neither as its retry nor by its business key.
func (b *Broker) withdraw(d *store.Draft, found store.Found) error {
	if found.Message == nil {
		return nil
	}
	r, err := b.recentSends(d)
	if err == nil {
		err = freeKey(d, found)
	}
	if err == nil && r.MayRemember(found.Message.Position()) {
		d.NoteWithdrawn(found.Message.Position(), r.now())
	}
	return err
}

// recallTimers withdraws those of the messages at the positions that are pending, and counts them.
func (b *Broker) recallTimers(d *store.Draft, positions []int64) (count int, err error) {
	var failed error
	count, err = release(d, positions, func(h store.Held) bool {
		if h.Reason != store.HoldTimer || failed != nil {
			return false
		}
		found, unreadable := b.store.FindAt(h.Position)
		if t := b.store.TopicByID(h.Topic); unreadable != nil && t != nil && t.Dedup.Property != "" {
			failed = unreadable // Its key would stay taken.
		} else {
			failed = b.withdraw(d, found)
		}
		if failed == nil {
			b.history.Note(d, h.Position, trace.Step{Kind: trace.StepRecalled, Due: trace.TimeOf(h.Due)})
		}
		return failed == nil
	})
	return count, cmp.Or(err, failed)
}
