// Package group knows which consumers are online, and decides what each is told
// and fed, so that a group neither repeats nor skips messages.
//
// Clients divide the queues among themselves, from a list of members. So the broker
// has three levers: the list that it gives each connection, when it announces a new
// one, and how it answers pulls and commits.
//
// Nothing here is stored: clients say it again with every heartbeat. Methods take
// the time as an argument and do no I/O.
package group

import (
	"maps"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/filter"
)

const (
	// Timeout is how long a member lasts without a heartbeat. Clients send one every 30 s.
	Timeout = 120 * time.Second
	// MaxLoad bounds the groups and subscriptions of one connection together.
	MaxLoad = 20_000
)

// Registry holds all groups. It is safe for concurrent use.
type Registry struct {
	alarm func()

	mu       sync.Mutex
	groups   map[string]*state
	accounts map[Client]*account
	// unsettled are the groups that wait for something with a deadline.
	unsettled map[*state]bool
	alarmSet  bool
	// uncounted are the groups whose stored census may be out of date.
	uncounted map[*state]bool
}

// state is one group.
type state struct {
	name   string
	conns  map[Client]*conn
	queues map[Queue]*queue

	// roster is what clients know, and next is what is true.
	roster, next roster
	audiences    map[string]*audience // By topic, where its subscribers differ.
	absentees    []absentee
	inOrder      bool
	doubtUntil   time.Time // The first deadline for telling twins apart.
	nudgeAt      time.Time // When members should divide the queues though nothing has changed.
	// contested are the readers whose locks others want, and until when they are watched.
	contested map[*reader]time.Time
	handOver
	gathering gathering
	events    []Event
}

// NewRegistry returns an empty registry. Each time it calls alarm, which must not
// block, Advance has to be called a moment later.
func NewRegistry(alarm func()) *Registry {
	return &Registry{alarm: alarm, groups: map[string]*state{}, accounts: map[Client]*account{}, unsettled: map[*state]bool{}, uncounted: map[*state]bool{}}
}

func (r *Registry) group(name string) *state {
	g := r.groups[name]
	if g == nil {
		g = &state{name: name, conns: map[Client]*conn{}, queues: map[Queue]*queue{}}
		r.groups[name] = g
	}
	return g
}

// find returns nil for what is not known.
func (r *Registry) find(client Client, group string) (*state, *conn) {
	if g := r.groups[group]; g != nil {
		return g, g.conns[client]
	}
	return nil, nil
}

// connect returns a client's connection to a group, which starts as a guest.
func (r *Registry) connect(client Client, g *state) *conn {
	if c := g.conns[client]; c != nil {
		return c
	}
	a := r.accounts[client]
	if a == nil {
		a = &account{groups: map[string]*state{}}
		r.accounts[client] = a
	}
	c := &conn{client: client, account: a, guest: true, rank: unranked, nextRank: unranked, readers: map[Queue]*reader{}}
	g.conns[client], a.groups[g.name] = c, g
	return c
}

// Join adds or renews a member.
func (r *Registry) Join(now time.Time, client Client, group string, m Member) {
	prints := m.fingerprints()
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.group(group)
	c := r.connect(client, g)
	isNew := c.guest || c.ClientID != m.ClientID
	changed := isNew || c.prints != prints || c.Traits != m.Traits
	for name, reader := range c.readers {
		if _, stays := m.Subscriptions[name.Topic]; changed && !stays && c.subscribes(name.Topic) {
			g.dropReader(reader)
		}
	}
	c.account.load += m.Load - c.Load
	c.Member, c.guest, c.prints, c.seen = m, false, prints, now
	if isNew {
		c.joined, c.rank = now, unranked
		g.welcome(now, c)
	} else if c.unanswered {
		g.identify(c)
	}
	if changed {
		r.regroup(now, g)
	}
}

// Follow has a connection told to recheck when a group changes, member or not.
func (r *Registry) Follow(client Client, group string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.connect(client, r.group(group))
}

// Load returns the sum of a client's loads outside one group.
func (r *Registry) Load(client Client, except string) (load int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if a := r.accounts[client]; a != nil {
		load = a.load
	}
	if _, c := r.find(client, except); c != nil {
		load -= c.Load
	}
	return load
}

// Leave removes a client from a group, whichever of its connections joined. Its twins stay.
func (r *Registry) Leave(now time.Time, client Client, group, clientID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g, asker := r.find(client, group); g != nil {
		r.removeWhere(now, g, Left, func(c *conn) bool {
			return !c.guest && c.ClientID == clientID && (c.started == 0 || asker != nil && c.started == asker.started)
		})
	}
}

// Disconnect removes a connection from all its groups.
func (r *Registry) Disconnect(now time.Time, client Client) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if a := r.accounts[client]; a != nil {
		for _, g := range a.groups {
			r.removeWhere(now, g, Disconnected, func(c *conn) bool { return c.client == client })
		}
	}
}

// Tick is called each second. It removes the members that have been silent for
// Timeout, and forgets groups that have long been empty.
func (r *Registry) Tick(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, g := range r.groups {
		r.removeWhere(now, g, Expired, func(c *conn) bool { return !c.guest && now.Sub(c.seen) >= Timeout })
		if g.forgetAbsentees(now) {
			r.regroup(now, g)
		}
		if !g.nudgeAt.IsZero() && !now.Before(g.nudgeAt) {
			g.nudgeAt = time.Time{}
			g.notify()
		}
		if len(g.conns) == 0 && !g.isRemembered(now) && !now.Before(g.gathering.returnsEnd) && !r.unsettled[g] && !r.uncounted[g] {
			delete(r.groups, name)
		}
	}
}

func (r *Registry) removeWhere(now time.Time, g *state, why EventKind, leaves func(*conn) bool) {
	changed := false
	for client, c := range g.conns {
		if !leaves(c) {
			continue
		}
		for _, reader := range c.readers {
			g.dropReader(reader)
		}
		delete(g.conns, client)
		delete(c.account.groups, g.name)
		if c.account.load -= c.Load; len(c.account.groups) == 0 {
			delete(r.accounts, client)
		}
		if !c.guest {
			changed = true
			client.Recheck(g.name)
			if g.noteDeparture(now, c, why); why == Disconnected {
				g.noteAbsence(now, c)
			}
		}
	}
	if changed {
		r.regroup(now, g)
	}
}

// Notify asks a group's members to divide its queues anew.
func (r *Registry) Notify(group string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g := r.groups[group]; g != nil {
		g.notify()
	}
}

// Recheck wakes the waiting requests of a group's members and followers.
func (r *Registry) Recheck(group string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g := r.groups[group]; g != nil {
		g.recheck()
	}
}

// Subscription returns the client's own subscription to a topic or, if it is not
// a member, the newest of its group.
func (r *Registry) Subscription(client Client, group, topic string) (newest Subscription, broadcast, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	g, own := r.find(client, group)
	if own != nil && !own.guest {
		newest, found = own.Subscriptions[topic]
		return newest, own.Broadcast, found
	}
	if g != nil {
		for _, c := range g.conns {
			if s, ok := c.Subscriptions[topic]; ok && (!found || s.Version > newest.Version) {
				newest, broadcast, found = s, c.Broadcast, true
			}
		}
	}
	return newest, broadcast, found
}

// ClientID returns the id under which a connection is a member of a group.
func (r *Registry) ClientID(client Client, group string) (id string, isMember bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, c := r.find(client, group); c != nil && !c.guest {
		return c.ClientID, true
	}
	return "", false
}

// RenewVersion raises the version of a member's subscription, if that is all that has changed.
func (r *Registry) RenewVersion(client Client, group, topic string, canonical filter.Expression, version int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, c := r.find(client, group)
	if c == nil {
		return
	}
	if s, found := c.Subscriptions[topic]; found && s.Expression == canonical && s.Version < version {
		s.Version = version
		c.Subscriptions = maps.Clone(c.Subscriptions)
		c.Subscriptions[topic] = s
	}
}

func (g *state) notify() {
	for client, c := range g.conns {
		if !c.guest {
			client.GroupChanged(g.name)
		}
	}
}

func (g *state) recheck() {
	for client := range g.conns {
		client.Recheck(g.name)
	}
}
