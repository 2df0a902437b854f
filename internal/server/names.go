package server

import (
	"fmt"
	"net"
	"slices"

	"github.com/apogeemq/apogee/internal/naming"
)

const maxNameServers = 32

// Names say how clients find a broker group.
type Names struct {
	Cluster, BrokerName string
	// Room is where the group stands, for clients that prefer near brokers.
	Room string
	// NameServers are the HOST:PORT of separate name servers to register with.
	NameServers []string
	// Apache are those of them that can neither give nor take a member's proof.
	Apache []string
	// SpareRoute offers producers a member that does not lead, under a second name.
	SpareRoute bool
}

// DefaultNames returns the names that users' scripts expect.
func DefaultNames() Names { return Names{Cluster: "DefaultCluster", BrokerName: "broker-a"} }

func (n *Names) validate() error {
	switch {
	case !naming.IsClusterName(n.Cluster):
		return fmt.Errorf("--cluster-name %q must be 1 to 100 letters, digits, _ and -", n.Cluster)
	case !naming.IsLabel(n.BrokerName):
		return fmt.Errorf("--broker-name %q must be 1 to 100 letters, digits and _-.@", n.BrokerName)
	case n.Room != "" && !naming.IsLabel(n.Room):
		return fmt.Errorf("--room %q must be up to 100 letters, digits and _-.@", n.Room)
	case len(n.NameServers) > maxNameServers:
		return fmt.Errorf("--nameservers names %d, and the limit is %d; three are enough for most clusters", len(n.NameServers), maxNameServers)
	}
	for i, address := range n.NameServers {
		if host, port, err := net.SplitHostPort(address); err != nil || host == "" || port == "" {
			return fmt.Errorf("--nameservers has %q, which is not HOST:PORT, such as 10.0.0.1:9876", address)
		}
		if slices.Contains(n.NameServers[:i], address) {
			return fmt.Errorf("--nameservers has %s twice; name each once", address)
		}
	}
	return nil
}

// ours returns the name servers that are not known to be Apache's.
func (n *Names) ours() []string {
	return slices.DeleteFunc(slices.Clone(n.NameServers), func(address string) bool { return slices.Contains(n.Apache, address) })
}
