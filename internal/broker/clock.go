package broker

import "time"

// clock returns the wall time in milliseconds. Holds follow it even backwards,
// unlike store times.
func (b *Broker) clock() int64 { return b.config.Clock().UnixMilli() }

// Now returns the broker's wall time in milliseconds.
func (b *Broker) Now() int64 { return b.clock() }

// after returns the first millisecond that is at least a delay away.
func (b *Broker) after(delay time.Duration) int64 {
	return b.config.Clock().Add(delay + time.Millisecond - 1).UnixMilli()
}
