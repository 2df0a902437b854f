package broker

import (
	"context"

	"github.com/apogeemq/apogee/internal/trace"
)

// history is what the broker keeps in memory on the way to the store's history.
type history struct{}

// Record notes, for messages' journeys, that an act covered the offsets from first
// up to end. It waits for nothing, and may be called inside a change.
func (b *Broker) Record(act *trace.Act, first, end int64) {}

func (b *Broker) keepHistory(ctx context.Context) {}

// SaveHistory logs the acts that are only in memory. It is for a leader that is about to stop.
func (b *Broker) SaveHistory() {}
