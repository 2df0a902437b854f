package nameserver

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
	"unique"

	"golang.org/x/time/rate"
)

const (
	maxGroups = 1024
	// maxWeight bounds the topics of all groups: some 7 million with usual names.
	maxWeight = 512 << 20
)

var errUnknownMember = errors.New("these are only changes, and this name server lacks what went before; register in full")

var errRegistryFull = fmt.Errorf("a name server holds %d broker groups and %d MiB of topics at most; split the cluster", maxGroups, maxWeight>>20)

// Registry is a separate name server. It keeps nothing on disk and knows no other:
// all that it says, brokers have told it.
type Registry struct {
	log        *slog.Logger
	complaints rate.Sometimes
	// warm is when every broker has had time to register.
	warm      time.Time
	admission Admission
	vouchers  vouchers
	checks    *checkQueue

	mu     sync.RWMutex
	groups []*group // By name.
}

// NewRegistry returns a registry that guesses no route until warmUp has passed.
func NewRegistry(warmUp time.Duration, admission Admission, log *slog.Logger) *Registry {
	return &Registry{log: log, admission: admission, checks: newCheckQueue(), warm: time.Now().Add(warmUp), complaints: rate.Sometimes{First: 20, Interval: 10 * time.Second}}
}

func (r *Registry) find(name string) (at int, g *group) {
	at, found := slices.BinarySearchFunc(r.groups, name, func(g *group, name string) int { return strings.Compare(g.name, name) })
	if found {
		g = r.groups[at]
	}
	return at, g
}

// memberAt returns a live member. Where several share an address, it prefers the visitor's own.
func (r *Registry) memberAt(name, address string, via *visitor, now time.Time) (g *group, found *member) {
	if _, g = r.find(name); g == nil {
		return nil, nil
	}
	for _, m := range g.members {
		if m.address == address && m.isLive(now) && (found == nil || m.via == via) {
			found = m
		}
	}
	return g, found
}

// register returns a copy of the group's master, if it has one.
func (r *Registry) register(reg *registration) (master member, err error) {
	added := reg.topics.weight()
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	g, earlier := r.memberAt(reg.name, reg.address, reg.via, now)
	// Apache's brokers send one topic alone when only that has changed.
	if reg.own.Partial && (earlier == nil || earlier.via != reg.via || earlier.id != masterID) || reg.own.Group == 0 && earlier == nil && len(reg.topics) == 1 {
		return member{}, errUnknownMember
	}
	if g != nil {
		if err := g.admits(reg, now); err != nil {
			if earlier != nil && earlier.via == reg.via {
				g.remove(func(m *member) bool { return m == earlier })
			}
			return member{}, err
		}
	}
	if err := r.makeRoom(g, added, now); err != nil {
		return member{}, err
	}
	if at, old := r.find(reg.name); old == nil {
		g = &group{name: reg.name, id: reg.own.Group}
		r.groups = slices.Insert(r.groups, at, g)
	} else if !old.isHome(reg) {
		*g = group{name: reg.name, id: reg.own.Group}
	}
	if earlier == nil || earlier.id != reg.id {
		r.log.Info("a broker has registered", "name", reg.name, "id", reg.id, "address", reg.address, "topics", len(reg.topics))
	}
	g.take(reg, now)
	if m := g.master(now); m != nil {
		master = *m
	}
	return master, nil
}

// makeRoom forgets groups that are down, before it refuses one that is up.
func (r *Registry) makeRoom(own *group, added int, now time.Time) error {
	for {
		weight, oldest := added, -1
		for i, g := range r.groups {
			weight += g.weight
			if g != own && !g.isLive(now) && (oldest < 0 || g.termHeard.Before(r.groups[oldest].termHeard)) {
				oldest = i
			}
		}
		if weight <= maxWeight && (own != nil || len(r.groups) < maxGroups) {
			return nil
		}
		if oldest < 0 {
			return errRegistryFull
		}
		r.groups = slices.Delete(r.groups, oldest, oldest+1)
	}
}

// renew notes a sign of life from a member's own connection. It returns the version
// of the member at that address, whoever asks.
func (r *Registry) renew(name, address string, via *visitor) (version *dataVersion, own bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	g, m := r.memberAt(name, address, via, now)
	if m == nil {
		return nil, false
	}
	if own = m.via == via; own {
		if m.heard = now; m.current {
			g.termHeard = now
		}
	}
	return new(m.version), own
}

// withdraw takes members out of the routes. A drained group goes for good with its last.
func (r *Registry) withdraw(gone func(*group, *member) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.groups = slices.DeleteFunc(r.groups, func(g *group) bool {
		g.remove(func(m *member) bool {
			leaves := gone(g, m)
			if leaves {
				r.log.Info("a broker has left", "name", g.name, "id", m.id, "address", m.address)
			}
			return leaves
		})
		return g.draining && len(g.members) == 0 && !g.topics.haveKeys()
	})
}

// deleteTopic leaves alone our own live groups, whose word on their topics is complete.
func (r *Registry) deleteTopic(topic, cluster string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name, now := unique.Make(topic), time.Now()
	for _, g := range r.groups {
		if (cluster == "" || cluster == g.cluster) && (g.id == 0 || !g.isLive(now)) {
			g.drop(name)
		}
	}
}
