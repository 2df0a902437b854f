package nameserver

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/caller"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	// siteLife spares name servers most of the questions that push consumers ask every 5 s.
	siteLife = 3 * time.Second
	maxSites = 16 << 10
)

// Site is a broker group's part of a topic, for a gRPC client.
type Site struct {
	Group string
	// Addresses are the members' gRPC ports, the leader's first. There is at least one.
	Addresses []string
	// Each count is 0 without its permission.
	ReadQueues, WriteQueues int32
	// Alone says that the cluster can have no other group.
	Alone bool
}

func newSite(group string, addresses []string, permissions, readQueues, writeQueues int32) Site {
	site := Site{Group: group, Addresses: addresses}
	if permissions&wire.PermitRead != 0 {
		site.ReadQueues = readQueues
	}
	if permissions&wire.PermitWrite != 0 {
		site.WriteQueues = writeQueues
	}
	return site
}

// Sites finds routes for gRPC clients, which ask a broker and know no name server.
type Sites struct {
	registrar *Registrar
	recent    *lru.Cache[siteQuestion, siteAnswer]
}

type siteQuestion struct {
	topic  string
	client netip.Addr
}

type siteAnswer struct {
	sites []Site
	time  time.Time
}

// Sites returns a finder that asks the registrar's name servers, if it has any.
func (r *Registrar) Sites() *Sites {
	recent, _ := lru.New[siteQuestion, siteAnswer](maxSites) // Only a size below 1 fails.
	return &Sites{r, recent}
}

// Of returns a topic's sites by group name, for a client that has reached us at an
// address. They must not be changed. While no name server answers, the last ones stand.
func (s *Sites) Of(ctx context.Context, topic string, reached, client netip.Addr) ([]Site, error) {
	if len(s.registrar.NameServers) == 0 {
		return s.registrar.ownSite(topic, reached, client)
	}
	question := siteQuestion{topic, client}
	last, known := s.recent.Get(question)
	if known && time.Since(last.time) < siteLife {
		return last.sites, nil
	}
	answers, errs := askAll(ctx, s.registrar, func(c *caller.Conn) ([]Site, error) { return sitesAt(c, question) })
	if len(answers) == 0 && !known {
		return nil, fmt.Errorf("%w: %w", broker.ErrUnavailable, noneAnswered(errs))
	}
	if len(answers) > 0 {
		// Where name servers differ, the one that knows most groups counts.
		last.sites = slices.MaxFunc(answers, func(a, b []Site) int { return len(a) - len(b) })
	}
	if len(last.sites) == 0 {
		s.recent.Remove(question)
		return nil, fmt.Errorf("%w: the name servers know of no Apogee broker that is up and has topic %s, or would make it on first use", broker.ErrNoTopic, topic)
	}
	s.recent.Add(question, siteAnswer{last.sites, time.Now()})
	return last.sites, nil
}

// sitesAt leaves out Apache's brokers and spare names, which have no gRPC port.
func sitesAt(c *caller.Conn, q siteQuestion) (sites []Site, err error) {
	route, err := routeAt(c, q.topic)
	if err != nil {
		return nil, err
	}
	all, err := caller.Get[Cluster](c, wire.GetClusterInfo, caller.Fields{"client": q.client})
	for _, queues := range route.Queues {
		if addresses := byID(all.Groups[queues.Broker].GRPC); len(addresses) > 0 {
			sites = append(sites, newSite(queues.Broker, addresses, queues.Permissions, queues.ReadQueues, queues.WriteQueues))
		}
	}
	slices.SortFunc(sites, func(a, b Site) int { return strings.Compare(a.Group, b.Group) })
	return sites, err
}

func (s Self) ownSite(name string, reached, client netip.Addr) ([]Site, error) {
	topic, err := s.Broker.Route(name)
	if err != nil {
		return nil, err
	}
	view := s.Group.View()
	own, err := newPlace(reached.WithZone("").String(), view.Self.Card)
	if err != nil {
		return nil, err
	}
	addresses := map[int]string{masterID: own.grpcAddress(client)}
	for i := range view.Members {
		// In a group, the address that the client has reached may be that of another member.
		m := &view.Members[i]
		if p, err := placeOf(m); err == nil && m.Card.GRPCPort != 0 && len(view.Members) > 1 {
			id := m.BrokerID
			if m.ID == view.Self.ID {
				id = masterID
			}
			addresses[id] = p.grpcAddress(client)
		}
	}
	site := newSite(s.Broker.Name(), byID(addresses), wire.Permissions(topic.Readable, topic.Writable), topic.ReadQueues, topic.WriteQueues)
	site.Alone = true
	return []Site{site}, nil
}
