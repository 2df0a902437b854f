package broker

import (
	"fmt"

	"github.com/apogeemq/apogee/internal/recent"
	"github.com/apogeemq/apogee/internal/store"
)

// storeOnce stores a send, unless it is a retry.
func (b *Broker) storeOnce(s *Send, p plan, receipt *Receipt) (*Commit, error) {
	fingerprint, hasID := recent.Fingerprint(s.Topic, s.Messages)
	if !hasID || s.OneWay || s.From == nil {
		return b.changeMessages(func(d *store.Draft) error {
			_, err := b.storeByKey(d, p, s.Messages, receipt)
			return err
		})
	}
	if s.numbered != s.From {
		s.numbered, s.sender = s.From, b.producers.Number(s.From)
	}
	try := recent.Try{Fingerprint: fingerprint, From: s.sender, Born: uint16(s.Messages[0].BornTime)}
	// The messages are compared between two changes, so that the draft is not held while the disk is.
	var examined *recent.Suspect
	for {
		var next *recent.Suspect
		commit, err := b.changeMessages(func(d *store.Draft) (err error) {
			next, err = b.mergeOrStore(d, s, p, try, examined, receipt)
			return err
		})
		if next == nil || err != nil {
			return commit, err
		}
		if next.Unanswered {
			if err := commit.Wait(); err != nil {
				return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
			}
		}
		if err := next.Examine(b.store, s.Topic, s.Messages); err != nil {
			return nil, err
		}
		examined = next
	}
}

// mergeOrStore does neither if it returns a suspect, which must be examined first.
func (b *Broker) mergeOrStore(d *store.Draft, s *Send, p plan, try recent.Try, examined *recent.Suspect, receipt *Receipt) (*recent.Suspect, error) {
	sends, err := b.recent.Of(d)
	if err != nil {
		return nil, err
	}
	if suspect := sends.Suspect(try, examined); suspect != nil {
		if suspect != examined {
			return suspect, nil
		}
		first, err := sends.Merge(d, try, examined, p.due)
		if err != nil {
			return nil, err
		}
		if first != nil {
			*receipt = Receipt{Queue: first.Queue, FirstOffset: first.FirstOffset, Positions: first.Positions, Due: first.Due}
			b.noteResent(d, s.Topic, s.Messages[0].BornHost, len(first.Positions), first.Positions)
			return nil, nil
		}
	}
	whole, err := b.storeByKey(d, p, s.Messages, receipt)
	if whole {
		sends.Note(d, try, receipt.Positions[0])
	}
	return nil, err
}

// Abandon says that the client will not hear the answer to a Send, although its
// connection stays open. An equal send is then a retry.
func (b *Broker) Abandon(s *Send, receipt *Receipt) {
	b.recent.Abandon(s.Topic, s.Messages, receipt.Positions[0])
}
