package broker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

// Dedup has a topic store one message for each business key. Its zero value is off.
type Dedup = store.Dedup

// KeyLedger counts the messages that a topic's Dedup has kept out.
type KeyLedger = store.KeyLedger

const (
	maxKeyWindow       = 366 * 24 * time.Hour
	maxKeyPropertySize = 255
)

func checkDedup(topic string, dedup Dedup) error {
	switch {
	case dedup == Dedup{}:
		return nil
	case naming.IsGroupTopic(topic):
		return fmt.Errorf("%w: retries and dead letters repeat their message's key, so their topics take no dedup", ErrInvalid)
	case dedup.Property == "" || len(dedup.Property) > maxKeyPropertySize || strings.ContainsFunc(dedup.Property, unicode.IsControl):
		return fmt.Errorf("%w: dedup needs the name of the property that holds the key, in 1 to %d bytes without control characters", ErrInvalid, maxKeyPropertySize)
	case dedup.Window < time.Second || dedup.Window > maxKeyWindow:
		return fmt.Errorf("%w: dedup needs a window from 1 second to 366 days, not %v", ErrInvalid, dedup.Window)
	}
	return nil
}

// KeyLedger returns a topic's counts since its dedup was given its property.
func (b *Broker) KeyLedger(topic *Topic) (KeyLedger, error) {
	ledger, _, err := store.KeyLedgers.Get(b.store, store.KeyLedgerKey(topic.ID))
	return ledger, err
}

// Keys are swept four times in a window, but at least this often.
const slowestKeySweep = 6 * time.Hour

// sweepKeys takes and returns the time of each topic's last sweep.
func (b *Broker) sweepKeys(ctx context.Context, before map[uint32]time.Time) (map[uint32]time.Time, error) {
	ledgers, err := store.KeyLedgers.All(b.store)
	swept := make(map[uint32]time.Time, len(ledgers))
	for _, ledger := range ledgers {
		id, now := ledger.Topic, b.store.Trusted()
		switch t := b.store.TopicByID(id); {
		case t == nil:
			err = errors.Join(err, b.store.ChangeAndWait(func(d *store.Draft) error { return d.DropKeys(id) }))
		case now.Sub(before[id]) < min(t.Dedup.Window/4, slowestKeySweep):
			swept[id] = before[id]
		case t.Dedup.Property != "":
			swept[id], err = now, errors.Join(err, b.store.SweepKeys(ctx, id, now.Add(-t.Dedup.Window).UnixMilli()))
		}
	}
	return swept, err
}
