package store

import (
	"context"
	"time"

	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/nap"
)

// The scrubber reads about 8 MB/s, and starts over once a day at most.
const (
	scrubStep  = 1 << 20
	scrubPause = 125 * time.Millisecond
	scrubEvery = 24 * time.Hour
	scrubDelay = 10 * time.Minute
)

// Scrub verifies closed segments slowly until ctx ends, and logs damage, so that
// it is known before a consumer needs those messages.
func (s *Store) Scrub(ctx context.Context) {
	for wait := scrubDelay; nap.For(ctx, wait) == nil; wait = scrubEvery {
		s.mu.RLock()
		segments := s.closed // Its elements never change.
		s.mu.RUnlock()
		unpaused := 0
		for _, segment := range segments {
			err := s.log.Scan(segment.Number, func(e log.Entry) error {
				if unpaused += len(e.Data); unpaused < scrubStep {
					return nil
				}
				steps := unpaused / scrubStep
				unpaused %= scrubStep
				return nap.For(ctx, time.Duration(steps)*scrubPause)
			})
			if ctx.Err() != nil {
				return
			}
			if _, kept := s.segment(segment.Number); kept && err != nil {
				s.log.Suspect(segment.Number)
				s.config.Log.Error("stored messages are damaged, and reads of them will fail; unless a peer can mend the file, restore it from a backup", "error", err)
			}
		}
	}
}
