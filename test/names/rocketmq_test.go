//go:build java

package names

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

func startRocketMQ(t *testing.T) *harness.RocketMQ {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	apache, err := harness.StartRocketMQ(ctx, harness.RocketMQConfig{
		Dir: t.TempDir(), Heap: "256m", JVMFlags: []string{"-XX:TieredStopAtLevel=1"},
		Settings: map[string]string{
			"mappedFileSizeCommitLog": "16777216", "transactionCheckInterval": "500",
			"registerNameServerPeriod": "10000", "updateNameServerAddrPeriod": "1000",
			// RocketMQ refuses a send that has waited 200 ms for a thread, or 1 s for its log.
			"brokerFastFailureEnable": "false", "osPageCacheBusyTimeOutMills": "600000",
		},
	})
	require.NoError(t, err)
	t.Cleanup(apache.Kill)
	return apache
}

// hastyJava rebalances and locks every half second, in place of every 20, and is patient with a busy machine.
func hastyJava(ctx context.Context, dir string) (*exec.Cmd, error) {
	cmd, err := harness.Java5.Driver(ctx, dir)
	if err == nil {
		cmd.Args = slices.Insert(cmd.Args, 1, "-Drocketmq.client.rebalance.waitInterval=500", "-Drocketmq.client.rebalance.lockInterval=500",
			"-Dcom.rocketmq.remoting.client.connect.timeout=60000")
	}
	return cmd, err
}

// request makes one of RocketMQ's broker, as mqadmin would.
func (s *scene) request(address string, code wire.Code, fields harness.Fields, body string) {
	s.Helper()
	conn, err := harness.Dial(s.Context(), address)
	require.NoError(s, err)
	defer conn.Close()
	reply, err := conn.Call(s.Context(), code, fields, []byte(body))
	require.NoError(s, err)
	require.Equal(s, wire.Success, reply.Code, reply.Remark)
}

func (s *scene) updateTopic(broker, topic string, ordered bool) {
	s.Helper()
	s.request(broker, wire.UpdateTopic, harness.Fields{
		"topic": topic, "defaultTopic": "TBW102", "readQueueNums": 2, "writeQueueNums": 2, "perm": 6, "topicFilterType": "SINGLE_TAG", "order": ordered,
	}, "")
}

func (s *scene) shut(client string) {
	s.Helper()
	require.NoError(s, s.driver.Call(client+".Close", driver.None{}, &driver.None{}))
}

// Both parts share one RocketMQ and one Java client, since starting them is dear.
func TestBesideApacheRocketMQ(t *testing.T) {
	t.Parallel()
	s := newScene(t, hastyJava)
	// Apache's broker is admitted by its address. So are ours here, which have no secret.
	apache, ours := startRocketMQ(t), harness.ServeNameServer(t, "--warm-up", "0", "--apache-brokers", "127.0.0.1")
	s.nameServers, s.interval = apache.NameServer, 500*time.Millisecond
	m := beginMove(s, apache)
	registerWithEachOther(s, apache, ours)
	m.run()
	s.awaitRoute(ours.Address, "by-apogee")
}

func registerWithEachOther(s *scene, apache *harness.RocketMQ, ours *harness.NameServer) {
	t := s.T
	output, err := s.apogee("serve", "--data-dir", t.TempDir(), "--nameserver-port", "0", "--broker-port", "0", "--http-port", "0", "--nameservers", apache.NameServer)
	require.Error(t, err)
	require.Contains(t, output, "broker-a belongs to another broker group, which is live at "+apache.Broker)

	apogee := harness.Serve(t, harness.ApogeeConfig{Flags: []string{
		"--broker-name", "apogee-a", "--room", "east", "--apache-nameservers", apache.NameServer, "--nameservers", ours.Address,
	}})
	s.request(apache.Broker, wire.UpdateBrokerConfig, nil, "namesrvAddr="+apache.NameServer+";"+ours.Address+"\n")
	s.awaitRoute(ours.Address, "TBW102", "apogee-a", "broker-a")

	for topic, nameServer := range map[string]string{"by-apache": apache.NameServer, "by-apogee": ours.Address} {
		for _, broker := range []string{apache.Broker, apogee.Broker} {
			s.updateTopic(broker, topic, false)
		}
		require.Contains(t, s.awaitRoute(nameServer, topic, "apogee-a", "broker-a"), `"zoneName":"east"`)
		s.nameServers = nameServer
		producer, consumer := s.producer(), s.consumer(topic, topic, false)
		// Apogee's name server offers a topic on a group before that one has registered it.
		harness.Await(s, patience, "both brokers carry messages", func() bool { return len(s.roundTrip(producer, consumer, topic, 8)) == 2 })
		s.awaitRoute(nameServer, "%RETRY%"+topic, "apogee-a", "broker-a")
		s.shut(producer)
	}

	s.nameServers = apache.NameServer
	// Apache's name server shows a registration's group to whoever looks.
	output, err = s.apogee("serve", "--data-dir", t.TempDir(), "--nameserver-port", "0", "--broker-port", "0", "--http-port", "0",
		"--nameservers", apache.NameServer, "--broker-name", "apogee-a")
	require.Error(t, err)
	require.Contains(t, output, "live at "+apogee.Broker)

	slave := s.master("apogee-a", "--master", apogee.Peer)
	lists := func(address string) bool {
		return strings.Contains(s.awaitRoute(apache.NameServer, "by-apache", "apogee-a", "broker-a"), `"`+address+`"`)
	}
	harness.Await(s, patience, "the slave is in the route", func() bool { return lists(slave.Broker) })
	require.NotContains(t, apogee.Logs()+slave.Logs(), "cannot register")
	apogee.Kill()
	harness.Await(s, patience, "the master is gone", func() bool { return !lists(apogee.Broker) })
	harness.Await(s, patience, "the slave has missed its master, and is promoted", func() bool {
		_, err := s.apogee("cluster", "promote", "--force", "--yes", "--server", slave.HTTP)
		return err == nil
	})
	harness.Await(s, patience, "the slave is the master", func() bool {
		return strings.Contains(s.awaitRoute(apache.NameServer, "by-apache", "apogee-a", "broker-a"), `"0":"`+slave.Broker+`"`)
	})

	slave.Kill()
	s.awaitRoute(apache.NameServer, "by-apache", "broker-a")
}
