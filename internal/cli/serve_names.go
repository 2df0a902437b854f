package cli

import (
	"cmp"
	"strings"

	"github.com/apogeemq/apogee/internal/server"
)

// namesFlags are serve's flags for a cluster of several broker groups.
type namesFlags struct {
	Nameservers []string `placeholder:"HOST:PORT" help:"Separate name servers to register with, Apogee's or Apache's."`
	BrokerName  string   `placeholder:"NAME" help:"The name of this broker group, which no other group may have (broker-a)."`
	ClusterName string   `placeholder:"NAME" help:"The name of the cluster (DefaultCluster)."`
	Room        string   `placeholder:"NAME" help:"Where this group stands, for clients that prefer near brokers."`
	SpareRoute  bool     `help:"Offer producers a second member under a second name, so that their retries get past a dead leader."`
}

func (f *namesFlags) names() server.Names {
	names := server.DefaultNames()
	names.Cluster, names.BrokerName = cmp.Or(f.ClusterName, names.Cluster), cmp.Or(f.BrokerName, names.BrokerName)
	names.Room, names.SpareRoute = f.Room, f.SpareRoute
	// RocketMQ's settings separate addresses with a semicolon.
	names.NameServers = strings.Fields(strings.ReplaceAll(strings.Join(f.Nameservers, ";"), ";", " "))
	return names
}
