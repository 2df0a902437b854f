package broker

import (
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

// maxRecordedFilter is the longest filter that the history keeps whole.
const maxRecordedFilter = 256

func shortFilter(text string) string { return text[:min(len(text), maxRecordedFilter)] }

// served says how a pull's messages were chosen.
type served int

const (
	_ served = iota // Nothing was read.
	// servedByFilter is recorded as one range with its filter, whatever that selects.
	servedByFilter
	// servedOneByOne is recorded as the very offsets, since more than a filter had a say.
	servedOneByOne
)

func (b *Broker) actOf(p *Pull, kind trace.Kind) trace.Act {
	return trace.Act{Topic: p.TopicID, Queue: p.Queue.Queue, Group: p.Group, Kind: kind, Who: b.nameOf(p.Client, p.Group)}
}

// Answered takes note that the outcome of a pull is on its way to the client.
func (b *Broker) Answered(p *Pull, result *Pulled, out *Messages) {
	if out.Count > 0 {
		b.config.Metrics.Delivered(p.Group, p.Topic, out.Count, len(out.Data))
	}
	switch {
	case b.config.Trace.NoHistory:
	case result.served == servedByFilter && result.Next > p.Offset:
		act := b.actOf(p, trace.StepDelivered)
		if p.Filter != nil {
			act.Language, act.Filter = string(p.Expression.Language), p.Expression.Text
		}
		b.Record(&act, p.Offset, result.Next)
	case result.served == servedOneByOne && out.Count > 0:
		act, now := b.actOf(p, trace.StepDelivered), b.clock()
		for m := range out.All {
			b.history.acts.Add(&act, m.QueueOffset(), m.QueueOffset()+1, now)
		}
	}
}

// readSelected is Store.Read for a pull that is served one by one. It records what f leaves out.
func (b *Broker) readSelected(p *Pull, out *Messages, result *Pulled, from int64, f filter.Filter) (next int64, err error) {
	result.served = servedOneByOne
	if next, err = b.store.Read(out, result.seen, from, f); f == nil || next-from == int64(out.Count) {
		return next, err
	}
	act, now := b.actOf(p, trace.StepFiltered), b.clock()
	act.Filter = shortFilter(p.Expression.Text)
	for m := range out.All {
		b.history.acts.Add(&act, from, m.QueueOffset(), now)
		from = m.QueueOffset() + 1
	}
	b.history.acts.Add(&act, from, next, now)
	return next, err
}

// storeCommit stores the offset that a client has committed, and records the move.
func (b *Broker) storeCommit(d *store.Draft, group string, t *store.DraftTopic, queue int32, offset int64, who func() string) error {
	former, found, err := d.SwapOffset(offsetKey(group, t, queue), offset)
	if err != nil || found && former == offset || b.config.Trace.NoHistory {
		return err
	}
	act := trace.Act{Topic: t.ID, Queue: queue, Group: group, Kind: trace.StepPassed, Who: who()}
	// An offset past the end says nothing of the messages that are yet to come.
	former, offset = min(former, t.End(act.Queue)), min(offset, t.End(act.Queue))
	switch {
	case !found:
		act.Kind = trace.StepStarted
		b.history.acts.AddStart(&act, offset, b.clock())
	case offset < former:
		act.Kind = trace.StepRewound
		b.Record(&act, offset, former)
	default:
		b.Record(&act, former, offset)
	}
	return nil
}

// recordResets saves who has moved a group, in the same entry as the move, and after what led up to it.
// It does so on a full disk too, which is when groups are moved past their backlog.
func (b *Broker) recordResets(d *store.Draft, group string, t *store.DraftTopic, resets []store.Reset, by string) {
	if !d.Leads() || b.config.Trace.NoHistory {
		return
	}
	b.saveSpans(d, b.history.acts.TakeOf(func(act *trace.Act) bool { return act.Topic == t.ID && act.Group == group }))
	var spans []*trace.Span
	for _, r := range resets {
		act := trace.Act{Topic: t.ID, Queue: r.Queue, Group: group, Kind: trace.StepSkipped, Who: by}
		first, end := r.Before, r.Offset
		if end < first {
			act.Kind, first, end = trace.StepRewound, end, min(first, t.End(r.Queue))
		}
		if first < end {
			spans = append(spans, trace.NewSpan(act, first, end, b.clock(), b.clock()))
		}
	}
	b.putSpans(d, spans)
}
