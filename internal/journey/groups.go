package journey

import (
	"cmp"
	"maps"
	"slices"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/history"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/trace"
)

// seesGroup asks for the right that shows its retries, without which an outcome could be wrong.
func (l *lookup) seesGroup(name string) bool {
	return l.Guard.Sees(l.caller, auth.OnGroup(auth.Subscribe, name))
}

func (l *lookup) readersOf(topic string) (readers []string, err error) {
	readers, known := l.readers[topic]
	if !known {
		readers, err = l.Groups.Readers(topic)
		readers = slices.DeleteFunc(readers, func(name string) bool { return !l.seesGroup(name) })
		l.readers[topic] = readers
	}
	return readers, err
}

// recorded is a step that a span has for one message.
type recorded struct {
	trace.Step
	order uint64
	// wholeSince is, for a group's start, the time from which all its deliveries are on record.
	wholeSince int64
}

// groupsOf says where a queued message stands with each group that reads its topic, or has read it.
func (l *lookup) groupsOf(s *history.Stub) (groups []trace.Group, err error) {
	steps, err := l.recordedSteps(s)
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(slices.Clone(s.Unread), func(name string) bool { return !l.seesGroup(name) })
	if s.Status != trace.Expired {
		if names, err = l.readersOf(string(s.Message.Topic())); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(names), maps.Keys(steps))))) {
		standing, err := l.standingOf(name, s, steps[name])
		if err != nil {
			return nil, err
		}
		groups = append(groups, standing.Judge())
	}
	return groups, nil
}

func (l *lookup) recordedSteps(s *history.Stub) (byGroup map[string][]recorded, err error) {
	byGroup = map[string][]recorded{}
	var bad error
	count, offset := 0, s.Message.QueueOffset()
	err = l.past.Spans(s.Topic, s.Message.Queue(), offset, func(order uint64, row []byte) bool {
		var span *trace.Span
		if span, bad = trace.DecodeSpan(row); bad != nil {
			return false
		}
		span.At(offset, func(from, until int64) {
			if l.seesGroup(span.Group) {
				byGroup[span.Group], count = append(byGroup[span.Group], stepOf(span, s.Message, order, from, until)), count+1
			}
		})
		return count < maxTracedSteps+stepsPerGroup*len(byGroup)
	})
	return byGroup, cmp.Or(err, bad)
}

func stepOf(span *trace.Span, m message.Stored, order uint64, from, until int64) recorded {
	r := recorded{Step: trace.Step{Kind: span.Kind, Who: span.Who}, order: order}
	if span.Kind == trace.StepStarted {
		r.wholeSince, from = from, until
	}
	if r.Time = trace.TimeOf(max(from, m.StoreTime())); until > max(from, m.StoreTime()) {
		r.Until = trace.TimeOf(until)
	}
	if span.Language != "" {
		f, _ := filter.Compile(filter.Expression{Language: filter.Language(span.Language), Text: span.Filter}) // It has compiled before.
		if f != nil && !f.Match(m.Properties()) {
			r.Kind = trace.StepFiltered
		}
	}
	if r.Kind == trace.StepFiltered {
		r.Detail = span.Filter
	}
	return r
}

func (l *lookup) standingOf(name string, s *history.Stub, steps []recorded) (trace.Standing, error) {
	standing, m := l.presenceOf(name), s.Message
	mark, err := l.Groups.Bookmark(name, string(m.Topic()), s.Topic, m.Queue())
	if err != nil {
		return standing, err
	}
	at := mark.Offset
	if standing.Expired = slices.Contains(s.Unread, name); standing.Expired {
		at = m.QueueOffset() // It may have been moved on since.
	} else if at < mark.First && mark.First <= m.QueueOffset() {
		at = mark.First
	}
	standing.Untold = mark.Untold
	standing.Ahead, standing.Committed = m.QueueOffset()-at, mark.Committed
	standing.BeforeStart = mark.SkipsOlder && m.StoreTime() < mark.Since && (!mark.Committed || l.pastSince <= mark.Since)

	slices.SortStableFunc(steps, func(a, b recorded) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.order, b.order)) })
	for _, step := range steps {
		standing.Steps = append(standing.Steps, step.Step)
		if step.Kind == trace.StepStarted && max(step.wholeSince, l.pastSince) <= max(m.StoreTime(), mark.Since) {
			standing.BeforeStart = true
		}
	}
	return standing, nil
}

func (l *lookup) presenceOf(name string) trace.Standing {
	standing, known := l.groups[name]
	if !known {
		standing = l.Groups.Presence(name)
		l.groups[name] = standing
	}
	return standing
}
