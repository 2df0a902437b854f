package rebalance

import (
	"bytes"
	"net/netip"
	"slices"
	"time"
)

// Protocol is a way to divide the work, with what a member tells the leader for it.
type Protocol struct {
	Name     string `json:"name"`
	Metadata []byte `json:"metadata"`
}

// Client is who sends a request.
type Client struct {
	ClientID string `json:"clientId"`
	// Address has the port, and so tells one connection from the next.
	Address string `json:"address"`
	Account string `json:"account,omitempty"`
}

// Host returns the client's IP address.
func (c Client) Host() netip.Addr {
	address, _ := netip.ParseAddrPort(c.Address)
	return address.Addr()
}

// Identity names a member. Only a static one has an InstanceID.
type Identity struct {
	ID         string `json:"id"`
	InstanceID string `json:"instanceId,omitempty"`
}

// Terms are what a member states each time that it joins.
type Terms struct {
	Client
	SessionTimeout time.Duration `json:"sessionTimeout"`
	// RebalanceTimeout is max.poll.interval.ms in the clients that have such a setting.
	RebalanceTimeout time.Duration `json:"rebalanceTimeout"`
	// Protocols begin with the one that it prefers.
	Protocols []Protocol `json:"protocols"`
}

// Member is what is saved of a member.
type Member struct {
	Identity
	Terms
	Joined time.Time `json:"joined"`
	// Assignment is the last that it was given, also while the next is being made.
	Assignment []byte `json:"assignment"`
}

// Metadata returns what the member has stated for a protocol.
func (t *Terms) Metadata(protocol string) []byte {
	if at := t.rankOf(protocol); at >= 0 {
		return t.Protocols[at].Metadata
	}
	return nil
}

func (t *Terms) rankOf(protocol string) int {
	return slices.IndexFunc(t.Protocols, func(p Protocol) bool { return p.Name == protocol })
}

func sameProtocols(a, b []Protocol) bool {
	return slices.EqualFunc(a, b, func(a, b Protocol) bool { return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata) })
}

type member struct {
	Member
	// admitted says that it has been part of a generation. Only then is it saved.
	admitted bool
	synced   bool
	expires  time.Time

	onJoined func(Joined, error)
	onSynced func(Synced, error)
}

func (m *member) isParked() bool { return m.onJoined != nil || m.onSynced != nil }

// mayExpire spares a member that cannot send heartbeats because it waits for us. A
// newcomer's wait is bounded, since its client may have given up and come again.
func (m *member) mayExpire() bool { return !m.isParked() || !m.admitted }

func (m *member) refuse(reason error) {
	if m.onJoined != nil {
		m.onJoined(Joined{}, reason)
	}
	if m.onSynced != nil {
		m.onSynced(Synced{}, reason)
	}
	m.onJoined, m.onSynced = nil, nil
}

func (g *Group) renew(now time.Time, m *member) {
	m.expires = now.Add(m.SessionTimeout)
	g.wakeAt(m.expires)
}

// find checks the instance first, so that a process that has been replaced stops.
func (g *Group) find(who Identity) (*member, error) {
	m := g.byID[who.ID]
	switch holder := g.byInstance[who.InstanceID]; {
	case holder != nil && holder != m:
		return nil, ErrFenced
	case m == nil, holder == nil && who.InstanceID != "":
		return nil, ErrUnknownMember
	}
	return m, nil
}

func (g *Group) findIn(generation int32, who Identity) (*member, error) {
	m, err := g.find(who)
	if err == nil && (generation != g.header.Generation || !m.admitted) {
		return nil, ErrIllegalGeneration
	}
	return m, err
}

func (g *Group) add(m *member) {
	g.members, g.byID[m.ID] = append(g.members, m), m
	if m.InstanceID != "" {
		g.byInstance[m.InstanceID] = m
	}
	g.size += m.size()
}

// change is the one way to alter what is saved of a member.
func (g *Group) change(m *member, alter func()) {
	g.size -= m.size()
	alter()
	g.size += m.size()
	if m.admitted {
		g.unsaved[m.ID] = true
	}
}

func (g *Group) remove(now time.Time, m *member, how Way, reason string) {
	m.refuse(ErrUnknownMember)
	g.members = slices.DeleteFunc(g.members, func(other *member) bool { return other == m })
	delete(g.byID, m.ID)
	delete(g.byInstance, m.InstanceID)
	if g.size -= m.size(); m.admitted {
		g.unsaved[m.ID] = true
		g.noteDeparture(now, m, how, reason)
	}
}
