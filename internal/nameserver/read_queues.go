package nameserver

import (
	"context"

	"github.com/apogeemq/apogee/internal/caller"
	"github.com/apogeemq/apogee/internal/wire"
)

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
