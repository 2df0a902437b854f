package broker

import (
	"errors"
	"fmt"
	"math"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/store"
)

// Conclude is Settle for a producer that waits for the answer, and knows the message
// by its topic and id. Repeating the outcome that has won succeeds.
func (b *Broker) Conclude(topic, uniqueID string, position int64, outcome Outcome) error {
	half, err := b.existingAt(position)
	if err != nil {
		return err
	}
	if half == nil || string(half.Topic()) != topic || string(half.Properties().Get(message.PropertyUniqueID)) != uniqueID {
		return fmt.Errorf("%w: topic %.127q has no transaction with this id and message id", ErrNoMessage, topic)
	}
	commit, err := b.Settle(position, AnyGroup, outcome)
	if !errors.Is(err, ErrTooLate) {
		return errors.Join(err, commit.Wait())
	}
	// The outcome that has won may not be applied yet.
	if err := b.store.ChangeAndWait(func(*store.Draft) error { return nil }); err != nil {
		return err
	}
	copies := Messages{MaxCount: 1, MaxBytes: math.MaxInt}
	err = b.FindByKey(&copies, topic, KeySearch{
		Key: []byte(uniqueID), UniqueID: true, From: half.StoreTime(), To: math.MaxInt64,
		// A commit leaves a copy in the queue, or the message itself on a timer.
		Accept: func(m message.Stored) bool { return m.Message().Parent == position || m.Position() == position },
	})
	switch committed := copies.Count > 0; {
	case err != nil:
		return err
	case committed && outcome == RolledBack:
		return fmt.Errorf("%w: the transaction has been committed", ErrTooLate)
	case !committed && outcome == Committed:
		return fmt.Errorf("%w: the transaction has been rolled back, or dropped as a repeat of its business key", ErrTooLate)
	}
	return nil
}
