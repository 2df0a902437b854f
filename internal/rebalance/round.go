package rebalance

import (
	"maps"
	"slices"
	"time"
)

// gatherTime is how long a group that was empty waits after each newcomer for the
// next, so that a fleet that starts together needs one round.
const gatherTime = 500 * time.Millisecond

// prepare begins a round, unless joins are being awaited already.
func (g *Group) prepare(now time.Time) {
	if g.header.State == Preparing {
		return
	}
	for _, m := range g.members {
		if m.onSynced != nil {
			m.refuse(ErrRebalancing)
			g.renew(now, m)
		}
	}
	g.header.State = Preparing
	g.setDeadline(now)
}

func (g *Group) setDeadline(now time.Time) {
	longest := gatherTime
	for _, m := range g.members {
		longest = max(longest, m.RebalanceTimeout)
	}
	g.deadline = now.Add(longest)
	g.wakeAt(g.deadline)
}

func hasJoined(m *member) bool { return m.onJoined != nil }

func isAbsent(m *member) bool { return m.onJoined == nil }

// advance makes the next generation if there is nobody left to wait for.
func (g *Group) advance(now time.Time) {
	if g.header.State != Preparing {
		return
	}
	if len(g.members) > 0 && now.Before(g.deadline) && (now.Before(g.gathered) || slices.ContainsFunc(g.members, isAbsent)) {
		return
	}
	// A static member keeps its place for as long as its session lasts.
	g.removeAll(now, Late, func(m *member) bool { return isAbsent(m) && m.InstanceID == "" })
	g.gathered = time.Time{}
	first := slices.IndexFunc(g.members, hasJoined)
	switch {
	case len(g.members) == 0:
		g.header = Header{State: Empty, Generation: g.header.Generation + 1, ProtocolType: g.header.ProtocolType}
		g.deadline = time.Time{}
	case first < 0:
		g.setDeadline(now)
	default:
		if leader := g.byID[g.header.Leader]; leader == nil || isAbsent(leader) {
			g.header.Leader = g.members[first].ID
		}
		g.beginGeneration(now)
	}
}

func (g *Group) beginGeneration(now time.Time) {
	g.header.State, g.header.Protocol = Completing, g.vote()
	g.header.Generation++
	g.setDeadline(now)
	for _, m := range g.members {
		// A static member that is away owes no sync.
		if m.synced = isAbsent(m); !m.admitted {
			g.change(m, func() { m.admitted = true })
		}
		if answer := m.onJoined; answer != nil {
			m.onJoined = nil
			g.renew(now, m)
			answer(g.joined(m), nil)
		}
	}
}

// vote returns the protocol that most members prefer, of those that all support.
// The oldest member's order breaks a tie.
func (g *Group) vote() (winner string) {
	var candidates []string
	for _, p := range g.members[0].Protocols {
		if g.allSupport(p.Name, nil) {
			candidates = append(candidates, p.Name)
		}
	}
	votes := map[string]int{}
	for _, m := range g.members {
		votes[slices.MinFunc(candidates, func(a, b string) int { return m.rankOf(a) - m.rankOf(b) })]++
	}
	return slices.MaxFunc(candidates, func(a, b string) int { return votes[a] - votes[b] })
}

func (g *Group) removeAll(now time.Time, how Way, goes func(*member) bool) (removed bool) {
	for _, m := range slices.Clone(g.members) {
		if goes(m) {
			g.remove(now, m, how, "")
			removed = true
		}
	}
	return removed
}

// Tick does what has become due.
func (g *Group) Tick(now time.Time) {
	maps.DeleteFunc(g.promised, func(_ string, lapses time.Time) bool { return !now.Before(lapses) })
	g.forgetDepartures(now)
	lost := g.removeAll(now, Expired, func(m *member) bool { return m.mayExpire() && !now.Before(m.expires) })
	if g.header.State != Preparing && !g.deadline.IsZero() && !now.Before(g.deadline) {
		lost = g.removeAll(now, Late, func(m *member) bool { return !m.synced }) || lost
		g.deadline = time.Time{}
	}
	if lost {
		g.prepare(now)
	}
	g.advance(now)
	g.findDue(now)
}

func (g *Group) findDue(now time.Time) {
	g.due = time.Time{}
	for _, t := range [...]time.Time{g.deadline, g.gathered} {
		if t.After(now) {
			g.wakeAt(t)
		}
	}
	for _, lapses := range g.promised {
		g.wakeAt(lapses)
	}
	for _, m := range g.members {
		if m.mayExpire() {
			g.wakeAt(m.expires)
		}
	}
	if len(g.departures) > 0 {
		g.wakeAt(g.departures[0].Time.Add(departureMemory))
	}
}
