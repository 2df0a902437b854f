package cluster

import (
	"context"

	"github.com/apogeemq/apogee/internal/metrics"
)

// Replicas returns how far the other members are, if this one leads.
func (n *Node) Replicas(ctx context.Context) (replicas []metrics.Replica) {
	// A member that does not lead, or has just stopped, knows of none.
	_ = n.use(func(t *Tenure) error {
		applied := t.applied()
		others, err := t.replica.Load().Progress(ctx)
		for _, m := range n.View().Members {
			if p, known := others[m.ID]; known {
				replicas = append(replicas, metrics.Replica{Address: m.Address, Up: p.Replicating, EntriesBehind: applied - min(p.Match, applied)})
			}
		}
		return err
	})
	return replicas
}
