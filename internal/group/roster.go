package group

import (
	"cmp"
	"slices"
	"time"
	"unicode/utf8"
)

// maxListWait keeps a request for the member list within the 3 s that clients allow.
const maxListWait = 2 * time.Second

// seat is one member in a roster.
type seat struct {
	clientID string
	// cohort is equal for members that divide the queues among themselves. Clients
	// use one list for all their topics, and would leave a share to a member that
	// does not read it. So each cohort is told only of itself, and covers all queues.
	cohort uint64
	// speaker is the connection with its latest heartbeat.
	speaker *conn
}

// roster is a group's members, by client id and then by the time they started.
type roster []seat

func (r roster) equal(other roster) bool {
	return slices.EqualFunc(r, other, func(a, b seat) bool { return a.clientID == b.clientID && a.cohort == b.cohort })
}

func (r roster) isTwin(rank int) bool {
	id := r[rank].clientID
	return rank > 0 && r[rank-1].clientID == id || rank+1 < len(r) && r[rank+1].clientID == id
}

func (r roster) hasCohorts() bool {
	return slices.ContainsFunc(r, func(s seat) bool { return s.cohort != r[0].cohort })
}

// isPlain reports whether all members get the same list.
func (r roster) isPlain() bool {
	for rank := range r {
		if r.isTwin(rank) {
			return false
		}
	}
	return !r.hasCohorts()
}

// listFor returns the list for the member with a rank. A client takes the share of
// the first place where it finds its id, so its older twins get another that sorts
// before it. The younger keep theirs: a client that hashes ids would leave queues
// to one that is made up, and this way the oldest twin sees none.
func (r roster) listFor(rank int) (ids []string) {
	own := r[rank]
	_, lastSize := utf8.DecodeLastRuneInString(own.clientID)
	for i, s := range r {
		switch {
		case s.cohort != own.cohort:
		case s.clientID == own.clientID && i < rank:
			ids = append(ids, s.clientID[:len(s.clientID)-lastSize])
		default:
			ids = append(ids, s.clientID)
		}
	}
	return ids
}

// listWithout returns the list for one who is not in the roster.
func (r roster) listWithout(clientID string) (ids []string) {
	for _, s := range r {
		if s.clientID != clientID {
			ids = append(ids, s.clientID)
		}
	}
	return ids
}

// regroup follows any change in a group's members.
func (r *Registry) regroup(now time.Time, g *state) {
	before := g.census()
	g.seatMembers(now)
	g.findAudiences()
	for _, q := range g.queues {
		if q.regroup(); len(q.readers) == 0 && q.reset == nil && now.Sub(q.stillSince) >= memory {
			delete(g.queues, q.Queue)
		}
	}
	if g.census() != before {
		g.gathering.counted, r.uncounted[g] = now, true
	}
	g.beginHandOver(now)
	g.recheck()
	r.advance(now, g)
}

// seatMembers makes the next roster.
func (g *state) seatMembers(now time.Time) {
	conns := g.certainConns(now)
	slices.SortFunc(conns, func(a, b *conn) int {
		return cmp.Or(cmp.Compare(a.ClientID, b.ClientID), cmp.Compare(a.started, b.started), a.joined.Compare(b.joined))
	})
	g.next, g.inOrder = nil, slices.ContainsFunc(g.absentees, absentee.keepsOrder)
	for i, c := range conns {
		// Those that do not say when they started come first, and join the oldest that does.
		if i == 0 || c.ClientID != conns[i-1].ClientID || conns[i-1].started != 0 && c.started != conns[i-1].started {
			g.next = append(g.next, seat{clientID: c.ClientID, speaker: c})
		}
		c.nextRank = len(g.next) - 1
		if s := &g.next[c.nextRank]; !c.seen.Before(s.speaker.seen) {
			s.speaker = c
		}
		g.inOrder = g.inOrder || c.keepsOrder()
	}

	ranks := slices.Repeat([]int{unranked}, len(g.next))
	for i := range g.next {
		g.next[i].cohort = g.cohortOf(g.next[i].speaker)
	}
	for _, c := range conns {
		c.cohort, ranks[c.nextRank] = g.next[c.nextRank].cohort, max(ranks[c.nextRank], c.rank)
	}
	for _, c := range conns {
		if c.rank == unranked {
			c.rank = ranks[c.nextRank] // Another connection of a member that clients know.
		}
	}
}

// cohortOf gives a queue one reader where order matters, whatever its filter.
func (g *state) cohortOf(c *conn) uint64 {
	if g.inOrder {
		return c.prints.topics
	}
	return c.prints.filters
}

// List returns the client ids among which a connection should divide the group's
// queues. Or it returns how long to wait, for a request that came at a given time,
// unless the connection is told to recheck first.
func (r *Registry) List(now, came time.Time, client Client, group string) (ids []string, wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.groups[group]
	if g == nil {
		return nil, 0
	}
	c, patience := r.connect(client, g), max(came.Add(maxListWait).Sub(now), 0)
	if g.gathering.hear(now); g.gathering.isOn() {
		// Any answer could make it drop queues. It keeps them if its request times out.
		return nil, maxListWait
	}
	if c.guest && !g.roster.isPlain() {
		host, awaited := g.hostOf(c)
		if awaited && patience > 0 {
			return nil, patience
		}
		c = cmp.Or(host, c)
	}
	switch {
	case c.rank != unranked:
		g.noteAsked(now, c)
		return g.roster.listFor(c.rank), 0
	case !c.guest && patience > 0:
		return nil, patience
	}
	return g.roster.listWithout(c.ClientID), 0
}
