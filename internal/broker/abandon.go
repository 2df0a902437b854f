package broker

import (
	"github.com/apogeemq/apogee/internal/recent"
	"github.com/apogeemq/apogee/internal/store"
)

// Abandon says that the client will not hear the answer to a Send, although its
// connection stays open. An equal send is then a retry.
func (b *Broker) Abandon(s *Send, receipt *Receipt) {
	fingerprint, hasID := recent.Fingerprint(s.Topic, s.Messages)
	if !hasID {
		return
	}
	// It fails only without the lead, and the next leader doubts all sends.
	_, _ = b.store.Change(func(d *store.Draft) error {
		r, err := b.recentSends(d)
		if err == nil {
			r.Doubt(fingerprint, receipt.Positions[0])
		}
		return err
	})
}
