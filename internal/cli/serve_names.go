package cli

import (
	"strings"

	"github.com/apogeemq/apogee/internal/server"
)

// namesFlags are serve's flags for a cluster of several broker groups.
type namesFlags struct {
	Nameservers       []string `placeholder:"HOST:PORT" help:"Separate name servers to register with."`
	ApacheNameservers []string `placeholder:"HOST:PORT" help:"Apache's name servers to register with, which are asked for no cluster secret."`
	BrokerName        string   `default:"${brokerName}" placeholder:"NAME" help:"The name of this broker group, which no other group may have (${default})."`
	ClusterName       string   `default:"${clusterName}" placeholder:"NAME" help:"The name of the cluster (${default})."`
	Room              string   `placeholder:"NAME" help:"Where this group stands, for clients that prefer near brokers."`
	SpareRoute        bool     `help:"Offer producers a second member under a second name, so that their retries get past a dead leader."`
}

func (f *namesFlags) names() server.Names {
	names := server.Names{Cluster: f.ClusterName, BrokerName: f.BrokerName, Room: f.Room, SpareRoute: f.SpareRoute}
	names.Apache = splitAddresses(f.ApacheNameservers)
	names.NameServers = append(splitAddresses(f.Nameservers), names.Apache...)
	return names
}

// splitAddresses allows for RocketMQ's settings, which separate addresses with a semicolon.
func splitAddresses(lists []string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(lists, ";"), ";", " "))
}
