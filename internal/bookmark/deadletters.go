package bookmark

import (
	"time"

	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	// DeadLetterLife is how long one that no group has read outlasts retention.
	DeadLetterLife = 30 * 24 * time.Hour
	// releaseAtOnce bounds the work that one request does in the draft.
	releaseAtOnce = 4096
)

// ReleaseRead follows a commit. It returns to ordinary retention the dead letters that a group has read.
// One that began after them has only skipped them.
func ReleaseRead(d *store.Draft, group string, t *store.DraftTopic, queue int32, committed int64) error {
	if !naming.IsDeadLetterTopic(t.Name) {
		return nil
	}
	s, _, err := SubscriptionOf(d, group, t.Name)
	if err != nil {
		return err
	}
	released := 0
	return d.Unread(t, queue, committed, func(h store.Held) bool {
		if stored := h.Due - DeadLetterLife.Milliseconds(); Start(s.Start) != StartFirst && stored < s.Since {
			return false
		}
		d.Release(h)
		released++
		return released < releaseAtOnce
	})
}
