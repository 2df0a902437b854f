package dispatch

import (
	"time"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

// obstacleRetry is how long a message waits that can be neither delivered nor given up.
const obstacleRetry = time.Minute

// take gives out what has been read, as far as nothing has overtaken the plan.
func (r *round) take(d *store.Draft) (err error) {
	f := r.feed
	if r.dispatcher.loaded(d, r.Group, d.Topic(r.topic)) != f || !r.isMember() {
		r.progressed = true
		return nil
	}
	// Other receives may have changed them in place.
	r.wants = f.group.wants[r.Topic]
	for i := 0; i < len(r.due) && err == nil; i++ {
		if r.progressed = true; f.Has(r.due[i].Receipt) {
			err = r.takeAgain(d, &r.due[i])
		}
	}
	for i := 0; i < len(r.fresh) && err == nil; i++ {
		if s := &r.fresh[i]; f.Next(s.queue) != s.cursor {
			r.progressed = true
		} else if s.next != s.cursor {
			r.progressed = true
			r.takeStretch(d, s)
		}
	}
	return f.save(d, err)
}

func (r *round) takeAgain(d *store.Draft, v *revisit) error {
	f, later := r.feed, pop.Terms{Until: d.Now() + obstacleRetry.Milliseconds(), Attempts: v.Attempts}
	switch {
	case v.err != nil:
		r.dispatcher.warnings.Do(func() {
			r.dispatcher.config.Log.Error("an unacknowledged message cannot be read, and waits", "group", r.Group, "topic", r.topic, "error", v.err)
		})
		f.Move(v.Receipt, later)
		return nil //nolint:nilerr // The other messages go on, and this one is tried again.
	case v.message == nil || f.IsGone(v.Receipt):
		return f.drop(d, v)
	case v.Attempts > retryLimit(r.config, r.Classic):
		if err := r.dispatcher.giveUp(d, f, v); err != nil && f.Has(v.Receipt) {
			r.dispatcher.warnings.Do(func() {
				r.dispatcher.config.Log.Warn("a message cannot become a dead letter, and waits", "group", r.Group, "topic", r.topic, "error", err)
			})
			f.Move(v.Receipt, later)
		}
		return nil
	}
	audience, wanted := r.audienceOf(d, v.message)
	switch {
	case wanted && audience == pop.Anyone:
		r.deliver(v.message, f.Move(v.Receipt, r.terms(d, v.Attempts)), v.Attempts)
	case wanted && !r.accepts(audience):
		f.Move(v.Receipt, pop.Terms{Until: d.Now(), Attempts: v.Attempts, Audience: audience})
	case wanted || v.Attempts > 0:
		// Its consumer has gone with its filter. It ends as a dead letter, unless one returns.
		later.Attempts++
		f.Move(v.Receipt, later)
	default:
		r.recordFiltered(v.Queue, v.Offset, v.Offset+1)
		return f.Finish(d, v.Receipt)
	}
	return nil
}

func (r *round) takeStretch(d *store.Draft, s *stretch) {
	if s.messages.Count > 0 {
		r.feed.messageSize = len(s.messages.Data)/s.messages.Count + 1
	}
	next := s.from
	for m := range s.messages.All {
		if r.room() == 0 {
			s.next = m.QueueOffset()
			break
		}
		r.recordFiltered(s.queue, next, m.QueueOffset())
		r.takeFresh(d, m)
		next = m.QueueOffset() + 1
	}
	r.recordFiltered(s.queue, next, s.next)
	r.feed.Advance(s.queue, s.next)
}

func (r *round) takeFresh(d *store.Draft, m message.Stored) {
	f, queue, offset := r.feed, m.Queue(), m.QueueOffset()
	audience, wanted := r.audienceOf(d, m)
	if !wanted {
		r.recordFiltered(queue, offset, offset+1)
		return
	}
	var attempts int32
	if r.readsRetries() {
		attempts = min(max(m.Message().Reconsumes, 0), r.config.MaxRetries, 1<<30)
	}
	terms := r.terms(d, attempts)
	if audience != pop.Anyone {
		terms = pop.Terms{Until: d.Now(), Attempts: attempts, Audience: audience}
	}
	var receipt pop.Receipt
	first := true
	if r.isOrdered() {
		receipt, first = f.LineUp(d, queue, offset, r.messageGroup(m), terms)
	} else {
		receipt = f.Take(queue, offset, terms)
	}
	if first && audience == pop.Anyone {
		r.deliver(m, receipt, attempts)
	}
}

// messageGroup is empty for all of a queue's messages that name none, which so keep the queue's order.
func (r *round) messageGroup(m message.Stored) []byte {
	key := m.Properties().Get(message.PropertyOrderingKey)
	if r.readsRetries() {
		return []byte(string(m.Properties().Get(group.PropertyRetryTopic)) + "\x00" + string(key))
	}
	return key
}

// audienceOf returns Anyone for a message that this consumer wants, and otherwise who does.
func (r *round) audienceOf(d *store.Draft, m message.Stored) (audience pop.Audience, wanted bool) {
	if !r.readsRetries() {
		if r.want.Selects(m.Properties()) {
			return pop.Anyone, true
		}
		return r.wants.For(m.Properties())
	}
	// As for classic consumers, a retry is withheld only for a topic that the group is known to read.
	if origin := m.Properties().Get(group.PropertyRetryTopic); origin != nil && string(origin) != r.Topic {
		if _, known, err := bookmark.SubscriptionOf(d, r.Group, string(origin)); known || err != nil {
			return pop.AudienceOf(origin), true
		}
	}
	return pop.Anyone, true
}

// terms are those of a delivery that follows some attempts.
func (r *round) terms(d *store.Draft, attempts int32) pop.Terms {
	invisible := r.Invisible
	if r.Renew {
		invisible = pop.MaxRenewal
	}
	return pop.Terms{Until: d.Now() + invisible.Milliseconds(), Holder: r.holder, Attempts: attempts + 1}
}

func (r *round) deliver(m message.Stored, receipt pop.Receipt, attempts int32) {
	if r.got == nil {
		r.got = make([]Delivery, 0, r.room())
	}
	receipt.Retry = r.readsRetries()
	r.got, r.bytes = append(r.got, Delivery{m, receipt, attempts + 1}), r.bytes+len(m)
	r.dispatcher.record(r.feed, trace.StepReceived, r.ClientID, receipt)
	if attempts > 0 && !receipt.Retry {
		r.dispatcher.config.Metrics.Retried(r.Group)
	}
}

func (r *round) recordFiltered(queue int32, first, end int64) {
	if first < end && r.want.Filter != nil && !r.readsRetries() {
		act := trace.Act{Topic: r.feed.topic.ID, Queue: queue, Group: r.Group, Kind: trace.StepFiltered, Who: r.ClientID, Filter: r.want.Expression.Text}
		r.dispatcher.config.History.Record(&act, first, end)
	}
}

func (p *Dispatcher) record(f *feed, kind trace.Kind, clientID string, r pop.Receipt) {
	p.config.History.Record(&trace.Act{Topic: f.topic.ID, Queue: r.Queue, Group: f.group.name, Kind: kind, Who: clientID}, r.Offset, r.Offset+1)
}
