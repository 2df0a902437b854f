package group

import "time"

const (
	// silence is how long a client takes at most to pull again, if it still has the queue and nothing in hand.
	silence = time.Second
	// contestTime is how long a holder is watched once another has wanted its lock.
	contestTime = 10 * time.Second
	// returnTime is how long a member that has lost its connection keeps its hand-over locks.
	returnTime = 2 * time.Second
)

// Locked notes that a client holds locks on queues, of which some are newly taken.
func (r *Registry) Locked(now time.Time, client Client, group, clientID string, queues, taken []Queue) {
	r.mu.Lock()
	defer r.mu.Unlock()
	g, asker := r.find(client, group)
	if g == nil || len(queues) == 0 {
		return
	}
	for _, name := range taken {
		// It counts as the reader from now on: the Go client lets seconds pass before its first pull.
		if asker != nil && asker.KeepsLocks && asker.readers[name] == nil && asker.account.readers < MaxReaders {
			g.addReader(now, asker, name, 0).activate()
		}
	}
	changed := false
	for _, c := range g.conns {
		if c.ClientID != clientID || asker != nil && c.started != 0 && asker.started != 0 && c.started != asker.started {
			continue
		}
		if !c.ordered {
			c.ordered, changed = true, true
		}
		for _, name := range queues {
			if reader := c.readers[name]; reader != nil && reader.barred {
				reader.barred = false
				c.client.Recheck(group)
			}
		}
	}
	if changed {
		r.regroup(now, g)
	}
}

// Contest reports whether a client must be given a lock, because its holder has dropped
// the queue and kept the lock. The Go client does, which would stop the queue for a
// minute. If that is not known yet, the group is told once it is.
func (r *Registry) Contest(now time.Time, client, holder Client, group string, name Queue) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	g, c := r.find(holder, group)
	if c == nil || !c.KeepsLocks || c.readers[name] == nil || g.conns[client] == nil {
		return false
	}
	held := c.readers[name]
	if held.abandoned {
		held.abandoned, held.barred = false, true
		held.retire()
		return true
	}
	if g.conns[client].cohort == c.cohort {
		if g.contested == nil {
			g.contested = map[*reader]time.Time{}
		}
		g.contested[held] = now.Add(contestTime)
		r.advance(now, g)
	}
	return false
}

// Standing is how the holder of a lock stands to a client that wants it.
type Standing int

// The standings.
const (
	// Before means that the client has to wait for it.
	Before Standing = iota
	// Beside means that both read the queue, for their different subscriptions.
	Beside
	// Gone means that it is no member, and has had time to come back.
	Gone
)

// Standings returns how the holders of a group's locks stand to a client.
// It looks at the group once, and the result does not use the registry.
func (r *Registry) Standings(now time.Time, client Client, group string) func(holderID, topic string) Standing {
	r.mu.Lock()
	defer r.mu.Unlock()
	g, c := r.find(client, group)
	if c == nil || c.nextRank == unranked || g.gathering.isOn() {
		return func(string, string) Standing { return Before }
	}
	cohort, audiences, cohorts := c.cohort, g.audiences, map[string]uint64{}
	for _, e := range g.events {
		if now.Sub(e.Time) < returnTime {
			cohorts[e.ClientID] = cohort
		}
	}
	for _, s := range g.next {
		cohorts[s.clientID] = s.cohort
	}
	return func(holderID, topic string) Standing {
		switch holders, present := cohorts[holderID]; {
		case !present:
			return Gone
		case holders != cohort && audiences[topic].isShared():
			return Beside
		}
		return Before
	}
}

// findAbandoned has the waiting pulls of contested readers answered, and marks those
// that have finished all they got and do not pull again. Once another has the lock,
// such a reader gets nothing more unless it locks the queue anew.
func (g *state) findAbandoned(now time.Time) {
	found := false
	for r, until := range g.contested {
		switch {
		case !r.active || !now.Before(until):
			r.doubted = time.Time{}
			delete(g.contested, r)
		case r.closed || !r.isDrained():
			r.doubted = time.Time{}
		case r.abandoned:
		case r.doubted.IsZero():
			r.doubted = now
			r.conn.client.Recheck(g.name)
		case now.Sub(r.doubted) >= silence:
			r.abandoned, found = true, true
		}
	}
	if found {
		g.notify()
	}
}
