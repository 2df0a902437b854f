package group

import (
	"slices"
	"time"
)

const (
	// A hand-over waits for commits while they keep coming, up to maxDrain.
	maxDrain, maxStall = 5 * time.Second, 2 * time.Second
	// maxAftermath is how long members get to act on an announcement. Java 5 lets
	// a second pass between two divisions.
	maxAftermath = 2 * time.Second
	// maxClosed keeps a member that comes and goes without end from starving its group.
	maxClosed = maxDrain + maxAftermath + time.Second
	// actingTime is how long a member gets to drop queues once it has the new list.
	actingTime = 250 * time.Millisecond
	// maxQueryWait is how long a queue's next reader waits for the last one's commit.
	maxQueryWait = time.Second
)

// handOver is a change of roster on its way to the clients.
//
// A stock client that loses a queue throws away the results of the messages in
// hand, and the next reader repeats them. So first the readers of the queues that
// may move are closed: they get no more messages. When their commits have caught
// up, the change is announced. They stay closed until their members have acted on it.
type handOver struct {
	// began is zero unless a change waits to be announced.
	began, progressed time.Time
	// announced is zero once the members have had their time to act.
	announced time.Time
	// overlaps says that some may still be acting on the announcement before.
	overlaps bool
	closed   map[*reader]bool
}

func (h *handOver) isHandingOver() bool { return !h.began.IsZero() || !h.announced.IsZero() }

func (g *state) beginHandOver(now time.Time) {
	if g.began.IsZero() && !g.rosterIsStale() {
		return
	}
	if g.began.IsZero() {
		g.began, g.progressed = now, now
	}
	if g.next.handsOver() {
		return
	}
	forecast := g.forecast()
	for _, c := range g.conns {
		for _, r := range c.readers {
			if r.active && c.subscribes(r.queue.Topic) && forecast.mayLose(r) {
				g.close(now, r)
			}
		}
	}
}

func (g *state) rosterIsStale() bool {
	for _, c := range g.conns {
		if c.rank != c.nextRank {
			return true
		}
	}
	return !g.roster.equal(g.next)
}

func (r roster) handsOver() bool {
	return !slices.ContainsFunc(r, func(s seat) bool { return !s.speaker.HandsOver })
}

// isBehind reports whether a member may be taking up queues by a list that is out of date.
func (g *state) isBehind(c *conn) bool {
	return (!g.began.IsZero() && !g.gathering.isOn() || g.overlaps && c.asked.IsZero()) && len(g.audiences) == 0 && len(g.next) > 1 && !g.next.handsOver()
}

func (g *state) close(now time.Time, r *reader) {
	if r.letGo = false; r.closed || now.Before(r.sparedUntil) {
		return
	}
	if g.closed == nil {
		g.closed = map[*reader]bool{}
	}
	g.closed[r], r.closed, r.closedAt = true, true, now
}

func (g *state) open(r *reader) {
	delete(g.closed, r)
	r.closed, r.claimed = false, false
}

// Advance does what has fallen due.
func (r *Registry) Advance(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.alarmSet = false
	for g := range r.unsettled {
		if !g.doubtUntil.IsZero() && !now.Before(g.doubtUntil) {
			r.regroup(now, g)
		} else {
			r.advance(now, g)
		}
	}
}

func (r *Registry) advance(now time.Time, g *state) {
	if g.gathering.isOn() && g.hasGathered(now) {
		g.endGathering(now)
	}
	if !g.began.IsZero() && !g.gathering.isOn() && g.hasDrained(now) {
		g.announce(now)
	}
	g.reopen(now)
	g.findAbandoned(now)
	if !g.isHandingOver() && len(g.contested) == 0 && !g.gathering.isHeard() && g.doubtUntil.IsZero() {
		delete(r.unsettled, g)
		return
	}
	if r.unsettled[g] = true; !r.alarmSet {
		r.alarmSet = true
		r.alarm()
	}
}

func (g *state) hasDrained(now time.Time) bool {
	if now.Sub(g.began) >= maxDrain || now.Sub(g.progressed) >= maxStall {
		return true
	}
	for r := range g.closed {
		if r.active && !r.isDrained() {
			return false
		}
	}
	return true
}

func (g *state) announce(now time.Time) {
	g.roster, g.began, g.announced, g.overlaps = g.next, time.Time{}, now, !g.announced.IsZero()
	for _, c := range g.conns {
		c.rank, c.asked, c.patientUntil = c.nextRank, time.Time{}, time.Time{}
	}
	g.notify()
	g.recheck()
}

func (g *state) noteAsked(now time.Time, c *conn) {
	if g.began.IsZero() {
		c.asked = now
	}
}

// reopen feeds again the readers whose members have had time to drop them.
func (g *state) reopen(now time.Time) {
	told := g.began.IsZero() && !g.announced.IsZero()
	over := told && now.Sub(g.announced) >= maxAftermath
	woken := map[*conn]bool{}
	for r := range g.closed {
		c := r.conn
		switch {
		// One whose offset query waits has yet to come to its other topics.
		case over, told && r.active && !r.claimed && !c.asked.IsZero() && now.Sub(c.asked) >= actingTime && !now.Before(c.patientUntil):
		case now.Sub(r.closedAt) >= maxClosed:
			r.sparedUntil = now.Add(maxClosed)
		default:
			continue
		}
		g.open(r)
		woken[c] = true
	}
	for c := range woken {
		c.client.Recheck(g.name)
	}
	if over {
		g.announced, g.overlaps = time.Time{}, false
	}
}

// QueryWait returns how long a query for a queue's offset, which came at a given
// time, should wait for the commit of the queue's last reader.
func (r *Registry) QueryWait(now, came time.Time, client Client, group string, name Queue) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	g, c := r.find(client, group)
	if c == nil || !c.divides() || c.HandsOver || !g.isHandingOver() || g.queues[name] == nil {
		return 0
	}
	if own := c.readers[name]; own != nil && !own.active && g.began.IsZero() {
		g.open(own) // It is taking the queue back.
	}
	for _, last := range g.queues[name].readers {
		if !last.active || last.conn == c || last.conn.cohort != c.cohort {
			continue
		}
		if !last.closed {
			g.close(now, last)
			last.conn.client.Recheck(group)
		}
		if last.claimed = last.closed; !last.closed || last.isDrained() || last.letGo {
			continue
		}
		// A client asks about its queues one by one, so they share one wait.
		if c.patientUntil.IsZero() {
			c.patientUntil = came.Add(maxQueryWait)
		}
		return max(min(c.patientUntil.Sub(now), came.Add(maxQueryWait).Sub(now)), 0)
	}
	return 0
}

// noteCommit follows a closed reader's commit. A client sends one by itself when it drops a queue.
func (r *Registry) noteCommit(now time.Time, g *state, last *reader, rose, byItself bool) {
	if rose {
		g.progressed = now
	}
	last.letGo = last.letGo || byItself && g.began.IsZero() && !last.conn.asked.IsZero()
	if last.claimed && (last.letGo || rose && last.isDrained()) {
		g.recheck()
	}
	if rose && last.isDrained() {
		r.advance(now, g)
	}
}
