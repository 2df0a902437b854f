package kafka

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/cluster"
)

const (
	noNode = -1
	// unstatedOperations stands for the rights of a caller, which are not told.
	unstatedOperations = math.MinInt32
)

var (
	errNotLeader      = fmt.Errorf("%w: another member leads", broker.ErrUnavailable)
	errNoTransactions = errors.New("transactions are not supported by Apogee's Kafka port; remove transactional.id, and the producer is still idempotent")
)

// leaderOf returns the member that clients should use, or nil.
func leaderOf(view *cluster.View) *cluster.Member {
	if view.Role == cluster.StandingIn {
		return &view.Self
	}
	return view.Leader
}

// checkLeads returns a broker.ErrUnavailable if clients should be at another member.
func (s *session) checkLeads() error {
	view := s.group.View()
	if leader := leaderOf(view); leader == nil || leader.ID != view.Self.ID {
		return errNotLeader
	}
	return nil
}

// topology is the broker group as one client should see it.
type topology struct {
	id    string
	nodes []kmsg.MetadataResponseBroker
	// leader has the id noNode during an election.
	leader                    kmsg.MetadataResponseBroker
	replicas, voters, offline []int32
}

func (s *session) topology() topology {
	view := s.group.View()
	id := binary.BigEndian.AppendUint64([]byte("apogee\x00\x00"), view.Group)
	t := topology{id: base64.RawURLEncoding.EncodeToString(id), leader: kmsg.MetadataResponseBroker{NodeID: noNode, Port: noNode}}
	leader := leaderOf(view)
	for _, m := range view.Members {
		node, reachable := s.nodeOf(view, m)
		leads := leader != nil && leader.ID == m.ID
		// Tools ask every broker that is listed, and wait long for one that is down.
		if t.replicas = append(t.replicas, int32(m.BrokerID)); !reachable || !leads && s.group.IsOutOfReach(m.ID) {
			t.offline = append(t.offline, int32(m.BrokerID))
			continue
		}
		if t.nodes = append(t.nodes, node); leads {
			t.leader = node
		}
		if leads || m.Voter {
			t.voters = append(t.voters, node.NodeID)
		}
	}
	return t
}

// nodeOf finds a member's Kafka port on the host by which this client knows its other ports.
func (s *session) nodeOf(view *cluster.View, m cluster.Member) (node kmsg.MetadataResponseBroker, reachable bool) {
	client := s.conn.Remote.Addr()
	route := s.book.For(s.conn.Local.Addr(), client).Route
	// In a group, the address that the client has reached may be a balancer's.
	if len(view.Members) > 1 {
		host, _, err := net.SplitHostPort(m.Address)
		rules, err2 := advertise.Parse(m.Card.Advertise)
		if err != nil || err2 != nil {
			return node, false
		}
		if isBehindBalancer(view, m) {
			rules = nil
		}
		route = advertise.Route(rules, host, m.Card.BrokerPort, client)
	}
	host, _, err := net.SplitHostPort(route)
	return kmsg.MetadataResponseBroker{NodeID: int32(m.BrokerID), Host: host, Port: int32(m.Card.KafkaPort)}, err == nil && m.Card.KafkaPort != 0
}

// isBehindBalancer reports whether another member advertises the same address. That suits the
// ports that relay, but Kafka's clients must reach the leader itself, so they get its host in the roster.
func isBehindBalancer(view *cluster.View, m cluster.Member) bool {
	return slices.ContainsFunc(view.Members, func(other cluster.Member) bool {
		return other.ID != m.ID && other.Card.KafkaPort == m.Card.KafkaPort && slices.Equal(other.Card.Advertise, m.Card.Advertise)
	})
}

func (s *session) describeCluster(request *kmsg.DescribeClusterRequest) {
	const ofBrokers = 1
	t, response := s.topology(), kmsg.NewPtrDescribeClusterResponse()
	response.ClusterID, response.ControllerID = t.id, t.leader.NodeID
	if request.Version > 0 && request.EndpointType != ofBrokers {
		response.ErrorCode, response.ErrorMessage = unsupportedEndpointType, new("there are no separate controllers; use --bootstrap-server")
	}
	for _, node := range t.nodes {
		response.Brokers = append(response.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: node.NodeID, Host: node.Host, Port: node.Port})
	}
	s.reply(response)
}

// findCoordinator needs no right, since the answer is the same for every name.
func (s *session) findCoordinator(request *kmsg.FindCoordinatorRequest) {
	const ofGroup, ofTransaction = 0, 1
	var err error
	node := s.topology().leader
	switch {
	case request.CoordinatorType == ofTransaction && s.isJava:
		err = coded{invalidRequest, errNoTransactions} // It would hide our text behind its own for the code below.
	case request.CoordinatorType == ofTransaction:
		// librdkafka tries again after any other code, until it times out.
		err = coded{transactionalIDAuthorizationFailed, errNoTransactions}
	case request.CoordinatorType != ofGroup:
		err = coded{invalidRequest, errors.New("share groups are not supported by Apogee; use a consumer group with group.protocol=classic")}
	case node.NodeID == noNode:
		err = coded{coordinatorNotAvailable, errors.New("the group is electing a leader")}
	}
	if err != nil {
		node = kmsg.MetadataResponseBroker{NodeID: noNode, Port: noNode}
	}
	response := kmsg.NewPtrFindCoordinatorResponse()
	response.NodeID, response.Host, response.Port = node.NodeID, node.Host, node.Port
	response.ErrorCode, response.ErrorMessage = s.explain(err)
	for key := range distinct(request.CoordinatorKeys) {
		response.Coordinators = append(response.Coordinators, kmsg.FindCoordinatorResponseCoordinator{
			Key: key, NodeID: node.NodeID, Host: node.Host, Port: node.Port, ErrorCode: response.ErrorCode, ErrorMessage: response.ErrorMessage,
		})
	}
	s.reply(response)
}
