package group

import "time"

// Pull is a request for a queue's messages, which may be looked at many times while it waits.
type Pull struct {
	Client Client // Nil for the broker's own reads.
	Group  string
	Queue
	Offset int64
	// Committed is the commit that came with it, or 0.
	Committed int64
	// TopicID tells the topic from earlier ones of its name. It is 0 while there is none.
	TopicID uint32

	reader *reader
	turn   uint64
	share  *share
}

// Action is what to do with a pull.
type Action int

// The actions.
const (
	// Feed gives it what its filter selects. Fed must be told.
	Feed Action = iota
	// FeedInOrder is Feed up to the first message that only another member wants.
	FeedInOrder
	// Deal reads from Verdict.Offset, and leaves the choice to Registry.Deal.
	Deal
	// Locate asks for the group's stored offset to be given to Registry.Located first.
	Locate
	// Wait holds it until its client is told to recheck.
	Wait
	// Bounce answers it empty in a moment. The next pull brings a fresh commit.
	Bounce
	// Skip answers it empty, with Verdict.Offset as the next.
	Skip
	// Move tells the client to drop what it has and go on at Verdict.Offset.
	Move
	// Refuse says that the connection reads MaxReaders queues already.
	Refuse
)

// Verdict is the decision about a pull.
type Verdict struct {
	Action Action
	Offset int64

	audience *audience
	own      map[string]Subscription
	readAll  bool
}

// Admit decides about a pull, each time before its queue is read.
func (r *Registry) Admit(now time.Time, p *Pull) Verdict {
	r.mu.Lock()
	defer r.mu.Unlock()
	g, c := r.find(p.Client, p.Group)
	if g == nil || p.Client == nil {
		return Verdict{}
	}
	if g.gathering.isOn() {
		c = r.connect(p.Client, g)
		c.pulledEarly = true
		g.gathering.hear(now)
		if r.advance(now, g); g.gathering.isMixed(now) {
			return Verdict{Action: Wait}
		}
	}
	if c == nil || !c.divides() {
		return r.admitOutsider(now, g, c, p)
	}

	arrives := p.reader == nil
	if arrives {
		if p.reader = c.readers[p.Queue]; p.reader == nil {
			if c.account.readers >= MaxReaders {
				return Verdict{Action: Refuse}
			}
			p.reader = g.addReader(now, c, p.Queue, p.Offset)
		}
		p.reader.turn++
		p.turn, p.reader.pulled, p.reader.doubted, p.reader.abandoned = p.reader.turn, now, time.Time{}, false
	} else if c.readers[p.Queue] != p.reader {
		return Verdict{Action: Bounce}
	}
	return g.admit(now, p, arrives)
}

// admitOutsider is for broadcast members, and connections that have sent no heartbeat.
func (r *Registry) admitOutsider(now time.Time, g *state, c *conn, p *Pull) Verdict {
	q := g.queues[p.Queue]
	if q != nil && q.reset.binds(now, c) && p.Offset == q.reset.offset {
		c = r.connect(p.Client, g)
		q.reset.followed[c] = true
	}
	switch {
	case c != nil && !c.guest:
	case p.reader != nil:
		return Verdict{Action: Bounce} // Its member has left.
	case q != nil && q.reset.binds(now, c):
		return Verdict{Action: Move, Offset: q.reset.offset}
	case g.audiences[p.Topic] != nil:
		// What it wants, and so what it may pass over, is known only from its heartbeat.
		r.connect(p.Client, g)
		return Verdict{Action: Wait}
	}
	return Verdict{}
}

func (g *state) admit(now time.Time, p *Pull, arrives bool) Verdict {
	own := p.reader
	c, q := own.conn, own.queue
	if q.topicID != p.TopicID {
		q.renew(p.TopicID)
	}
	if former := own.former; former != 0 {
		if own.former = 0; p.Offset == former && q.reset == nil {
			return Verdict{Action: Move} // All of the new topic is new to it.
		}
	}
	if q.reset != nil {
		if verdict, pending := g.admitAfterReset(now, p, arrives); pending {
			return verdict
		}
	}
	if arrives && !own.active && g.isBehind(c) {
		own.activate()
		own.startAt(p.Offset)
		g.close(now, own)
	}
	switch {
	case own.closed && own.active && !own.isDrained() && !c.Polls && !c.HandsOver:
		return Verdict{Action: Bounce}
	case own.closed, own.barred, c.nextRank == unranked:
		return Verdict{Action: Wait}
	case !arrives && own.isStale(p):
		return Verdict{Action: Bounce}
	}

	verdict := Verdict{own: c.Subscriptions}
	if (len(g.audiences) > 0 || q.share != nil || q.wasShared) && c.subscribes(q.Topic) {
		verdict.audience = g.audiences[q.Topic]
		if q.share != nil && !verdict.audience.isShared() && q.mayEndShare(own, p.Offset) {
			q.share = nil
			own.activate()
		}
		if q.share != nil || q.wasShared || verdict.audience.isShared() {
			return q.admitToShare(p, verdict)
		}
	}
	return own.admitAlone(now, p, verdict, arrives)
}

// isStale reports whether the client may have dropped the queue since it sent a waiting pull.
func (r *reader) isStale(p *Pull) bool {
	return r.retired && !r.standby || !r.doubted.IsZero() || r.queue.share != nil && p.turn != r.turn
}

// admitAlone is for a queue that has one reader at a time.
func (r *reader) admitAlone(now time.Time, p *Pull, verdict Verdict, arrives bool) Verdict {
	c, q, differs := r.conn, r.queue, verdict.audience != nil && !r.conn.Manual
	if q.wasShared = false; !r.active {
		// Among ordered members the locks see to this.
		if differs && !c.ordered && q.isReadByAnotherCohort(now, c) {
			r.standby = true
			return Verdict{Action: Wait}
		}
		wasStandby := r.standby
		if r.activate(); wasStandby && q.committed > p.Offset {
			r.startAt(q.committed)
			r.guard = &guard{least: q.committed}
			return Verdict{Action: Skip, Offset: q.committed}
		}
	}
	if arrives && p.Offset != r.position {
		r.startAt(p.Offset) // A seek, or the queue taken up anew.
	}
	if differs && verdict.audience.filtersDiffer {
		verdict.Action = FeedInOrder
	}
	return verdict
}

func (r *reader) startAt(offset int64) {
	r.position, r.fed, r.committed, r.guard = offset, min(r.fed, offset), min(r.committed, offset), nil
}

// isReadByAnotherCohort keeps a queue to one reader where order matters.
func (q *queue) isReadByAnotherCohort(now time.Time, c *conn) bool {
	for _, r := range q.readers {
		if r.active && r.conn.cohort != c.cohort && r.conn.subscribes(q.Topic) && now.Sub(r.pulled) < readerLife {
			return true
		}
	}
	return false
}

// Reading is what was read for a pull.
type Reading struct {
	// Next is the offset after the last message that was looked at.
	Next int64
	// Found says that the answer has messages, and Held that the one at Next is another member's.
	Found, Held bool
}

// Fed notes what was read for a pull. If it returns false, the group has changed
// meanwhile, and the pull must be admitted again instead.
func (r *Registry) Fed(now time.Time, p *Pull, verdict Verdict, read Reading) bool {
	own := p.reader
	if own == nil {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	q := own.queue
	if !r.stillStands(p, verdict) {
		return false
	}
	if own.position = read.Next; read.Found {
		own.fed = read.Next
	}
	if !read.Held {
		q.heldSince = time.Time{}
	} else if q.heldSince.IsZero() || q.heldAt != read.Next {
		q.heldSince, q.heldAt = now, read.Next
	}
	return true
}

func (r *Registry) stillStands(p *Pull, verdict Verdict) bool {
	own := p.reader
	if own.closed || !own.active || own.queue.reset != nil {
		return false
	}
	audiences := r.groups[p.Group].audiences
	return len(audiences) == 0 || !own.conn.subscribes(p.Topic) || audiences[p.Topic] == verdict.audience
}
