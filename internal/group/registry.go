// Package group knows which consumers are online and what each subscribes to.
//
// None of this is stored: clients say it again with every heartbeat. Methods take
// the time as an argument and do no I/O.
package group

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/filter"
)

// Timeout is how long a member lasts without a heartbeat. Clients send one every 30 s.
const Timeout = 120 * time.Second

// Client is one connection of a client.
type Client interface {
	// GroupChanged asks the client to divide the group's queues anew. It must not block.
	GroupChanged(group string)
}

// Subscription is what one member wants of one topic.
type Subscription struct {
	Broadcast bool
	// Version rises when the member changes anything. Clients take it from their clocks.
	Version int64
	Filter  filter.Filter
	Invalid error // Why the expression has no Filter.
}

// Member is a client's place in a group.
type Member struct {
	ClientID      string
	Subscriptions map[string]Subscription // By topic.
	// Load is a measure of its memory.
	Load int

	seen time.Time
}

// Registry holds the members of all groups. Its zero value is ready for concurrent use.
type Registry struct {
	mu      sync.RWMutex
	groups  map[string]map[Client]Member
	clients map[Client]map[string]bool
	loads   map[Client]int
}

// Join adds or renews a member, and tells the group if that changes its work.
func (r *Registry) Join(now time.Time, client Client, group string, m Member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old, known := r.groups[group][client]
	m.seen = now
	put(&r.groups, group, client, m)
	put(&r.clients, client, group, true)
	r.addLoad(client, m.Load-old.Load)
	sameTopics := maps.EqualFunc(old.Subscriptions, m.Subscriptions, func(_, _ Subscription) bool { return true })
	if !known || old.ClientID != m.ClientID || !sameTopics {
		r.notify(group)
	}
}

// Load returns the sum of a client's loads outside one group.
func (r *Registry) Load(client Client, except string) int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.loads[client] - r.groups[except][client].Load
}

func (r *Registry) addLoad(client Client, load int) {
	if r.loads == nil {
		r.loads = map[Client]int{}
	}
	if r.loads[client] += load; r.loads[client] == 0 {
		delete(r.loads, client)
	}
}

// Leave removes a client from a group, whichever of its connections joined.
func (r *Registry) Leave(group, clientID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.removeWhere(group, func(_ Client, m Member) bool { return m.ClientID == clientID })
}

// Disconnect removes a connection from all its groups.
func (r *Registry) Disconnect(client Client) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for group := range r.clients[client] {
		r.removeWhere(group, func(c Client, _ Member) bool { return c == client })
	}
}

// Expire removes the members that have been silent for Timeout.
func (r *Registry) Expire(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for group := range r.groups {
		r.removeWhere(group, func(_ Client, m Member) bool { return now.Sub(m.seen) >= Timeout })
	}
}

// Notify asks a group's members to divide its queues anew.
func (r *Registry) Notify(group string) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	r.notify(group)
}

// ClientIDs returns a group's clients, sorted. One that has reconnected counts
// once, or a share of the queues would go to its dead connection.
func (r *Registry) ClientIDs(group string) []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	var ids []string
	for _, m := range r.groups[group] {
		ids = append(ids, m.ClientID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Subscription returns the client's own subscription to a topic or, if it is not
// a member, the newest of its group.
func (r *Registry) Subscription(client Client, group, topic string) (newest Subscription, found bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if m, isMember := r.groups[group][client]; isMember {
		newest, found = m.Subscriptions[topic]
		return newest, found
	}
	for _, m := range r.groups[group] {
		if s, ok := m.Subscriptions[topic]; ok && (!found || s.Version > newest.Version) {
			newest, found = s, true
		}
	}
	return newest, found
}

func (r *Registry) removeWhere(group string, leaves func(Client, Member) bool) {
	changed := false
	for client, m := range r.groups[group] {
		if leaves(client, m) {
			remove(r.groups, group, client)
			remove(r.clients, client, group)
			r.addLoad(client, -m.Load)
			changed = true
		}
	}
	if changed {
		r.notify(group)
	}
}

func (r *Registry) notify(group string) {
	for client := range r.groups[group] {
		client.GroupChanged(group)
	}
}

func put[A, B comparable, V any](m *map[A]map[B]V, a A, b B, value V) {
	if *m == nil {
		*m = map[A]map[B]V{}
	}
	if (*m)[a] == nil {
		(*m)[a] = map[B]V{}
	}
	(*m)[a][b] = value
}

func remove[A, B comparable, V any](m map[A]map[B]V, a A, b B) {
	if delete(m[a], b); len(m[a]) == 0 {
		delete(m, a)
	}
}
