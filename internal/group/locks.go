package group

import (
	"slices"
	"time"
)

const (
	// silence is how long a client takes at most to pull again, if it still has the queue and nothing in hand.
	silence = time.Second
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
		if asker != nil && asker.divides() && asker.readers[name] == nil && asker.account.readers < MaxReaders {
			reader := g.addReader(now, asker, name, 0)
			if reader.activate(); !g.began.IsZero() || !g.announced.IsZero() && asker.asked.IsZero() {
				g.close(now, reader) // It has acted on an old list.
			}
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

// Dispossess reports whether a lock's holder has dropped the queue without unlocking
// it. If so the caller must give the lock to another.
func (r *Registry) Dispossess(holder Client, group string, name Queue) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, c := r.find(holder, group)
	if c == nil || c.readers[name] == nil || !c.readers[name].abandoned {
		return false
	}
	c.readers[name].abandoned, c.readers[name].barred = false, true
	c.readers[name].retire()
	return true
}

// Standing is how the holder of a hand-over lock stands to a client that wants it.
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

// Standings returns how the holders of a group's hand-over locks stand to a client.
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

// doubt has a reader's waiting pull answered, to see whether another follows. The
// Go client keeps the lock of a queue that it drops, which would stop the queue for a minute.
func (g *state) doubt(now time.Time, r *reader) {
	if r.conn.ordered && !r.conn.asked.IsZero() && r.active && r.isDrained() {
		r.doubted, g.doubted = now, append(g.doubted, r)
	}
}

// findAbandoned marks the readers that have finished all they got and stopped
// pulling. Their locks are free for the taking, and once another has one they get
// nothing more unless they lock the queue again.
func (g *state) findAbandoned(now time.Time) {
	found := false
	g.doubted = slices.DeleteFunc(g.doubted, func(r *reader) bool {
		if !r.doubted.IsZero() && now.Sub(r.doubted) >= silence {
			r.abandoned, r.doubted, found = r.active, time.Time{}, found || r.active
		}
		return r.doubted.IsZero()
	})
	if found {
		g.notify()
	}
}
