package rebalance

import (
	"time"
)

// Sync asks for a member's part of a generation. The group keeps its bytes.
type Sync struct {
	Identity
	Generation int32
	// ProtocolType and Protocol are checked unless they are empty.
	ProtocolType, Protocol string
	// Assignments are by member id. Only the leader's count.
	Assignments map[string][]byte
}

// Synced is the answer to a Sync.
type Synced struct {
	Header
	Assignment []byte
}

// Sync calls answer once: at once, or from a later call when the leader has assigned.
func (g *Group) Sync(now time.Time, s Sync, room Room, answer func(Synced, error)) {
	m, err := g.findIn(s.Generation, s.Identity)
	switch {
	case err != nil:
		answer(Synced{}, err)
	case s.ProtocolType != "" && s.ProtocolType != g.header.ProtocolType, s.Protocol != "" && s.Protocol != g.header.Protocol:
		answer(Synced{}, ErrInconsistent)
	case g.header.State == Preparing:
		answer(Synced{}, ErrRebalancing)
	case g.header.State == Stable:
		m.synced = true
		g.renew(now, m)
		answer(Synced{g.header, m.Assignment}, nil)
	default:
		m.refuse(ErrRebalancing) // An earlier request, from a connection that it has given up.
		if m.synced, m.onSynced = true, answer; m.ID == g.header.Leader {
			g.assign(now, m, s.Assignments, room)
		}
	}
}

func (g *Group) assign(now time.Time, leader *member, assignments map[string][]byte, room Room) {
	partOf := func(m *member) []byte {
		if g.header.Paused {
			return noPartitions
		}
		return assignments[m.ID]
	}
	more := 0
	for _, m := range g.members {
		more += len(partOf(m)) - len(m.Assignment)
	}
	if err := g.checkRoom(room, more); err != nil {
		leader.refuse(err)
		g.renew(now, leader)
		g.prepare(now)
		return
	}
	g.header.State = Stable
	for _, m := range g.members {
		g.change(m, func() { m.Assignment = partOf(m) })
		if answer := m.onSynced; answer != nil {
			m.onSynced = nil
			g.renew(now, m)
			answer(Synced{g.header, m.Assignment}, nil)
		}
	}
}

// Heartbeat keeps a member's session, and tells it when to join again.
func (g *Group) Heartbeat(now time.Time, who Identity, generation int32) error {
	m, err := g.findIn(generation, who)
	if err != nil {
		return err
	}
	if g.renew(now, m); g.header.State == Preparing {
		return ErrRebalancing
	}
	return nil
}

// MayCommit says why offsets must not be stored. A caller without a generation, who
// assigns partitions by hand or resets the group, may commit only while it has no members.
func (g *Group) MayCommit(now time.Time, who Identity, generation int32) error {
	if generation < 0 && len(g.members) == 0 && who.ID == "" {
		return nil
	}
	if generation < 0 && who.ID == "" {
		return ErrUnknownMember
	}
	m, err := g.findIn(generation, who)
	if err != nil {
		return err
	}
	if g.header.State == Completing {
		return ErrRebalancing
	}
	g.renew(now, m)
	return nil
}

// Leave removes a member. An operator may name a static one by its instance alone.
func (g *Group) Leave(now time.Time, who Identity, reason string) error {
	if _, promised := g.promised[who.ID]; promised {
		delete(g.promised, who.ID)
		return nil
	}
	if holder := g.byInstance[who.InstanceID]; holder != nil && who.ID == "" {
		who.ID = holder.ID
	}
	m, err := g.find(who)
	if err != nil {
		return err
	}
	g.remove(now, m, Left, reason)
	g.prepare(now)
	g.advance(now)
	return nil
}
