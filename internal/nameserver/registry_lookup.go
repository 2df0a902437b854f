package nameserver

import (
	"fmt"
	"net/netip"
	"slices"
	"time"
	"unique"

	"github.com/apogeemq/apogee/internal/broker"
)

// templateTopic is what producers ask for when their topic has no route.
const templateTopic = "TBW102"

// holding is a group that has a topic.
type holding struct {
	*group
	share
	live bool
}

func (r *Registry) route(topic string, client netip.Addr) (*Route, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	name, now := unique.Make(topic), time.Now()
	var holdings []holding
	for _, g := range r.groups {
		if s, has := g.topics[name]; has {
			holdings = append(holdings, holding{g, s.Value(), g.isLive(now)})
		}
	}
	layout, stated := layoutOf(holdings)
	// A guess would put a topic on the wrong groups, or keys in the wrong queues.
	wait := r.warm.Sub(now)
	if wait > 0 && (len(holdings) == 0 || topic == templateTopic || layout != "" && !stated) {
		return nil, fmt.Errorf("this name server has just started, and brokers may not have told it all about topic %.127q yet; ask another, or again in %v", topic, wait.Round(time.Second))
	}

	fresh, nameErr := broker.FirstUseTopic(topic)
	spreads := wait <= 0 && nameErr == nil && layout == "" && !slices.ContainsFunc(holdings, func(h holding) bool { return !h.FirstUse })
	route, rest := newRoute(layout), holdings
	for _, g := range r.groups {
		var s share
		if len(rest) > 0 && rest[0].group == g {
			s, rest = rest[0].share, rest[1:]
		} else if spreads && g.autoCreate && g.master(now) != nil {
			s = shareOf(fresh)
		}
		if s.ReadQueues+s.WriteQueues > 0 && g.isLive(now) {
			seen, spare := g.seenBy(client, now)
			route.add(seen, s, spare)
		}
	}
	switch {
	// Told of no route, a producer would make the ordered topic anew on other groups.
	case len(route.Groups) > 0, layout != "":
		return route, nil
	case len(holdings) > 0:
		return nil, fmt.Errorf("no broker group that is up has queues of topic %.127q; it was last on %s", topic, holdings[0].name)
	case nameErr != nil:
		return nil, nameErr
	}
	return nil, fmt.Errorf("no broker group has topic %s or would make it on first use; create it, or start a broker", topic)
}

// layoutOf returns an ordered topic's queues, those of groups that are down included.
// Unless a group has stated them all, they are the ones that we have heard of.
func layoutOf(holdings []holding) (layout string, stated bool) {
	isLive := func(h holding) bool { return h.live }
	if slices.ContainsFunc(holdings, isLive) && !slices.ContainsFunc(holdings, func(h holding) bool { return h.live && h.Ordered }) {
		return "", false
	}
	var version int64
	heard := map[string]int32{}
	for _, h := range holdings {
		if !h.Ordered {
			continue
		}
		if heard[h.name] = h.WriteQueues; h.Layout != "" && (layout == "" || h.Version > version) {
			layout, version = h.Layout, h.Version
		}
	}
	if layout != "" {
		return layout, true
	}
	return broker.Layout(heard), false
}

func (r *Registry) cluster(client netip.Addr) *Cluster {
	r.mu.RLock()
	defer r.mu.RUnlock()
	c, now := newCluster(), time.Now()
	for _, g := range r.groups {
		seen, _ := g.seenBy(client, now)
		switch {
		case len(seen.Addresses) > 0:
			seen.HTTP, seen.GRPC = map[int]string{}, map[int]string{}
			for _, m := range g.members {
				if m.isLive(now) && m.place.host != "" {
					seen.addPorts(m.id, m.place, client)
				}
			}
			c.add(seen)
		case g.id != 0:
			c.Down[g.name] = g.cluster
		}
	}
	return c
}

func (r *Registry) topics() []string {
	r.mu.RLock()
	seen, now := map[unique.Handle[string]]bool{}, time.Now()
	var names []string
	for _, g := range r.groups {
		if !g.isLive(now) {
			continue
		}
		for name := range g.topics {
			if !seen[name] {
				seen[name], names = true, append(names, name.Value())
			}
		}
	}
	r.mu.RUnlock()
	slices.Sort(names)
	return names
}
