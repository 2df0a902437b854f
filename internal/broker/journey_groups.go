package broker

import (
	"cmp"
	"maps"
	"slices"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

// seesGroup asks for the right that shows its retries, without which an outcome could be wrong.
func (l *lookup) seesGroup(name string) bool {
	return l.Sees(l.caller, auth.OnGroup(auth.Subscribe, name))
}

func (l *lookup) readersOf(topic string) (readers []string, err error) {
	readers, known := l.readers[topic]
	if !known {
		readers, err = l.Readers(topic)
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
func (l *lookup) groupsOf(s *stub) (groups []trace.Group, err error) {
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

func (l *lookup) recordedSteps(s *stub) (byGroup map[string][]recorded, err error) {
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

func (l *lookup) standingOf(name string, s *stub, steps []recorded) (trace.Standing, error) {
	standing, m := l.membersOf(name), s.Message
	topic := string(m.Topic())
	subscription, _, err := store.Subscriptions.Get(l.store, subscriptionKey(name, topic))
	if err != nil {
		return standing, err
	}
	at, committed, err := store.Offsets.Get(l.store, store.OffsetsOf(name, s.Topic).Number(uint64(m.Queue())))
	if err != nil {
		return standing, err
	}
	if !committed && Start(subscription.Start) == StartLast {
		at, err = l.OffsetAt(topic, m.Queue(), subscription.Since)
	}
	if standing.Expired = slices.Contains(s.Unread, name); standing.Expired {
		at = m.QueueOffset() // It may have been moved on since.
	} else if first, _ := l.MinOffset(topic, m.Queue()); at < first && first <= m.QueueOffset() {
		at = first
	}
	standing.Untold = l.kafka.IsUntold(name, topic, m.Queue())
	standing.Ahead, standing.Committed = m.QueueOffset()-at, committed
	standing.BeforeStart = Start(subscription.Start) == StartLast && m.StoreTime() < subscription.Since && (!committed || l.pastSince <= subscription.Since)

	slices.SortStableFunc(steps, func(a, b recorded) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.order, b.order)) })
	for _, step := range steps {
		standing.Steps = append(standing.Steps, step.Step)
		if step.Kind == trace.StepStarted && max(step.wholeSince, l.pastSince) <= max(m.StoreTime(), subscription.Since) {
			standing.BeforeStart = true
		}
	}
	return standing, err
}

// membersOf returns the part of a group's standing that is the same for all messages.
func (l *lookup) membersOf(name string) trace.Standing {
	standing, known := l.groups[name]
	if !known {
		members := l.members.Report(name).Members
		standing = trace.Standing{
			Group: name, Paused: l.groupConfig(name).Paused, Offline: l.MemberCount(name) == 0,
			Broadcast: slices.ContainsFunc(members, func(m group.MemberReport) bool { return m.Broadcast }),
		}
		l.groups[name] = standing
	}
	return standing
}
