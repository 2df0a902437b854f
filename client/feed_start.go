package client

import (
	"context"

	"github.com/apogeemq/apogee/internal/wire"
)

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
