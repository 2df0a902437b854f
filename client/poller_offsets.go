package client

import (
	"cmp"
	"context"
	"fmt"
)

// member returns the feed, unless the poller is not in its group.
func (p *Poller) member() (*feed, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.expired:
		return nil, p.expiry()
	case p.closed:
		return nil, ErrClosed
	}
	return p.feed, nil
}

// Commit stores the offsets after all that has been polled, and waits until the
// brokers have them. If the poller has left the group, it fails with
// [ErrPollIntervalExceeded].
func (p *Poller) Commit(ctx context.Context) error {
	return p.commit(ctx, func(f *feed) (offsets map[*cursor]int64, err error) {
		offsets = map[*cursor]int64{}
		for _, c := range f.activeCursors() {
			offsets[c] = c.position()
		}
		for _, t := range f.batch {
			offsets[t.cursor] = t.cursor.position()
		}
		return offsets, nil
	})
}

// CommitMessages is like [Poller.Commit] for the offsets after the given
// messages. That also passes all before them in their queues.
func (p *Poller) CommitMessages(ctx context.Context, messages ...*Delivery) error {
	return p.commit(ctx, func(f *feed) (offsets map[*cursor]int64, err error) {
		offsets = map[*cursor]int64{}
		for _, m := range messages {
			c := f.cursors[m.Queue]
			if c == nil {
				return nil, notAssigned(m.Queue)
			}
			offsets[c] = max(offsets[c], m.Offset+1)
		}
		return offsets, nil
	})
}

func (p *Poller) commit(ctx context.Context, choose func(*feed) (map[*cursor]int64, error)) error {
	f, err := p.member()
	if err != nil {
		return err
	}
	f.mu.Lock()
	offsets, err := choose(f)
	for c, offset := range offsets {
		if c.lost || !c.retiredAt.IsZero() {
			err = notAssigned(c.queue)
		} else {
			c.marked = offset
		}
	}
	f.mu.Unlock()
	chosen := func(c *cursor) bool { _, found := offsets[c]; return found }
	err = cmp.Or(f.persist(ctx, func(ctx context.Context) error { return f.commit(ctx, chosen) }), err)

	// A queue that was lost meanwhile has been passed over without an error.
	_, left := p.member()
	f.mu.Lock()
	defer f.mu.Unlock()
	for c, offset := range offsets {
		if c.lost && c.committed != offset {
			return cmp.Or(left, notAssigned(c.queue))
		}
	}
	return err
}

func notAssigned(q Queue) error {
	return fmt.Errorf("%w: %v; see Assigned, and commit a batch before the next poll", ErrNotAssigned, q)
}

// Committed returns the offset that the group has committed in a queue, or -1 if there is none.
func (p *Poller) Committed(ctx context.Context, q Queue) (int64, error) {
	return p.lastFeed().committedOffset(ctx, q)
}

// Assigned returns the queues that the poller has now.
func (p *Poller) Assigned() []Queue { return p.lastFeed().assigned() }

func (p *Poller) lastFeed() *feed {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.feed
}

// Seek has the next polls read an assigned queue from offset on. An offset
// outside the queue goes to its nearer end. Seek itself commits nothing.
func (p *Poller) Seek(q Queue, offset int64) error {
	f, err := p.member()
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	c := f.cursors[q]
	if c == nil || c.stopped && len(c.running) == 0 {
		return notAssigned(q)
	}
	c.seek(max(offset, 0))
	return nil
}

// SeekTo is [Poller.Seek] for all assigned queues: to their start, their end or a time.
func (p *Poller) SeekTo(ctx context.Context, start Start) error {
	f, err := p.member()
	if err != nil {
		return err
	}
	return eachAtOnce(f.assigned(), func(q Queue) error {
		offset, err := f.offsetOf(ctx, q, start)
		if err != nil {
			return err
		}
		return p.Seek(q, offset)
	})
}
