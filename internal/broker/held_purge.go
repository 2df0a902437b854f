package broker

import (
	"context"
	"math"
	"slices"

	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

// purgeScan is how many holds one step looks at.
const purgeScan = 16 << 10

func purgeKey(topic uint32) state.Key { return store.Purges.Key().Number(uint64(topic)) }

// purge ends the holds of deleted topics, which would take up the quota unseen.
func (b *Broker) purge(ctx context.Context) error {
	topics, err := store.Purges.All(b.store)
	if len(topics) == 0 {
		return err
	}
	err = b.dispatcher.Purge(topics)
	for from, done := int64(0), false; !done && err == nil && ctx.Err() == nil; {
		var orphans []int64
		scanned := 0
		done = true
		err = b.store.ScanHeld(from, math.MaxInt64, func(h store.Held) bool {
			if _, deleted := slices.BinarySearch(topics, h.Topic); deleted {
				orphans = append(orphans, h.Position)
			}
			from, scanned = h.Position+1, scanned+1
			done = scanned < purgeScan && len(orphans) < roundCount
			return done
		})
		if err != nil {
			break
		}
		err = b.store.ChangeAndWait(func(d *store.Draft) error {
			if _, err := release(d, orphans, func(store.Held) bool { return true }); err != nil || !done {
				return err
			}
			for _, topic := range topics {
				d.Delete(purgeKey(topic))
			}
			return nil
		})
	}
	return err
}
