package history

import (
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

// MaxFilter is the longest filter that the history keeps whole.
const MaxFilter = 256

// Record notes, for messages' journeys, that an act covered the offsets from first
// up to end. It waits for nothing, and may be called inside a change.
func (w *Writer) Record(act *trace.Act, first, end int64) { w.RecordAt(act, first, end, w.clock()) }

// RecordAt is Record for a caller that has many ranges and one time.
func (w *Writer) RecordAt(act *trace.Act, first, end, now int64) {
	if w.config.Off {
		return
	}
	short := *act
	short.Filter = act.Filter[:min(len(act.Filter), MaxFilter)]
	w.acts.Add(&short, first, end, now)
}

// RecordCommit records that a group's offset has moved, or is its first.
func (w *Writer) RecordCommit(act trace.Act, t *store.DraftTopic, former, offset int64, found bool) {
	// An offset past the end says nothing of the messages that are yet to come.
	former, offset = min(former, t.End(act.Queue)), min(offset, t.End(act.Queue))
	switch {
	case !found:
		act.Kind = trace.StepStarted
		w.acts.AddStart(&act, offset, w.clock())
	case offset < former:
		act.Kind = trace.StepRewound
		w.Record(&act, offset, former)
	default:
		act.Kind = trace.StepPassed
		w.Record(&act, former, offset)
	}
}

// RecordResets saves who has moved a group, in the same entry as the move, and after what led up to it.
// It does so on a full disk too, which is when groups are moved past their backlog.
func (w *Writer) RecordResets(d *store.Draft, group string, t *store.DraftTopic, resets []store.Reset, by string) {
	if !d.Leads() || w.config.Off {
		return
	}
	w.saveSpans(d, w.acts.TakeOf(func(act *trace.Act) bool { return act.Topic == t.ID && act.Group == group }))
	var spans []*trace.Span
	for _, r := range resets {
		act := trace.Act{Topic: t.ID, Queue: r.Queue, Group: group, Kind: trace.StepSkipped, Who: by}
		first, end := r.Before, r.Offset
		if end < first {
			act.Kind, first, end = trace.StepRewound, end, min(first, t.End(r.Queue))
		}
		if first < end {
			spans = append(spans, trace.NewSpan(act, first, end, w.clock(), w.clock()))
		}
	}
	w.putSpans(d, spans)
}
