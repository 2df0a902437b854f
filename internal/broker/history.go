package broker

import "github.com/apogeemq/apogee/internal/trace"

// history is what the broker keeps in memory on the way to the store's history.
type history struct {
	acts trace.Recorder
}

// Record notes, for messages' journeys, that an act covered the offsets from first
// up to end. It waits for nothing, and may be called inside a change.
func (b *Broker) Record(act *trace.Act, first, end int64) {
	b.history.acts.Add(act, first, end, b.clock())
}
