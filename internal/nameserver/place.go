package nameserver

import (
	"net"
	"net/netip"
	"strconv"

	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/cluster"
)

// place is where one of our own brokers listens.
type place struct {
	host  string
	card  cluster.Card
	rules []advertise.Rule
}

func newPlace(host string, card cluster.Card) (place, error) {
	rules, err := advertise.Parse(card.Advertise)
	return place{host, card, rules}, err
}

func placeOf(m *cluster.Member) (place, error) {
	host, _, err := net.SplitHostPort(m.Address)
	if err != nil {
		return place{}, err
	}
	return newPlace(host, m.Card)
}

func (p *place) address(client netip.Addr) string {
	return advertise.Route(p.rules, p.host, p.card.BrokerPort, client)
}

// portAddress is for a member's other ports, which are on the host that the client knows.
func (p *place) portAddress(port uint16, client netip.Addr) string {
	host, _, _ := net.SplitHostPort(p.address(client))
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

func (p *place) grpcAddress(client netip.Addr) string { return p.portAddress(p.card.GRPCPort, client) }

func (g *Group) addPorts(id int, p place, client netip.Addr) {
	g.HTTP[id], g.GRPC[id] = p.portAddress(p.card.HTTPPort, client), p.grpcAddress(client)
}
