package client

import (
	"context"
	"errors"
	"io"
	"iter"
)

// readerGroup is named in a reader's pulls. RocketMQ has it built in, so it makes no new group.
const readerGroup = "TOOLS_CONSUMER"

// ReaderConfig describes a [Reader].
type ReaderConfig struct {
	Subscriptions []Subscription
	Start         Start
	// StopAtEnd ends the reading where the queues ended when the reader was made.
	StopAtEnd bool
}

// Reader reads topics without a group. It commits nothing and leaves nothing on
// the brokers. Each queue's messages come in order, and queues take turns.
type Reader struct{ feed *feed }

// NewReader starts to read every queue of the topics. ctx bounds only the start.
func (c *Client) NewReader(ctx context.Context, config ReaderConfig) (*Reader, error) {
	f, err := c.newFeed(ctx, feedConfig{
		group: readerGroup, role: reading, subscriptions: config.Subscriptions, start: config.Start,
		progress: newLocalProgress(), polled: true, stopAtEnd: config.StopAtEnd, autoCommit: true,
		bufferMessages: defaultBufferMessages, bufferBytes: defaultBufferBytes,
	})
	if err != nil {
		return nil, err
	}
	return &Reader{f}, nil
}

// Read waits for the next message, through restarts of a broker too. With
// StopAtEnd it returns [io.EOF] after the last. After [ErrUnreadable], the next
// call goes on with the following message.
func (r *Reader) Read(ctx context.Context) (*Delivery, error) {
	c, next, err := r.take(ctx)
	if err != nil {
		return nil, err
	}
	return r.feed.decode(c, next)
}

func (r *Reader) take(ctx context.Context) (c *cursor, next fetched, err error) {
	f := r.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	for !f.closing {
		if err := ctx.Err(); err != nil {
			return nil, next, err
		}
		if c = f.nextReady(); c != nil {
			next = c.waiting[0]
			c.pop()
			f.tookFrom(c)
			return c, next, nil
		}
		if err, f.refusal = f.refusal, nil; err != nil {
			return nil, next, err
		}
		if f.stopAtEnd && f.atEnd() {
			return nil, next, io.EOF
		}
		stop := context.AfterFunc(ctx, f.wakeTakers)
		f.offered.Wait()
		stop()
	}
	return nil, next, ErrClosed
}

// atEnd needs f.mu.
func (f *feed) atEnd() bool {
	for _, c := range f.cursors {
		if c.position() < c.end {
			return false
		}
	}
	return true
}

// All yields what [Reader.Read] returns. It ends quietly at [io.EOF], and after
// any error but [ErrUnreadable].
func (r *Reader) All(ctx context.Context) iter.Seq2[*Delivery, error] {
	return func(yield func(*Delivery, error) bool) {
		for {
			m, err := r.Read(ctx)
			if errors.Is(err, io.EOF) || !yield(m, err) || err != nil && !errors.Is(err, ErrUnreadable) {
				return
			}
		}
	}
}

// Close ends the reading.
func (r *Reader) Close() error { return r.feed.close(context.Background()) }
