package pop

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/share"
)

const (
	// memberTimeout is how long a member lasts without a sign of life.
	memberTimeout = 2 * time.Minute
	// reconnectTime is that after its connection has broken. It has room for one heartbeat.
	reconnectTime = 15 * time.Second

	// MaxMemberLoad bounds all members and their subscriptions together. Accounts share it.
	MaxMemberLoad = 1 << 20
)

// Member is a client that receives for a group.
type Member struct {
	ClientID, Address, Release string
	Push                       bool
	Joined                     time.Time
	// Subscriptions are by topic, and in canonical form.
	Subscriptions map[string]filter.Expression

	expires time.Time
	holder  *Holder
	share   *share.Holder
}

// Sharer names the share that a group's members count against, or is empty where there are no accounts.
type Sharer func(group string) string

// grow reports whether there is room for a change of load.
func (m *Member) grow(added int) bool {
	if added <= 0 {
		m.share.Return(int64(-added))
		return true
	}
	return m.share.Take(int64(added))
}

func (m *Member) load() int {
	load := 1
	for _, e := range m.Subscriptions {
		load += e.Weight()
	}
	return load
}

// Members knows who is online. Nothing here is stored, and its zero value is ready.
// It is safe for concurrent use.
type Members struct {
	mu     sync.Mutex
	groups map[string]map[string]*Member
	load   share.Pool
}

// Join adds or renews a member, and returns its subscriptions, which stay as they
// were if it states nil. It returns nil if there is no room.
func (all *Members) Join(now time.Time, group string, sharer Sharer, stated Member) map[string]filter.Expression {
	all.mu.Lock()
	defer all.mu.Unlock()
	m := all.renew(now, group, sharer, stated)
	if m == nil {
		return nil
	}
	if m.Push = m.Push || stated.Push; stated.Subscriptions != nil {
		if !m.grow(stated.load() - m.load()) {
			return nil
		}
		m.Subscriptions = stated.Subscriptions
	}
	return maps.Clone(m.Subscriptions)
}

// Receives is Join for a member that has shown one of its subscriptions. It returns
// a Holder for all its leases to share, or nil if there is no room.
func (all *Members) Receives(now time.Time, group string, sharer Sharer, stated Member, topic string, e filter.Expression) *Holder {
	all.mu.Lock()
	defer all.mu.Unlock()
	m := all.renew(now, group, sharer, stated)
	if m == nil {
		return nil
	}
	m.Push = m.Push || stated.Push
	if old, known := m.Subscriptions[topic]; old != e {
		added := e.Weight()
		if known {
			added -= old.Weight()
		}
		if !m.grow(added) {
			return nil
		}
		m.Subscriptions[topic] = e
	}
	return m.holder
}

func (all *Members) renew(now time.Time, group string, sharer Sharer, stated Member) *Member {
	m := all.groups[group][stated.ClientID]
	if m == nil {
		if all.groups == nil {
			all.groups, all.load.Limit = map[string]map[string]*Member{}, MaxMemberLoad
		}
		m = &Member{
			ClientID: stated.ClientID, Joined: now, Subscriptions: map[string]filter.Expression{},
			holder: &Holder{ClientID: stated.ClientID}, share: all.load.Of(sharer(group)),
		}
		if !m.grow(m.load()) {
			return nil
		}
		if all.groups[group] == nil {
			all.groups[group] = map[string]*Member{}
		}
		all.groups[group][m.ClientID] = m
	}
	m.Address, m.Release, m.expires = cmp.Or(stated.Address, m.Address), cmp.Or(stated.Release, m.Release), now.Add(memberTimeout)
	return m
}

// Has reports whether a client is a member.
func (all *Members) Has(group, clientID string) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.groups[group][clientID] != nil
}

// Leave removes a member, and reports whether it was one.
func (all *Members) Leave(group, clientID string) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	m := all.groups[group][clientID]
	if m != nil {
		all.remove(group, m)
	}
	return m != nil
}

func (all *Members) remove(group string, m *Member) {
	m.grow(-m.load())
	if delete(all.groups[group], m.ClientID); len(all.groups[group]) == 0 {
		delete(all.groups, group)
	}
}

// Disconnect has a member expire soon, unless it is heard again.
func (all *Members) Disconnect(now time.Time, group, clientID string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if m, soon := all.groups[group][clientID], now.Add(reconnectTime); m != nil && soon.Before(m.expires) {
		m.expires = soon
	}
}

// Expire removes the members that have been silent for too long, and returns their ids by group.
func (all *Members) Expire(now time.Time) map[string][]string {
	all.mu.Lock()
	defer all.mu.Unlock()
	expired := map[string][]string{}
	for group, members := range all.groups {
		for id, m := range members {
			if !now.Before(m.expires) {
				all.remove(group, m)
				expired[group] = append(expired[group], id)
			}
		}
	}
	return expired
}

// Groups returns those that have members.
func (all *Members) Groups() []string {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Collect(maps.Keys(all.groups))
}

// Count returns how many members a group has.
func (all *Members) Count(group string) int {
	all.mu.Lock()
	defer all.mu.Unlock()
	return len(all.groups[group])
}

// Of returns a group's members, sorted.
func (all *Members) Of(group string) (members []Member) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, m := range all.groups[group] {
		copied := *m
		copied.Subscriptions = maps.Clone(m.Subscriptions)
		members = append(members, copied)
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.ClientID, b.ClientID) })
	return members
}
