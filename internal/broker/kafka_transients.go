package broker

import (
	"context"
	"time"

	"github.com/apogeemq/apogee/internal/store"
)

// transientPace also gives the members that a new leader has not heard from time to come back.
const transientPace = time.Hour

// sweepTransients deletes the groups that Kafka's clients have left without a commit. Tools such as
// kafka-console-consumer make one at each run, which would wait in every journey for ever.
func (b *Broker) sweepTransients(ctx context.Context) {
	ticker := time.NewTicker(transientPace)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for _, g := range b.store.Groups() {
			if g.Transient && ctx.Err() == nil {
				if _, err := b.store.Change(func(d *store.Draft) error { return b.deleteIfAbandoned(d, g.Name) }); err != nil {
					b.complain(ctx, err)
				}
			}
		}
	}
}

func (b *Broker) deleteIfAbandoned(d *store.Draft, name string) error {
	config, _, err := store.Groups.Get(d, store.Groups.Key().Text(name))
	if err != nil || !config.Transient || b.kafka.IsActive(name) {
		return err
	}
	return b.deleteGroup(d, name, true)
}
