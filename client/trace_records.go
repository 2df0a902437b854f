package client

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"
)

const defaultRegion = "DefaultRegion"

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
