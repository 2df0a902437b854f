package broker

import "context"

// repeats remembers recent sends, so that a retry is stored once.
type repeats struct{}

func (b *Broker) forgetRepeats(context.Context) {}
