package kafka_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/recordbatch"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/server/servertest"
	"github.com/apogeemq/apogee/internal/sim/network"
)

// settleTime is the simulation's bound on an election.
const settleTime = 10 * time.Second

func runGroup(t *testing.T, test func(members []*rig), options ...func(*server.Config)) {
	synctest.Test(t, func(t *testing.T) {
		var members []*rig
		shared := new(network.Network)
		for i := range byte(3) {
			r := &rig{servertest.New(t, shared, func(c *server.Config) {
				c.IP, c.Peers = netip.AddrFrom4([4]byte{127, 0, 0, i + 1}), []string{"127.0.0.1:10912", "127.0.0.2:10912", "127.0.0.3:10912"}
				host := shared.Host(c.IP)
				c.Listen, c.Dial = host.Listen, host.Dial
				for _, option := range options {
					option(c)
				}
			})}
			r.Start()
			defer r.Stop()
			members = append(members, r)
		}
		equal(t, "founding", members[0].Server.Member().Init(t.Context()), nil)
		time.Sleep(settleTime)
		test(members)
	})
}

// leaderFirst puts the members that run in order, and checks that each of them names the leader.
func leaderFirst(t *testing.T, members []*rig) {
	i := slices.IndexFunc(members, func(r *rig) bool { return r.Server.Member().View().Role == cluster.Leading })
	members[0], members[i] = members[i], members[0]
	for _, r := range members {
		c := r.connect()
		m := c.metadata(true, "orders")
		equal(t, "brokers", len(m.Brokers), len(members))
		p := m.Topics[0].Partitions[0]
		equal(t, "replicas, in sync and offline", fmt.Sprint(len(p.Replicas), len(p.ISR), len(p.OfflineReplicas)), fmt.Sprint(3, len(members), 3-len(members)))
		leader := m.Brokers[slices.IndexFunc(m.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == p.Leader })]
		equal(t, "the leader", fmt.Sprint(leader.Host, ":", leader.Port), members[0].Server.Addresses().Kafka.String())
		equal(t, "the coordinator", ask[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{CoordinatorKey: "g"}).Host, leader.Host)
		described := ask[*kmsg.DescribeClusterResponse](c, &kmsg.DescribeClusterRequest{})
		equal(t, "the controller", described.ControllerID, leader.NodeID)
		equal(t, "the cluster", described.ClusterID, *members[0].connect().metadata(false).ClusterID)
	}
}

func TestClientsAreSentToTheLeader(t *testing.T) {
	runGroup(t, func(members []*rig) {
		t := members[0].T
		leaderFirst(t, members)
		leader, follower := members[0].connect(), members[1].connect()
		id := ask[*kmsg.InitProducerIDResponse](follower, &kmsg.InitProducerIDRequest{})
		equal(t, "an id from a follower", id.ErrorCode == 0 && id.ProducerID >= 0, true)
		batch := produceBatch("orders", 0, batchFrom(recordbatch.Producer{ID: id.ProducerID}, "a"))
		equal(t, "at the leader", leader.tryProduce(batch).ErrorCode, 0)
		equal(t, "produce", follower.tryProduce(batch).ErrorCode, 6)
		equal(t, "fetch", follower.read(fetchFrom("orders", time.Minute, 0)), "error 6")
		equal(t, "offsets", follower.offsetAt("orders", -1).ErrorCode, 6)
		equal(t, "administration", follower.createTopic(newTopic("t", 1)).ErrorCode, 41)

		parked := leader.start(fetchFrom("orders", time.Hour, 1))[0]
		equal(t, "silent", leader.isSilent(), true)
		equal(t, "handing over", members[0].Server.Member().Transfer(t.Context(), ""), nil)
		time.Sleep(settleTime)
		equal(t, "at once", leader.isSilent(), false)
		equal(t, "a parked fetch", leader.fetchedValues(parked), "error 6")

		leaderFirst(t, members)
		members[0].Stop()
		time.Sleep(settleTime)
		leaderFirst(t, members[1:])
		leader = members[1].connect()
		equal(t, "a retry", leader.tryProduce(batch).BaseOffset, 0)
		equal(t, "stored", leader.read(fetchFrom("orders", 0, 0)), "a")

		members[2].Stop()
		time.Sleep(settleTime)
		equal(t, "without a majority", leader.metadata(false, "orders").Topics[0].Partitions[0].ErrorCode, 5)
		equal(t, "nor a coordinator", ask[*kmsg.FindCoordinatorResponse](leader, &kmsg.FindCoordinatorRequest{}).ErrorCode, 15)
	})
}

func TestAFollowerThatIsBehindDoesNotGuessAtANewTopic(t *testing.T) {
	runGroup(t, func(members []*rig) {
		t := members[0].T
		leaderFirst(t, members)
		leader, follower := members[0], members[1]
		heal := leader.Network.Cut(leader.Config.IP, follower.Config.IP)
		equal(t, "created", leader.connect().createTopic(newTopic("wide", 12)).ErrorCode, 0)
		equal(t, "while behind", follower.connect().metadata(true, "wide").Topics[0].ErrorCode, 5)
		heal()
		time.Sleep(settleTime)
		equal(t, "partitions", len(follower.connect().metadata(true, "wide").Topics[0].Partitions), 12)
	})
}

func TestTheAdvertisedHostIsNamed(t *testing.T) {
	rules, _ := advertise.Parse([]string{"127.0.0.9:1234"})
	run(t, func(r *rig) {
		node := r.connect().metadata(false).Brokers[0]
		equal(r, "address", fmt.Sprint(node.Host, ":", node.Port), "127.0.0.9:9092")
	}, func(c *server.Config) { c.Advertise = rules })
}

func TestMembersBehindOneBalancerAreNamedByTheirOwnHosts(t *testing.T) {
	rules, _ := advertise.Parse([]string{"127.0.0.9"})
	runGroup(t, func(members []*rig) {
		var hosts []string
		for _, node := range members[0].connect().metadata(false).Brokers {
			hosts = append(hosts, node.Host)
		}
		slices.Sort(hosts)
		equal(t, "hosts", fmt.Sprint(hosts), "[127.0.0.1 127.0.0.2 127.0.0.3]")
	}, func(c *server.Config) { c.Advertise = rules })
}
