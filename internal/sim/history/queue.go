package history

import (
	"cmp"
	"fmt"
	"slices"
)

type queueKey struct {
	topic string
	life  int
	queue int32
}

func (k queueKey) String() string { return fmt.Sprintf("%s/%d (life %d)", k.topic, k.queue, k.life) }

func (op placedOp) queueKey() queueKey { return queueKey{op.Topic, op.life, op.Queue} }

type bounds struct{ min, max int64 }

func (b bounds) raisedTo(other bounds) bounds {
	return bounds{max(b.min, other.min), max(b.max, other.max)}
}

type queue struct {
	key      queueKey
	stored   []*sentMessage
	byOffset map[int64]*sentMessage
	pulls    []*Op // Those that succeeded, in the order of their calls.

	// What the final read found.
	kept    bounds
	refusal map[int64]string
}

func (c *checker) queueOf(op placedOp) *queue {
	key := op.queueKey()
	if c.byKey[key] == nil {
		c.byKey[key] = &queue{key: key, byOffset: map[int64]*sentMessage{}, refusal: map[int64]string{}}
		c.queues = append(c.queues, c.byKey[key])
	}
	return c.byKey[key]
}

func (q *queue) addPull(pull *Op, finalRead Tick) {
	if pull.Outcome == OK {
		q.pulls = append(q.pulls, pull)
	}
	switch {
	case pull.Call < finalRead:
	case pull.Outcome == OK:
		q.kept = q.kept.raisedTo(bounds{pull.Min, pull.Max})
	case pull.Outcome == Refused:
		q.refusal[pull.Request.Value] = pull.Remark
	}
}

func (c *checker) checkOrder(q *queue) {
	slices.SortStableFunc(q.stored, func(a, b *sentMessage) int { return cmp.Compare(a.offset, b.offset) })
	var lastCalled *sentMessage
	for _, m := range q.stored {
		if lastCalled == nil || m.send.Call > lastCalled.send.Call {
			lastCalled = m
		}
		if m.storedAt < lastCalled.send.Call {
			c.report(Reordered, "%s was stored before %s was sent", m, lastCalled)
		}
	}
}

// checkPulls compares each pull with all that clients knew when it was called.
func (c *checker) checkPulls(q *queue) {
	type news struct {
		at Tick
		bounds
	}
	var timeline []news
	for _, m := range q.stored {
		timeline = append(timeline, news{m.storedAt, bounds{max: m.offset + 1}})
	}
	for _, pull := range q.pulls {
		timeline = append(timeline, news{pull.Return, bounds{pull.Min, pull.Max}})
	}
	slices.SortFunc(timeline, func(a, b news) int { return cmp.Compare(a.at, b.at) })

	var known bounds
	for _, pull := range q.pulls {
		for ; len(timeline) > 0 && timeline[0].at < pull.Call; timeline = timeline[1:] {
			known = known.raisedTo(timeline[0].bounds)
		}
		if pull.Min < known.min || pull.Max < known.max || pull.Min > pull.Max {
			c.report(BoundsFell, "%s spans %d to %d, after %d to %d", q.key, pull.Min, pull.Max, known.min, known.max)
		}
		for offset := known.min; offset < min(pull.Min, known.max); offset++ {
			if m := q.byOffset[offset]; m != nil && !c.mayHaveExpired(m, pull.Ended) {
				c.report(ExpiredEarly, "%s is gone after %v", m, pull.Ended.Sub(m.send.Started))
			}
		}
		if from := pull.Request.Value; !pull.Moved {
			c.checkRange(q, pull)
		} else if pull.Min <= from && from <= max(pull.Max, known.max) {
			c.report(FalseCorrection, "%d became %d in %s, which spans %d to %d", from, pull.Reply.Value, q.key, pull.Min, known.max)
		}
	}
}

// checkRange also finds gaps between offsets, since a pull without a filter must return each one.
func (c *checker) checkRange(q *queue, pull *Op) {
	from, next, rest := pull.Request.Value, pull.Reply.Value, pull.Messages
	sound := from <= next && next <= pull.Max && (from < next || from == pull.Max)
	for offset := from; sound && offset < next; offset++ {
		m := q.byOffset[offset]
		matches := pull.Tag == "" || m != nil && m.Tag == pull.Tag
		returned := len(rest) > 0 && rest[0].Offset == offset && rest[0].Topic == pull.Topic && rest[0].Queue == pull.Queue
		if returned {
			rest = rest[1:]
		}
		sound = matches == returned
	}
	if !sound || len(rest) > 0 {
		c.report(Skipped, "from %d to %d of %d in %s with tag %q it returned %+v", from, next, pull.Max, q.key, pull.Tag, pull.Messages)
	}
}

func (c *checker) checkFinalRead(q *queue) {
	if q.key.life != c.lives[q.key.topic] {
		return
	}
	for _, m := range q.stored {
		remark, refused := q.refusal[m.offset]
		switch {
		case m.inFinalRead || m.storedAt > c.finalRead || m.offset < q.kept.min:
		case refused:
			c.report(Unreadable, "%s got %q", m, remark)
		case m.offset < q.kept.max:
			c.report(Hole, "%s", m)
		default:
			c.report(LostTail, "%s", m)
		}
	}
}
