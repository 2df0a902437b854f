package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/message"
)

// DefaultTraceTopic is where RocketMQ's tools look for trace records.
const DefaultTraceTopic = "RMQ_SYS_TRACE_TOPIC"

const (
	maxTraceBacklog = 8192
	traceEvery      = 500 * time.Millisecond
	// A trace message is sent once its body or its keys reach these sizes.
	maxTraceBody = 128_000
	maxTraceKeys = 16_000
	// traceFarewell is how long Close waits for the last records.
	traceFarewell = 3 * time.Second
)

// WithTrace writes RocketMQ's trace records of every send, delivery and transaction
// to a topic, usually [DefaultTraceTopic], which gets no namespace. They go in the
// background: records that cannot keep up are dropped, and their count is logged.
func WithTrace(topic string) Option {
	return func(c *config) { c.traceTopic = cmp.Or(topic, DefaultTraceTopic) }
}

type tracer struct {
	client  *Client
	records chan traceRecord
	dropped atomic.Int64
	closing chan struct{}
	done    chan struct{}
	ctx     context.Context
	cancel  context.CancelFunc
}

type traceRecord struct {
	text string
	keys string // The message's id and keys, which find the record.
}

func startTracer(c *Client) *tracer {
	t := &tracer{client: c, records: make(chan traceRecord, maxTraceBacklog), closing: make(chan struct{}), done: make(chan struct{})}
	t.ctx, t.cancel = context.WithCancel(c.ctx)
	c.spawn(t.run)
	return t
}

// traceBatch is the next trace message.
type traceBatch struct {
	body     []byte
	keys     map[string]struct{}
	keysSize int
	count    int64
}

func (t *tracer) run() {
	defer close(t.done)
	ticker := time.NewTicker(traceEvery)
	defer ticker.Stop()
	batch := traceBatch{keys: map[string]struct{}{}}
	for {
		select {
		case r := <-t.records:
			t.gather(&batch, r)
		case <-ticker.C:
			t.flush(&batch)
		case <-t.closing:
			for range len(t.records) {
				t.gather(&batch, <-t.records)
			}
			t.flush(&batch)
			return
		}
	}
}

func (t *tracer) gather(b *traceBatch, r traceRecord) {
	if len(b.body)+len(r.text) > maxTraceBody || b.keysSize+len(r.keys) > maxTraceKeys {
		t.flush(b)
	}
	b.body, b.count = append(b.body, r.text...), b.count+1
	for key := range strings.SplitSeq(r.keys, " ") {
		if _, has := b.keys[key]; !has && key != "" && b.keysSize+len(key) <= maxTraceKeys {
			b.keys[key], b.keysSize = struct{}{}, b.keysSize+len(key)+1
		}
	}
}

func (t *tracer) flush(b *traceBatch) {
	var err error
	if c := t.client; b.count > 0 {
		labels := Message{ID: c.ids.next(time.Now()), Keys: slices.Collect(maps.Keys(b.keys))}
		if err = c.sendRaw(t.ctx, c.traceTopic, &message.Message{Body: b.body, Properties: labels.appendProperties(nil)}, 0); err != nil {
			t.dropped.Add(b.count)
		}
		clear(b.keys)
		*b = traceBatch{body: b.body[:0], keys: b.keys}
	}
	if dropped := t.dropped.Swap(0); dropped > 0 {
		t.client.log.Warn("dropped trace records", "count", dropped, "error", cmp.Or(err, errTraceBacklog))
	}
}

var errTraceBacklog = errors.New("they were made faster than they could be sent")

func (t *tracer) close() {
	defer t.cancel()
	defer time.AfterFunc(traceFarewell, t.cancel).Stop()
	close(t.closing)
	<-t.done
}
