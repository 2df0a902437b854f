package grpcapi

import (
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/nameserver"
)

const (
	// maxListedQueues keeps a route small. Clients use its queues only to choose among broker groups.
	maxListedQueues = 256
	// fifoLoops is how many receives a push consumer of a FIFO group keeps open, as each brings one message.
	fifoLoops = 4
	// maxNamedAddresses bounds what a route repeats for each queue.
	maxNamedAddresses, maxHostSize = 16, 255
)

var allTypes = []pb.MessageType{pb.MessageType_NORMAL, pb.MessageType_FIFO, pb.MessageType_DELAY, pb.MessageType_TRANSACTION}

func (c *call) queryRoute(r *pb.QueryRouteRequest) error {
	sites, err := c.Sites.Of(c.ctx, c.topic, c.conn.local.Addr(), c.conn.remote.Addr())
	if err != nil {
		return err
	}
	reply := &pb.QueryRouteResponse{Status: statusOK}
	for _, site := range sites {
		home := c.brokerAt(site, r.Endpoints)
		for id := range min(max(site.ReadQueues, site.WriteQueues), maxListedQueues) {
			reply.MessageQueues = append(reply.MessageQueues, queueOf(r.Topic, home, id, permission(id < site.ReadQueues, id < site.WriteQueues)))
		}
	}
	if len(reply.MessageQueues) == 0 {
		return refuse(pb.Code_FORBIDDEN, "topic %s has no queue that may be read or written; give it queues and a permission", c.topic)
	}
	return c.reply(reply)
}

// queryAssignment gives all members the same answer. A receive covers all queues of a broker group.
func (c *call) queryAssignment(r *pb.QueryAssignmentRequest) error {
	sites, err := c.Sites.Of(c.ctx, c.topic, c.conn.local.Addr(), c.conn.remote.Addr())
	if err != nil {
		return err
	}
	ids := []int32{anyQueue}
	if group, _ := c.Broker.PopRetryDelays(c.group); group.Ordered {
		ids = nil
		for id := range int32(fifoLoops) {
			ids = append(ids, id)
		}
	}
	reply := &pb.QueryAssignmentResponse{Status: statusOK}
	for _, site := range sites {
		if site.ReadQueues == 0 {
			continue
		}
		home := c.brokerAt(site, r.Endpoints)
		for _, id := range ids {
			reply.Assignments = append(reply.Assignments, &pb.Assignment{MessageQueue: queueOf(r.Topic, home, id, pb.Permission_READ)})
		}
	}
	if len(reply.Assignments) == 0 {
		return refuse(pb.Code_FORBIDDEN, "topic %s has no queue that may be read; give it the read permission", c.topic)
	}
	return c.reply(reply)
}

func queueOf(topic *pb.Resource, home *pb.Broker, id int32, p pb.Permission) *pb.MessageQueue {
	return &pb.MessageQueue{Topic: topic, Id: id, Permission: p, Broker: home, AcceptMessageTypes: allTypes}
}

func permission(readable, writable bool) pb.Permission {
	switch {
	case readable && writable:
		return pb.Permission_READ_WRITE
	case readable:
		return pb.Permission_READ
	}
	return pb.Permission_WRITE
}

// brokerAt says where this client reaches a broker group. The endpoints that it has
// named are right behind any port mapping or balancer, unless they may lead to another
// group. If it has named members, it is told of all, so that it survives any one.
func (c *call) brokerAt(site nameserver.Site, named *pb.Endpoints) *pb.Broker {
	takesSeveral := c.client.language != languageNode
	home := &pb.Broker{Name: site.Group, Endpoints: endpointsOf(site.Addresses, takesSeveral)}
	namesMembers := !slices.ContainsFunc(named.GetAddresses(), func(a *pb.Address) bool { return !slices.Contains(site.Addresses, joinAddress(a)) })
	if site.Alone && isUsable(named) && (!namesMembers || len(home.Endpoints.Addresses) == 1) {
		home.Endpoints = named
	}
	return home
}

func isUsable(e *pb.Endpoints) bool {
	count := len(e.GetAddresses())
	return count > 0 && count <= maxNamedAddresses && e.Scheme != pb.AddressScheme_ADDRESS_SCHEME_UNSPECIFIED &&
		!slices.ContainsFunc(e.Addresses, func(a *pb.Address) bool { return a.Host == "" || len(a.Host) > maxHostSize })
}

func joinAddress(a *pb.Address) string { return net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port))) }

// endpointsOf keeps the first address, and those that clients accept beside it: IPs of its kind.
func endpointsOf(addresses []string, takesSeveral bool) *pb.Endpoints {
	e := new(pb.Endpoints)
	for _, address := range addresses {
		host, portText, _ := net.SplitHostPort(address)
		port, _ := strconv.ParseUint(portText, 10, 16)
		scheme := schemeOf(host)
		if len(e.Addresses) == 0 || takesSeveral && scheme == e.Scheme && scheme != pb.AddressScheme_DOMAIN_NAME {
			e.Scheme, e.Addresses = scheme, append(e.Addresses, &pb.Address{Host: host, Port: int32(port)})
		}
	}
	return e
}

func schemeOf(host string) pb.AddressScheme {
	switch ip, err := netip.ParseAddr(host); {
	case err != nil:
		return pb.AddressScheme_DOMAIN_NAME
	case ip.Is4():
		return pb.AddressScheme_IPv4
	}
	return pb.AddressScheme_IPv6
}
