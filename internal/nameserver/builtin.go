package nameserver

import (
	"errors"
	"net/netip"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/signed"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// electionPatience is within the 3 s that a client waits for a route.
const electionPatience = 2 * time.Second

var errNoLeader = errors.New("this member of the broker group knows of no leader; ask another, or again in a moment")

// Self is the member of a broker group that this process is.
type Self struct {
	Broker *broker.Broker
	Group  cluster.Group
	Room   string
	// SpareRoute offers producers a member that does not lead, under a second name.
	SpareRoute bool
}

func leads(v *cluster.View) bool { return v.Role == cluster.Leading || v.Role == cluster.Yielding }

func hasData(v *cluster.View) bool { return v.Role != cluster.Waiting && v.Role != cluster.Copying }

// Open starts a session of the member's own name server.
func (s Self) Open(c *transport.Conn) transport.Session {
	return &session{&builtIn{Self: s, conn: c}, c}
}

// builtIn reads routes from the broker in the same process, so they are never out of date.
type builtIn struct {
	Self
	conn    *transport.Conn
	checker signed.Checker
	gaveUp  bool
}

func (b *builtIn) judge(q question) (verdict, error) {
	if b.conn.IsMember() {
		return verdict{Topics: q.Topics}, nil
	}
	return judge(b.Broker, &b.checker, q), nil
}

func (b *builtIn) hear(*wire.Frame) {}

func (b *builtIn) route(name string) (*Route, error) {
	view := b.settledView()
	if view == nil {
		return nil, errNoLeader
	}
	topic, err := b.Broker.Route(name)
	if err != nil {
		return nil, err
	}
	route := newRoute(topic.Order.Layout)
	g, spare := b.group(view)
	g.HTTP, g.GRPC = nil, nil
	route.add(g, shareOf(topic), spare)
	return route, nil
}

// settledView waits out an election, since a client keeps a route for 30 s.
func (b *builtIn) settledView() *cluster.View {
	var impatience <-chan time.Time
	for {
		view := b.Group.View()
		switch {
		case leads(view), view.Role == cluster.StandingIn, hasData(view) && view.Leader != nil:
			return view
		case b.gaveUp:
			return nil
		case impatience == nil:
			impatience = time.After(electionPatience)
		}
		select {
		case <-view.Changed:
		case <-impatience:
			b.gaveUp = true
		}
	}
}

func (b *builtIn) group(view *cluster.View) (g Group, spare string) {
	// The address that the client has just reached is right on any machine.
	return b.groupFor(view, b.conn.Local.Addr().WithZone("").String(), b.conn.Remote.Addr())
}

// groupFor returns the group as a client reaches it, to whom this member is at ownHost.
func (s Self) groupFor(view *cluster.View, ownHost string, client netip.Addr) (g Group, spare string) {
	g = Group{Name: s.Broker.Name(), Cluster: s.Broker.Cluster(), Room: s.Room, Addresses: map[int]string{}, HTTP: map[int]string{}, GRPC: map[int]string{}}
	add := func(m *cluster.Member, p place, isLeader bool) {
		id := m.BrokerID
		if isLeader {
			id = masterID
		}
		g.Addresses[id] = p.address(client)
		g.addPorts(id, p, client)
		if s.SpareRoute && spare == "" && !isLeader && !m.Slave {
			spare = g.Addresses[id]
		}
	}
	if own, err := newPlace(ownHost, view.Self.Card); err == nil {
		add(&view.Self, own, leads(view))
	}
	// Without a master a consumer takes any member, so it may be told only of a live one.
	if view.Leader == nil {
		return g, spare
	}
	for i := range view.Members {
		m := &view.Members[i]
		if p, err := placeOf(m); err == nil && m.ID != view.Self.ID && m.Card.BrokerPort != 0 {
			add(m, p, m.ID == view.Leader.ID)
		}
	}
	return g, spare
}

func (b *builtIn) cluster(*wire.Frame) *Cluster {
	c := newCluster()
	g, _ := b.group(b.Group.View())
	c.add(g)
	return c
}

func (b *builtIn) topics() []string { return b.Broker.Topics() }

func (b *builtIn) other(request *wire.Frame) transport.Answer {
	switch request.Code {
	case wire.DeleteTopicInNameServer:
		// Tools send this after deleting the topic from its brokers, which took the
		// route with it. By itself it never deletes messages.
		return transport.Answer{}
	case wire.PutSetting, wire.GetSetting, wire.DeleteSetting:
		return answerSetting(request)
	case wire.RegisterBroker, wire.QueryDataVersion, wire.OfferVouching:
		return transport.Unsupported(request.Code, "a broker's own name server; register with one that runs as `apogee nameserver`")
	default:
		return refuseTool(request.Code)
	}
}

func (b *builtIn) Close() {}
