package admin

import (
	"context"
	"net/http"
)

// BrokerGroup is a master with its replicas.
type BrokerGroup struct {
	Name string `json:"name"`
	// HTTP has HOST:PORT of its members, the leader first.
	HTTP []string `json:"http,omitempty"`
	// Remoting has HOST:PORT of their broker ports, as clients know them.
	Remoting []string `json:"remoting,omitempty"`
	// Self marks the group that gave the answer.
	Self bool `json:"self,omitempty"`
}

// BrokerList is a cluster's broker groups, in the order of their names.
type BrokerList struct {
	Brokers []BrokerGroup `json:"brokers"`
}

func (a *api) listBrokers(r *http.Request) (any, error) {
	groups, err := a.names.Groups(r.Context())
	return BrokerList{groups}, err
}

// Names is what name servers know of the whole cluster.
type Names interface {
	// Groups returns the broker groups, in the order of their names.
	Groups(ctx context.Context) ([]BrokerGroup, error)
	// WriteQueues returns the queues that producers use, by topic and broker group.
	WriteQueues(ctx context.Context, topics []string) (map[string]map[string]int32, error)
	// Publish returns once the name servers that can be reached know this group's topics.
	Publish(ctx context.Context) error
}
