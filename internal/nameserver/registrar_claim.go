package nameserver

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"

	"github.com/apogeemq/apogee/internal/caller"
	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	templateQueues = 4
	// termBits leaves the epoch the upper part of the one number that Apache's name server compares.
	termBits = 40
)

var errLoopback = errors.New("this broker listens on loopback only, where the clients of a name server on another machine cannot reach it; give --listen or --advertise an address that they can")

// claim is what a member tells a name server, apart from its topics.
type claim struct {
	id                 int
	address, host      string
	group, epoch, term uint64
	spare, draining    bool
	// withTopics is for a leader, and for a member whose leader may not have been heard.
	withTopics bool
	// behindLeader says that clients reach the leader at this very address.
	behindLeader bool
}

func (r *Registrar) claimOn(c *caller.Conn, view *cluster.View) (claim, error) {
	host, nameServer := r.ownHost(view, hostOf(c.Socket.LocalAddr())), hostOf(c.Socket.RemoteAddr())
	own, err := newPlace(host, view.Self.Card)
	if err != nil {
		return claim{}, err
	}
	said := claim{
		id: view.Self.BrokerID, address: own.address(nameServer), host: host, group: view.Group, epoch: view.Epoch, term: view.Term,
		spare: r.SpareRoute && !view.Self.Slave && !leads(view), withTopics: leads(view) || view.Leader == nil,
	}
	if leads(view) {
		said.id = masterID
	} else if view.Leader != nil {
		leader, err := placeOf(view.Leader)
		said.behindLeader = err == nil && leader.address(nameServer) == said.address
	}
	if at, err := netip.ParseAddrPort(said.address); err == nil && at.Addr().IsLoopback() && !nameServer.IsLoopback() && len(own.rules) == 0 {
		return claim{}, errLoopback
	}
	said.draining, err = r.Broker.Draining()
	return said, err
}

// ownHost takes this end of a connection only for a lone broker that listens on all addresses.
func (r *Registrar) ownHost(view *cluster.View, local netip.Addr) string {
	if !r.IP.IsUnspecified() {
		return r.IP.String()
	}
	if host, _, err := net.SplitHostPort(view.Self.Address); err == nil {
		return host
	}
	return local.String()
}

func hostOf(end net.Addr) netip.Addr { return door.AddressOf(end).Addr().WithZone("") }

func (c claim) version(counter int64) dataVersion {
	return dataVersion{Group: int64(c.group), Counter: counter, Term: int64(c.epoch<<termBits | c.term)}
}

func (r *Registrar) identity(id int, address string) caller.Fields {
	return caller.Fields{"brokerName": r.Broker.Name(), "clusterName": r.Broker.Cluster(), "brokerId": id, "brokerAddr": address}
}

// queryVersion keeps a registration alive, and returns the version that the name server has of it.
func (r *Registrar) queryVersion(c *caller.Conn, id int, address string, ours dataVersion) (theirs *dataVersion, changed bool, err error) {
	body, err := json.Marshal(ours)
	if err != nil {
		return nil, false, err
	}
	reply, err := c.Call(wire.QueryDataVersion, r.identity(id, address), body)
	if err == nil && len(reply.Body) > 0 {
		err = json.Unmarshal(reply.Body, &theirs)
	}
	return theirs, err != nil || string(reply.Field("changed")) != "false", err
}

// look does for Apache's name server, which takes any claim, what ours does itself.
// It does not ask about the addresses in friends, since asking keeps them alive
// there, and leaves in it those that belong to the group now.
func (r *Registrar) look(c *caller.Conn, own claim, friends map[string]bool) error {
	known, err := caller.Get[Cluster](c, wire.GetClusterInfo, nil)
	if err != nil {
		return err
	}
	name, ours := r.Broker.Name(), own.version(0)
	holders := known.Groups[name].Addresses
	maps.DeleteFunc(friends, func(address string, _ bool) bool {
		return !slices.Contains(slices.Collect(maps.Values(holders)), address)
	})
	for id, address := range holders {
		rivals := id == masterID && own.id == masterID
		if address == own.address || friends[address] && !rivals {
			continue
		}
		switch theirs, _, err := r.queryVersion(c, id, address, ours); {
		case err != nil:
			return err
		case theirs == nil: // It has just left.
		case theirs.Group != ours.Group:
			return nameTaken(name, address)
		case rivals && theirs.Term > ours.Term:
			return fmt.Errorf("%w: the master of %s is %s", errDeposed, name, address)
		default:
			friends[address] = true
		}
	}
	return nil
}

// namedShare is a share as Apache's name server needs it.
type namedShare struct {
	Name string `json:"topicName"`
	share
}

// register tells of all topics or, given those that the name server has, of the changes.
func (r *Registrar) register(c *caller.Conn, own claim, counter int64, topics, told map[string]share) (ours bool, err error) {
	card := r.Group.View().Self.Card
	var body registrationBody[map[string]namedShare]
	body.Config.Topics, body.Config.Version = map[string]namedShare{}, own.version(counter)
	body.Own = &ownPart{
		Group: own.group, Epoch: own.epoch, Term: own.term,
		Host: own.host, BrokerPort: card.BrokerPort, HTTPPort: card.HTTPPort, GRPCPort: card.GRPCPort, Advertise: card.Advertise, Spare: own.spare,
		AutoCreate: r.Broker.AutoCreates() && !own.draining, Draining: own.draining, Partial: told != nil,
	}
	for name, s := range topics {
		if before, had := told[name]; had && before == s {
			continue
		}
		// A consumer hands a message back where it got it, and keys move only in a resize.
		if own.draining && !naming.IsGroupTopic(name) && !s.Ordered {
			s.Permissions &^= wire.PermitWrite
		}
		body.Config.Topics[name] = namedShare{name, s}
	}
	for name := range told {
		if _, kept := topics[name]; !kept {
			body.Own.Deleted = append(body.Own.Deleted, name)
		}
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		return false, err
	}
	header := r.identity(own.id, own.address)
	header["haServerAddr"], header["compressed"], header["bodyCrc32"] = own.address, false, bodyChecksum(encoded)
	if header["heartbeatTimeoutMillis"] = ownLife.Milliseconds(); r.Room != "" {
		header[roomField] = r.Room
	}
	reply, err := c.Call(wire.RegisterBroker, header, encoded)
	return err == nil && reply.Field(ownField) != nil, err
}
