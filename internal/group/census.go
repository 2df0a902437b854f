package group

import "time"

const (
	// gatherTime is how long the first member that is back waits for the rest.
	gatherTime = 3 * time.Second
	// maxGatherTime has room for one round of heartbeats, from members that pull already.
	maxGatherTime = 35 * time.Second
	// shrinkTime keeps the connections that close as a broker stops out of its censuses.
	shrinkTime = 5 * time.Second
)

// Census is the little that a new leader must know of a group's members.
type Census struct {
	Members int
	// Mixed says that they do not all subscribe alike.
	Mixed bool
	// Ordered says that they take locks, which each shows only every 20 s.
	Ordered bool
}

func (g *state) census() Census {
	census := Census{Members: len(g.next), Mixed: len(g.audiences) > 0}
	for _, c := range g.conns {
		census.Ordered = census.Ordered || c.ordered
	}
	return census
}

// gathering is the time after a restart or a change of leader in which members come
// back one by one. Announcing each would shuffle the queues, and the first to pull
// would pass over messages that only a later one wants.
type gathering struct {
	// inherited is the last leader's census, which is of use until returnsEnd.
	inherited, stored Census
	returnsEnd        time.Time
	counted           time.Time // When the census last changed.
	// until is zero unless members are expected, and heard until the first shows up.
	until, heard time.Time
}

func (g *gathering) isOn() bool { return !g.until.IsZero() }

func (g *gathering) isHeard() bool { return g.isOn() && !g.heard.IsZero() }

func (g *gathering) isMixed(now time.Time) bool { return g.inherited.Mixed && now.Before(g.until) }

// expectsAny reports whether members of the last leader's time may still come back.
func (g *gathering) expectsAny(now time.Time) bool {
	return g.inherited.Members > 0 && now.Before(g.returnsEnd)
}

func (g *gathering) wasOrdered(now time.Time) bool {
	return g.inherited.Ordered && now.Before(g.returnsEnd)
}

// wasShared reports whether the last leader may have had a topic's queues shared.
func (g *state) wasShared(now time.Time, topic string) bool {
	return g.gathering.inherited.Mixed && now.Before(g.gathering.returnsEnd) && (!g.inOrder || IsRetryTopic(g.name, topic))
}

func (g *gathering) hear(now time.Time) {
	if g.isOn() && g.heard.IsZero() {
		g.heard = now
	}
}

func (g *state) hasGathered(now time.Time) bool {
	if len(g.next) >= g.gathering.stored.Members || !now.Before(g.gathering.until) {
		return true
	}
	for _, c := range g.conns {
		if c.guest && c.pulledEarly {
			return false
		}
	}
	return g.gathering.isHeard() && now.Sub(g.gathering.heard) >= gatherTime
}

func (g *state) endGathering(now time.Time) {
	g.gathering.until, g.gathering.heard = time.Time{}, time.Time{}
	if !g.began.IsZero() {
		g.began, g.progressed = now, now
	}
	g.recheck()
}

// Lead starts a time as leader, with the censuses that the last one stored. It
// forgets how queues were read, since others may have served them meanwhile.
func (r *Registry) Lead(now time.Time, stored map[string]Census) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name := range stored {
		r.group(name)
	}
	for name, g := range r.groups {
		g.forgetQueues()
		g.gathering, r.uncounted[g] = gathering{inherited: stored[name], stored: stored[name], returnsEnd: now.Add(Timeout), counted: now}, true
		if g.gathering.stored.Members > 1 {
			g.gathering.until = now.Add(maxGatherTime)
		}
		if len(g.next) > 0 {
			g.gathering.hear(now)
		}
		g.recheck()
		r.advance(now, g)
	}
}

func (g *state) forgetQueues() {
	for _, c := range g.conns {
		for _, reader := range c.readers {
			g.dropReader(reader)
		}
	}
	clear(g.queues)
}

// Censuses returns those that should be stored now, by group.
func (r *Registry) Censuses(now time.Time) map[string]Census {
	r.mu.Lock()
	defer r.mu.Unlock()
	censuses := map[string]Census{}
	for g := range r.uncounted {
		if census, due := r.count(now, g); due {
			censuses[g.name] = census
		}
	}
	return censuses
}

// Census is Censuses for one group.
func (r *Registry) Census(now time.Time, group string) (census Census, due bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g := r.groups[group]; r.uncounted[g] {
		return r.count(now, g)
	}
	return Census{}, false
}

func (r *Registry) count(now time.Time, g *state) (census Census, due bool) {
	if g.gathering.isOn() {
		if r.advance(now, g); g.gathering.isOn() {
			return Census{}, false
		}
	}
	if census = g.census(); now.Sub(g.gathering.counted) >= shrinkTime || census == g.gathering.stored {
		delete(r.uncounted, g)
	} else {
		census = Census{max(census.Members, g.gathering.stored.Members), census.Mixed || g.gathering.stored.Mixed, census.Ordered || g.gathering.stored.Ordered}
	}
	due, g.gathering.stored = census != g.gathering.stored, census
	return census, due
}
