package client

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
)

// isUntouched reports whether nobody else has committed in a queue whose lock may have lapsed.
func (f *feed) isUntouched(ctx context.Context, c *cursor) (untouched bool, err error) {
	err = f.withoutCommits(ctx, func() error {
		stored, err := f.committedOffset(ctx, c.queue)
		f.mu.Lock()
		defer f.mu.Unlock()
		// A commit whose reply was lost lies between the two.
		untouched = stored == noOffset || c.committed <= stored && stored <= c.marked
		return err
	})
	return untouched, err
}

func (f *feed) withoutCommits(ctx context.Context, do func() error) error {
	select {
	case f.committing <- struct{}{}:
		defer func() { <-f.committing }()
		return do()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *cursor) needsCommit() bool { return c.marked != c.committed && !c.lost }

func anyCursor(*cursor) bool { return true }

// errLapsed keeps a member that was cut off from undoing the commits of its successor.
var errLapsed = fmt.Errorf("the broker was %w for so long that the queue's lock must be renewed first", ErrUnavailable)

// dueOffsets returns the marked offsets that are not stored yet, and may be.
func (f *feed) dueOffsets(chosen func(*cursor) bool) (offsets map[Queue]int64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	offsets = map[Queue]int64{}
	for q, c := range f.cursors {
		switch {
		case !c.needsCommit() || !chosen(c):
		case c.hasLapsed():
			err = errLapsed
		default:
			offsets[q] = c.marked
		}
	}
	return offsets, err
}

// commit stores the marked offsets of the chosen cursors.
func (f *feed) commit(ctx context.Context, chosen func(*cursor) bool) error {
	return f.withoutCommits(ctx, func() error {
		offsets, lapsed := f.dueOffsets(chosen)
		if len(offsets) == 0 {
			return lapsed
		}
		saved, err := f.progress.save(ctx, offsets)
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, q := range saved {
			if c := f.cursors[q]; c != nil {
				c.committed = offsets[q]
			}
		}
		return cmp.Or(err, lapsed)
	})
}

// markDone has every queue committed as far as it is done. It needs f.mu.
func (f *feed) markDone() {
	for _, c := range f.cursors {
		if c.retiredAt.IsZero() {
			c.marked = c.done()
		}
	}
	nap.Wake(f.commitNow)
}

func (f *feed) keepCommitting() {
	for interval := time.Tick(f.commitInterval); ; {
		select {
		case <-interval:
			f.mu.Lock()
			f.markDone()
			f.mu.Unlock()
		case <-f.commitNow:
			if err := f.commit(f.ctx, anyCursor); err != nil {
				f.warn("cannot commit offsets, and will try again with the next commit", "error", err)
			}
		case <-f.ctx.Done():
			return
		}
	}
}
