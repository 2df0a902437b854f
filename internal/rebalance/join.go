package rebalance

import (
	"fmt"
	"slices"
	"time"
)

// newcomerPatience is how long a member's first join may wait for the others.
const newcomerPatience = 5 * time.Minute

// Join asks for a place in the next generation. The group keeps its bytes.
type Join struct {
	// Identity has no ID the first time, and FreshID is then the one that it gets.
	Identity
	FreshID string
	Terms
	ProtocolType string
	// TwoSteps says that the client understands ErrIDRequired, so that a first join
	// that it repeats leaves no member behind.
	TwoSteps bool
	// MaySkip says that it understands SkipAssignment.
	MaySkip bool
}

// Joined is the answer to a Join. With ErrIDRequired it has only the MemberID.
type Joined struct {
	Header
	MemberID string
	// Members are for the leader alone.
	Members        []Member
	SkipAssignment bool
}

// Join calls answer once: at once, or from a later call when the round is complete.
func (g *Group) Join(now time.Time, j Join, room Room, answer func(Joined, error)) {
	m, err := g.admit(&j, room)
	switch {
	case err != nil:
		answer(Joined{}, err)
	case m == nil && j.ID == "" && j.InstanceID == "" && j.TwoSteps:
		g.promised[j.FreshID] = now.Add(j.SessionTimeout)
		g.wakeAt(g.promised[j.FreshID])
		answer(Joined{MemberID: j.FreshID}, ErrIDRequired)
	case m == nil:
		g.joinNewcomer(now, &j, answer)
	case j.ID == "":
		g.replace(now, m, &j, answer)
	default:
		g.rejoin(now, m, &j, answer)
	}
}

// admit returns the member that joins again or is replaced, or nil for a newcomer.
func (g *Group) admit(j *Join, room Room) (m *member, err error) {
	if err := j.check(); err != nil {
		return nil, err
	}
	_, promised := g.promised[j.ID]
	if promised = promised && j.InstanceID == ""; j.ID == "" {
		m = g.byInstance[j.InstanceID]
	} else if !promised {
		if m, err = g.find(j.Identity); err != nil {
			return nil, err
		}
	}
	if len(g.members) > 0 && j.ProtocolType != g.header.ProtocolType ||
		!slices.ContainsFunc(j.Protocols, func(p Protocol) bool { return g.allSupport(p.Name, m) }) {
		return nil, fmt.Errorf("%w: they are of type %q, and need an assignor in common; see partition.assignment.strategy", ErrInconsistent, g.header.ProtocolType)
	}
	more := j.size()
	if m != nil {
		more -= m.Terms.size()
	} else if !promised && len(g.members)+len(g.promised) >= MaxMembers {
		return nil, fmt.Errorf("%w: it has %d members at most", ErrFull, MaxMembers)
	}
	return m, g.checkRoom(room, more)
}

func (g *Group) allSupport(protocol string, except *member) bool {
	return !slices.ContainsFunc(g.members, func(m *member) bool { return m != except && m.rankOf(protocol) < 0 })
}

func (g *Group) joinNewcomer(now time.Time, j *Join, answer func(Joined, error)) {
	m := &member{Member: Member{Identity: j.Identity, Terms: j.Terms, Joined: now}, expires: now.Add(newcomerPatience)}
	if delete(g.promised, j.ID); j.ID == "" {
		m.ID = j.FreshID
	}
	g.header.ProtocolType = j.ProtocolType
	g.noteReturn(j.Client)
	g.add(m)
	g.wakeAt(m.expires)
	if g.header.State == Empty || now.Before(g.gathered) {
		g.gathered = now.Add(gatherTime)
		g.wakeAt(g.gathered)
	}
	g.park(now, m, answer)
}

func (g *Group) rejoin(now time.Time, m *member, j *Join, answer func(Joined, error)) {
	unchanged := sameProtocols(m.Protocols, j.Protocols)
	g.change(m, func() { m.Terms = j.Terms })
	// A leader joins again when it has seen a topic change. The others have only lost their answer.
	if unchanged && (g.header.State == Completing || g.header.State == Stable && m.ID != g.header.Leader) {
		g.renew(now, m)
		answer(g.joined(m), nil)
		return
	}
	g.park(now, m, answer)
}

// replace gives a static member's place to its new process, and fences the old one.
func (g *Group) replace(now time.Time, m *member, j *Join, answer func(Joined, error)) {
	formerID, formerMetadata := m.ID, m.Metadata(g.header.Protocol)
	if m.refuse(ErrFenced); m.admitted {
		g.unsaved[formerID] = true
		g.noteDeparture(now, m, Replaced, "")
		g.noteReturn(j.Client)
	}
	delete(g.byID, formerID)
	g.change(m, func() { m.ID, m.Terms, m.Joined = j.FreshID, j.Terms, now })
	if g.byID[m.ID] = m; g.header.Leader == formerID {
		g.header.Leader = m.ID
	}
	// While the group is completing, the leader is assigning to the former id.
	if g.header.State != Stable || g.vote() != g.header.Protocol ||
		g.header.ProtocolType == Consumers && !slices.Equal(Subscription(formerMetadata), Subscription(m.Metadata(g.header.Protocol))) {
		g.park(now, m, answer)
		return
	}
	g.renew(now, m)
	joined := g.joined(m)
	if m.ID == g.header.Leader {
		// A stable group would ignore its assignment. An older client is spared making one by not being told that it leads.
		if joined.SkipAssignment = j.MaySkip; !j.MaySkip {
			joined.Leader, joined.Members = formerID, nil
		}
	}
	answer(joined, nil)
}

func (g *Group) park(now time.Time, m *member, answer func(Joined, error)) {
	m.refuse(ErrRebalancing) // An earlier request, from a connection that it has given up.
	m.onJoined = answer
	g.prepare(now)
	g.advance(now)
}

func (g *Group) joined(m *member) Joined {
	joined := Joined{Header: g.header, MemberID: m.ID}
	if m.ID == g.header.Leader {
		joined.Members = g.Members()
	}
	return joined
}
