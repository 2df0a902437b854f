package cli

import (
	"cmp"

	"github.com/apogeemq/apogee/internal/server"
)

// namesFlags are serve's flags for a cluster of several broker groups.
type namesFlags struct {
	Nameservers []string `placeholder:"HOST:PORT" help:"Separate name servers to register with, Apogee's or Apache's."`
	BrokerName  string   `placeholder:"NAME" help:"The name of this broker group, which no other group may have (broker-a)."`
	ClusterName string   `placeholder:"NAME" help:"The name of the cluster (DefaultCluster)."`
	Room        string   `placeholder:"NAME" help:"Where this group stands, for clients that prefer near brokers."`
}

func (f *namesFlags) names() server.Names {
	usual := server.DefaultNames()
	return server.Names{
		Cluster: cmp.Or(f.ClusterName, usual.Cluster), BrokerName: cmp.Or(f.BrokerName, usual.BrokerName),
		Room: f.Room, NameServers: f.Nameservers,
	}
}
