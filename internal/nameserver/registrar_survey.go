package nameserver

import (
	"context"
	"maps"
	"slices"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/caller"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/wire"
)

// Groups implements admin.Names. It returns what any name server knows of the broker's cluster.
func (r *Registrar) Groups(ctx context.Context) ([]admin.BrokerGroup, error) {
	answers, errs := askAll(ctx, r, func(c *caller.Conn) (Cluster, error) { return caller.Get[Cluster](c, wire.GetClusterInfo, nil) })
	if len(answers) == 0 && len(errs) > 0 {
		return nil, noneAnswered(errs)
	}
	best := map[string]Group{r.Broker.Name(): {}}
	if asker := door.From(ctx); asker != nil && len(r.NameServers) == 0 {
		view := r.Group.View()
		best[r.Broker.Name()], _ = r.groupFor(view, r.ownHost(view, hostOf(asker.LocalAddr())), hostOf(asker.RemoteAddr()))
	}
	worth := func(g Group) int { return len(g.Addresses) + maxMembers*len(g.HTTP) }
	for _, known := range answers {
		for name, cluster := range known.Down {
			if _, listed := best[name]; !listed && cluster == r.Broker.Cluster() {
				best[name] = Group{}
			}
		}
		for name, g := range known.Groups {
			if g.Cluster == r.Broker.Cluster() && worth(g) > worth(best[name]) {
				best[name] = g
			}
		}
	}
	var groups []admin.BrokerGroup
	for _, name := range slices.Sorted(maps.Keys(best)) {
		groups = append(groups, admin.BrokerGroup{Name: name, HTTP: byID(best[name].HTTP), Remoting: byID(best[name].Addresses), Self: name == r.Broker.Name()})
	}
	return groups, nil
}

func byID(addresses map[int]string) (sorted []string) {
	for _, id := range slices.Sorted(maps.Keys(addresses)) {
		sorted = append(sorted, addresses[id])
	}
	return sorted
}

// routeAt returns an empty route for a topic that has none.
func routeAt(c *caller.Conn, topic string) (Route, error) {
	route, err := caller.Get[Route](c, wire.GetRoute, caller.Fields{"topic": topic})
	if caller.Refused(err, wire.TopicNotExist) {
		err = nil
	}
	return route, err
}

// WriteQueues implements admin.Names. Where name servers differ, the one that knows most groups counts.
func (r *Registrar) WriteQueues(ctx context.Context, topics []string) (map[string]map[string]int32, error) {
	type routes = map[string]map[string]int32
	best := routes{}
	if len(r.NameServers) == 0 {
		for _, name := range topics {
			if topic, err := r.Broker.Route(name); err == nil {
				route := newRoute(topic.Order.Layout)
				route.add(Group{Name: r.Broker.Name()}, shareOf(topic), "")
				best[name] = route.writeQueues()
			}
		}
		return best, nil
	}
	answers, errs := askAll(ctx, r, func(c *caller.Conn) (routes, error) {
		found := routes{}
		for _, name := range topics {
			route, err := routeAt(c, name)
			if err != nil {
				return nil, err
			}
			found[name] = route.writeQueues()
		}
		return found, nil
	})
	for _, found := range answers {
		for name, queues := range found {
			if len(queues) > len(best[name]) {
				best[name] = queues
			}
		}
	}
	return best, noneAnswered(errs)
}

// ReadQueues implements broker.Routes. Where name servers differ, the one that knows most groups counts.
func (r *Registrar) ReadQueues(ctx context.Context, name string) (best map[string]int32, err error) {
	if len(r.NameServers) == 0 {
		topic, err := r.Broker.Route(name)
		if err != nil || !topic.Readable {
			return nil, err
		}
		return map[string]int32{r.Broker.Name(): topic.ReadQueues}, nil
	}
	routes, errs := askAll(ctx, r, func(c *caller.Conn) (Route, error) { return routeAt(c, name) })
	if len(routes) == 0 {
		return nil, noneAnswered(errs)
	}
	for _, route := range routes {
		counts := map[string]int32{}
		for _, q := range route.Queues {
			if q.Permissions&wire.PermitRead != 0 && q.ReadQueues > 0 {
				counts[q.Broker] = q.ReadQueues
			}
		}
		if len(counts) > len(best) {
			best = counts
		}
	}
	return best, nil
}
