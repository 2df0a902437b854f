package client

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/wire"
)

// progress is where a feed keeps its offsets.
type progress interface {
	// load returns noOffset for a queue that has none.
	load(context.Context, Queue) (int64, error)
	// save returns the queues whose offsets it has stored.
	save(context.Context, map[Queue]int64) ([]Queue, error)
}

type brokerProgress struct{ *feed }

func (p brokerProgress) load(ctx context.Context, q Queue) (int64, error) {
	return p.committedOffset(ctx, q)
}

func (p brokerProgress) save(ctx context.Context, offsets map[Queue]int64) (saved []Queue, err error) {
	var mu sync.Mutex
	err = eachAtOnce(slices.Collect(maps.Keys(offsets)), func(q Queue) error {
		_, err := p.client.call(ctx, q.Broker, request{code: wire.UpdateConsumerOffset, slaveOK: true, fields: func(e *wire.Encoder) {
			p.nameQueue(e, q)
			e.Int("commitOffset", offsets[q])
		}})
		if err != nil {
			return fmt.Errorf("commit offset %d of %v: %w", offsets[q], q, err)
		}
		mu.Lock()
		defer mu.Unlock()
		saved = append(saved, q)
		return nil
	})
	return saved, err
}

func (f *feed) committedOffset(ctx context.Context, q Queue) (int64, error) {
	return f.askOffset(ctx, q, wire.QueryConsumerOffset, func(e *wire.Encoder) { e.Text("setZeroIfNotFound", "false") })
}

func (f *feed) askOffset(ctx context.Context, q Queue, code wire.Code, more func(*wire.Encoder)) (int64, error) {
	reply, err := f.client.call(ctx, q.Broker, request{code: code, slaveOK: true, fields: func(e *wire.Encoder) {
		if f.nameQueue(e, q); more != nil {
			more(e)
		}
	}})
	if code == wire.QueryConsumerOffset && hasCode(err, wire.QueryNotFound) {
		return noOffset, nil
	}
	if err != nil {
		return noOffset, err
	}
	args := reply.Args()
	offset := args.Int64("offset")
	return max(offset, 0), args.Err()
}

func (f *feed) offsetOf(ctx context.Context, q Queue, start Start) (int64, error) {
	switch start.kind {
	case fromStart:
		return f.askOffset(ctx, q, wire.GetMinOffset, nil)
	case fromTime:
		return f.askOffset(ctx, q, wire.SearchOffset, func(e *wire.Encoder) { e.Int("timestamp", start.unixMilli) })
	default:
		return f.askOffset(ctx, q, wire.GetMaxOffset, nil)
	}
}

// place sets the offsets of a new cursor. A new group's start
// is committed at once, or the next owner would choose a later end.
func (f *feed) place(ctx context.Context, c *cursor) (err error) {
	if f.stopAtEnd {
		if c.end, err = f.offsetOf(ctx, c.queue, FromEnd()); err != nil {
			return err
		}
	}
	if c.committed, err = f.progress.load(ctx, c.queue); err != nil {
		return err
	}
	if c.marked = c.committed; c.marked == noOffset {
		if c.marked, err = f.firstOffset(ctx, c); err != nil {
			return err
		}
	}
	c.next = c.marked
	return nil
}

func (f *feed) firstOffset(ctx context.Context, c *cursor) (int64, error) {
	if c.subscription.retries {
		return f.offsetOf(ctx, c.queue, FromStart())
	}
	if f.start.kind != fromEnd {
		return f.offsetOf(ctx, c.queue, f.start)
	}
	if f.role == sharing {
		// The broker may know better, such as where the end was when the group first subscribed.
		if offset, err := f.askOffset(ctx, c.queue, wire.QueryConsumerOffset, nil); offset != noOffset || err != nil {
			return offset, err
		}
	}
	if !f.division.original[c.queue] {
		return f.offsetOf(ctx, c.queue, FromStart())
	}
	return f.offsetOf(ctx, c.queue, FromEnd())
}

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
