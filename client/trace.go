package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/message"
)

// DefaultTraceTopic is where RocketMQ's tools look for trace records.
const DefaultTraceTopic = "RMQ_SYS_TRACE_TOPIC"

const (
	defaultRegion = "DefaultRegion"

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

func (t *tracer) hooks() Hooks {
	return Hooks{AfterSend: t.sent, BeforeConsume: t.consuming, AfterConsume: t.consumed, AfterTransaction: t.settled}
}

// traceRegion returns "" if the broker has turned tracing off.
func traceRegion(region, traceOn []byte) string {
	if string(traceOn) == "false" {
		return ""
	}
	return cmp.Or(string(region), defaultRegion)
}

// The values of a record's msgType field. Java's producers write no other.
const (
	traceNormal  = "0"
	traceHalf    = "1"
	traceCommit  = "2"
	traceDelayed = "3"
)

func (t *tracer) sent(_ context.Context, e SendEvent) {
	m, kind := e.Message, traceNormal
	switch {
	case e.Err != nil && e.Address != "":
		e.region = defaultRegion
	case e.region == "":
		return
	}
	switch {
	case e.Half:
		kind = traceHalf
	case m.isTimed():
		kind = traceDelayed
	}
	if m.Topic != t.client.traceTopic {
		t.add(m.ID, m.Keys, "Pub", millis(e.Start), e.region, t.client.producerGroup, m.Topic, m.ID, m.Tag, strings.Join(m.Keys, " "), e.Address,
			strconv.Itoa(len(m.Body)), millisSince(e.Start), kind, e.Receipt.OffsetID, strconv.FormatBool(e.Err == nil))
	}
}

// traceRequestKey finds, in a context, the id that pairs a SubBefore with its SubAfter.
type traceRequestKey struct{}

func (t *tracer) consuming(ctx context.Context, group string, d *Delivery) context.Context {
	region := traceRegion(d.properties.Get(propertyRegion), d.properties.Get(propertyTraceOn))
	// Tracing the readers of traces would never end.
	if region == "" || d.Topic == t.client.traceTopic {
		return ctx
	}
	now := time.Now()
	request := t.client.ids.next(now)
	t.add(d.ID, d.Keys, "SubBefore", millis(now), region, group, request, d.ID, strconv.Itoa(d.Retries), strings.Join(d.Keys, " "))
	return context.WithValue(ctx, traceRequestKey{}, request)
}

func (t *tracer) consumed(ctx context.Context, e ConsumeEvent) {
	request, traced := ctx.Value(traceRequestKey{}).(string)
	if !traced {
		return
	}
	code := "0"
	switch {
	case e.Panicked:
		code = "2"
	case errors.Is(e.Err, context.DeadlineExceeded):
		code = "1"
	case e.Err != nil:
		code = "4"
	}
	d := e.Delivery
	t.add(d.ID, d.Keys, "SubAfter", request, d.ID, millisSince(e.Start), strconv.FormatBool(code == "0"), strings.Join(d.Keys, " "),
		code, millis(time.Now()), e.Group)
}

func (t *tracer) settled(_ context.Context, e TransactionEvent) {
	m := e.Message
	state := cmp.Or(map[Outcome]string{Commit: "COMMIT_MESSAGE", Rollback: "ROLLBACK_MESSAGE"}[e.Outcome], "UNKNOW")
	t.add(m.ID, m.Keys, "EndTransaction", millis(time.Now()), defaultRegion, t.client.producerGroup, m.Topic, m.ID, m.Tag, strings.Join(m.Keys, " "),
		e.Address, traceCommit, m.ID, state, strconv.FormatBool(e.Checked))
}

func millis(t time.Time) string { return strconv.FormatInt(t.UnixMilli(), 10) }

func millisSince(t time.Time) string { return strconv.FormatInt(time.Since(t).Milliseconds(), 10) }

func (t *tracer) add(id string, keys []string, fields ...string) {
	for i, field := range fields {
		// Java's decoder drops empty fields at the end, and nothing escapes a separator.
		fields[i] = cmp.Or(withoutSeparators(field), "null")
	}
	select {
	case t.records <- traceRecord{strings.Join(fields, "\x01") + "\x02", withoutSeparators(id + " " + strings.Join(keys, " "))}:
	default:
		t.dropped.Add(1)
	}
}

func withoutSeparators(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(s, "\x01", "?"), "\x02", "?")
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
