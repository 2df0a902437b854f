package group

import "time"

const (
	// resetTime is how long a client that was asked to reset gets to do so. Stock ones take 10 s.
	resetTime = 15 * time.Second
	// movePause is a little more than Go and Java 4 wait after a pull has moved them.
	// Then they take the queue up again only when they next divide the queues.
	movePause = 11 * time.Second
	// guestResetTime is how long a reset binds connections without a heartbeat.
	guestResetTime = 30 * time.Second
	// staleCommitTime is two rounds of a client's commit timer.
	staleCommitTime = 10 * time.Second
)

// reset is a new offset that the queue's reader has yet to take up. Until it has,
// it is not fed and its commits are ignored.
type reset struct {
	offset, before int64
	at             time.Time
	moved          map[*reader]bool
	// followed are the connections without a heartbeat that have taken it up.
	followed map[*conn]bool
}

func (q *queue) beginReset(now time.Time, offset, before int64) {
	q.reset = &reset{offset: offset, before: before, at: now, moved: map[*reader]bool{}, followed: map[*conn]bool{}}
	q.share, q.wasShared, q.committed, q.stillSince, q.heldSince = nil, false, offset, now, time.Time{}
}

// ResumeReset takes over a reset that the last leader had begun.
func (r *Registry) ResumeReset(now time.Time, group string, name Queue, offset, before int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.group(group)
	g.gathering.returnsEnd = now.Add(Timeout)
	q := g.queue(now, name)
	q.beginReset(now, offset, before)
	q.stillSince = time.Time{} // This leader has not seen it move.
}

// IsResetting reports whether a queue's reader has yet to take up a reset.
func (r *Registry) IsResetting(group string, name Queue) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.groups[group]
	return g != nil && g.queues[name] != nil && g.queues[name].reset != nil
}

// binds reports whether a connection, which may be nil, may still be at the old offset.
func (r *reset) binds(now time.Time, c *conn) bool {
	if r == nil || r.followed[c] {
		return false
	}
	if c == nil || c.guest {
		return now.Sub(r.at) < guestResetTime
	}
	return c.joined.Sub(r.at) < absenceTime // It may only have reconnected.
}

// guard protects an offset at which the broker has put a reader. A client that
// polls goes on committing its old one until its application has had a new message.
type guard struct {
	least      int64
	stale      int64
	staleUntil time.Time
}

func (r *reader) isOldCommit(now time.Time, offset int64) bool {
	g := r.guard
	if g == nil || offset == g.least {
		return false
	}
	if offset < g.least || offset > r.position || offset == g.stale && now.Before(g.staleUntil) {
		return true
	}
	r.guard = nil
	return false
}

// Reset brings a group's running members to new offsets, which the caller stores.
// It returns the function that tells them, for when that is durable.
func (r *Registry) Reset(now time.Time, group, topic string, offsets map[int32]int64) (tell func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.groups[group]
	if g == nil || len(g.next) == 0 && !g.gathering.expectsAny(now) {
		return func() {}
	}
	// A client stops all its queues to reset one, so only readers are told if all are known.
	told, allKnown := map[int]*conn{}, true
	for number, offset := range offsets {
		q, known := g.queue(now, Queue{topic, number}), false
		q.beginReset(now, offset, q.committed)
		for _, reader := range q.readers {
			if reader.active {
				told[reader.conn.nextRank], known = reader.conn, true
			}
			reader.startAt(offset)
			reader.active, reader.retired, reader.fed, reader.committed = false, true, offset, offset
			// The reset ends when any reader takes it up, and the others may not have by then.
			reader.guard = &guard{least: offset}
		}
		allKnown = allKnown && known
	}
	for rank, s := range g.next {
		if told[rank] == nil && s.speaker.subscribes(topic) && (!allKnown || s.speaker.Broadcast) {
			told[rank] = s.speaker
		}
	}
	var clients []Client
	for _, c := range told {
		if !c.Polls {
			clients = append(clients, c.client)
		}
	}
	return func() {
		for _, client := range clients {
			client.ResetOffsets(group, topic, offsets)
		}
		r.Recheck(group)
	}
}

// admitAfterReset ends the reset when a pull shows that it has been taken up.
func (g *state) admitAfterReset(now time.Time, p *Pull, arrives bool) (verdict Verdict, pending bool) {
	own, q := p.reader, p.reader.queue
	r := q.reset
	switch {
	case arrives && p.Offset == r.offset && (p.Committed == 0 || p.Committed == r.offset):
		own.startAt(r.offset)
		if own.guard = (&guard{least: r.offset}); own.conn.Polls {
			own.guard.stale, own.guard.staleUntil = r.before, now.Add(staleCommitTime)
		}
	case arrives && (!r.binds(now, own.conn) || own.conn.Manual && r.moved[own]):
		// Its application has chosen another offset since.
	case own.conn.Polls || now.Sub(r.at) >= resetTime:
		r.moved[own], g.nudgeAt = true, now.Add(movePause)
		return Verdict{Action: Move, Offset: r.offset}, true
	default:
		return Verdict{Action: Wait}, true
	}
	q.reset = nil
	return Verdict{}, false
}
