package broker

import (
	"errors"
	"fmt"

	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

// storeByKey stores those of a producer's messages that their business keys do not
// show to be repeats. It reports whether that was the whole send.
func (b *Broker) storeByKey(d *store.Draft, p plan, messages []message.Message, receipt *Receipt) (whole bool, err error) {
	t := d.Topic(p.topic)
	if t == nil || t.Dedup.Property == "" || p.reason == store.HoldTransaction {
		err := b.storeFresh(d, p, messages, receipt)
		return err == nil, err
	}
	sorted, err := sortByKey(d, t, messages)
	if err != nil {
		return false, err
	}
	if len(sorted.fresh) > 0 {
		if err := b.storeFresh(d, p, sorted.fresh, receipt); err != nil {
			return false, err
		}
		sorted.claim(d, t, receipt)
	}
	repeats := len(messages) - len(sorted.fresh)
	if repeats == 0 {
		return true, nil
	}
	if first := sorted.uses[0]; len(sorted.fresh) == 0 {
		*receipt = Receipt{Queue: first.Queue, FirstOffset: first.Offset, Due: first.Due, UniqueID: first.UniqueID}
	}
	receipt.Positions = receipt.Positions[:0]
	for i, use := range sorted.uses {
		receipt.Positions = append(receipt.Positions, use.Position)
		if len(sorted.freshUses) > 0 && use == sorted.freshUses[0] {
			sorted.freshUses = sorted.freshUses[1:]
		} else {
			b.noteDuplicate(d, t, messages[i], use)
		}
	}
	b.config.Metrics.Duplicate(t.Name, repeats)
	return false, countKeptOut(d, t, repeats, 0)
}

// storeFresh stores and counts a producer's messages that repeat nothing.
func (b *Broker) storeFresh(d *store.Draft, p plan, messages []message.Message, receipt *Receipt) error {
	err := b.carryOut(d, p, messages, receipt)
	if err == nil {
		size := 0
		for i := range messages {
			size += len(messages[i].Body)
		}
		b.config.Metrics.Sent(p.topic, len(messages), size)
	}
	return err
}

// keyedSend is a send whose repeats have been told from the rest.
type keyedSend struct {
	uses      []*store.KeyUse // For each message, the one that is stored in its name.
	fresh     []message.Message
	freshUses []*store.KeyUse
	claims    map[store.Digest]*store.KeyUse
}

func sortByKey(d *store.Draft, t *store.DraftTopic, messages []message.Message) (s keyedSend, err error) {
	if !d.Leads() {
		return s, ErrUnavailable // Its keys may be out of date.
	}
	s.claims = map[store.Digest]*store.KeyUse{}
	for _, m := range messages {
		own := &store.KeyUse{Time: d.Now()}
		use := own
		if key := businessKey(t, m.Properties); key != nil {
			digest := store.DigestOf(key)
			if own.Body, use = store.DigestOf(m.Body), s.claims[digest]; use == nil {
				use, err = d.KeyUse(t, digest)
			}
			switch {
			case err != nil:
				return s, err
			case use == nil:
				use, s.claims[digest] = own, own
			case use.Body != own.Body:
				return s, refuseKey(d, t, key)
			}
		}
		if s.uses = append(s.uses, use); use == own {
			s.fresh, s.freshUses = append(s.fresh, m), append(s.freshUses, own)
		}
	}
	return s, nil
}

// claim takes the keys for the fresh messages, which have just been stored.
func (s *keyedSend) claim(d *store.Draft, t *store.DraftTopic, stored *Receipt) {
	for i, use := range s.freshUses {
		use.Queue, use.Offset, use.Position, use.Due = stored.Queue, stored.FirstOffset+int64(i), stored.Positions[i], stored.Due
		if use.Due != 0 {
			use.UniqueID = s.fresh[i].Properties.Get(message.PropertyUniqueID)
		}
	}
	for digest, use := range s.claims {
		d.PutKeyUse(t, digest, use)
	}
}

// claimAtCommit takes the key of a transaction, unless that is a repeat. One whose
// key has had another body is left to an operator, since its producer is not listening.
func (b *Broker) claimAtCommit(d *store.Draft, h store.Held, found store.Found) (isRepeat bool, err error) {
	t, half := d.TopicOf(found), found.Message
	if businessKey(t, half.Properties()) == nil {
		return false, nil
	}
	sorted, err := sortByKey(d, t, []message.Message{half.Message()})
	switch {
	case errors.Is(err, ErrIllegalMessage):
		b.warnings.Do(func() {
			b.config.Log.Warn("a committed transaction is refused and stays unresolved; settle it with apogee transaction commit or rollback", "position", h.Position, "error", err)
		})
		unresolved := h
		unresolved.Reason = store.HoldUnresolved
		d.Rehold(h, unresolved)
		b.history.Note(d, h.Position, trace.Step{Kind: trace.StepUnresolved, Detail: err.Error()})
		return false, err
	case err != nil:
		return false, err
	case len(sorted.fresh) == 0:
		b.history.Note(d, h.Position, duplicateStep(t, half.Properties(), sorted.uses[0].Position))
		b.config.Metrics.Duplicate(t.Name, 1)
		return true, countKeptOut(d, t, 1, 0)
	}
	sorted.claim(d, t, &Receipt{Queue: half.Queue(), Positions: []int64{h.Position}})
	return false, nil
}

// freeKey gives up a message's key, if it is the one that has it.
func freeKey(d *store.Draft, found store.Found) error {
	t := d.TopicOf(found)
	key := businessKey(t, found.Message.Properties())
	if key == nil {
		return nil
	}
	use, err := d.KeyUse(t, store.DigestOf(key))
	if use != nil && use.Position == found.Message.Position() {
		d.DeleteKeyUse(t, store.DigestOf(key))
	}
	return err
}

// businessKey returns nil for a message that is not subject to dedup.
func businessKey(t *store.DraftTopic, p message.Properties) []byte {
	// A retry or a dead letter that is sent to its first topic again is meant to repeat.
	if t == nil || t.Dedup.Property == "" || string(p.Get(group.PropertyRetryTopic)) == t.Name {
		return nil
	}
	return p.Get(t.Dedup.Property)
}

func refuseKey(d *store.Draft, t *store.DraftTopic, key []byte) error {
	return errors.Join(countKeptOut(d, t, 0, 1), fmt.Errorf(
		"%w: topic %s has had another body with %s=%.100q within %v; give each event a key of its own", ErrIllegalMessage, t.Name, t.Dedup.Property, key, t.Dedup.Window))
}

func countKeptOut(d *store.Draft, t *store.DraftTopic, repeats, refused int) error {
	ledger, _, err := store.KeyLedgers.Get(d, store.KeyLedgerKey(t.ID))
	if err != nil {
		return err
	}
	ledger.Repeats, ledger.Refused = ledger.Repeats+int64(repeats), ledger.Refused+int64(refused)
	return store.KeyLedgers.Put(d, store.KeyLedgerKey(t.ID), ledger)
}
