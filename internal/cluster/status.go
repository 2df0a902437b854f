package cluster

import (
	"context"
	"time"
)

// Status is the group as one member finds it by asking all.
type Status struct {
	Group uint64 `json:"group,string"`
	Epoch uint64 `json:"epoch"`
	Term  uint64 `json:"term"`
	Level int    `json:"level"`
	// Leader is an address, and empty if there is no leader or it is alone.
	Leader string `json:"leader"`
	// LastChange is the time of the newest entry that the member who was asked has applied.
	LastChange time.Time      `json:"lastChange,omitzero"`
	Members    []MemberStatus `json:"members"`
}

// MemberStatus is what a member has said of itself, or why it has not.
type MemberStatus struct {
	Member
	// Asked marks the member that answers.
	Asked   bool   `json:"asked,omitempty"`
	Role    Role   `json:"role,omitempty"`
	Applied uint64 `json:"applied"`
	// Copied and ToCopy are bytes, while its role is Copying.
	Copied  int64  `json:"copied,omitempty"`
	ToCopy  int64  `json:"toCopy,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Status asks every member or, before there is a group, every peer.
func (n *Node) Status(ctx context.Context) Status {
	v, own := n.View(), n.hello()
	s, members := Status{Group: v.Group, Epoch: v.Epoch, Term: v.Term}, v.Members
	if v.roster != nil {
		s.Level = v.roster.Level
	} else {
		for _, address := range own.Peers {
			members = append(members, Member{Address: address})
		}
	}
	if v.Leader != nil {
		s.Leader = v.Leader.Address
	}
	_ = n.use(func(t *Tenure) error {
		if last := t.store.LastTime(); last != 0 {
			s.LastChange = time.UnixMilli(last).UTC()
		}
		return nil
	})
	greetings := n.greet(ctx, addressesOf(members)...)
	for _, m := range members {
		g := greetings[m.Address]
		if m.ID == own.ID {
			g = greeting{hello: &own}
		}
		if m.ID == 0 && g.err == nil {
			m.ID, m.Card = g.ID, g.Card
		}
		status := MemberStatus{Member: m, Asked: m.ID == own.ID, Problem: g.problem(m)}
		if status.Problem == "" {
			status.Role, status.Applied, status.Copied, status.ToCopy = g.Role, g.Applied, g.Copied, g.ToCopy
		}
		s.Members = append(s.Members, status)
	}
	return s
}
