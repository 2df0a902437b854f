//go:build java

package names

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

func TestJavaClientKeepsOrderWhileANameServerAndAMasterDie(t *testing.T) {
	surviveANameServerAndAMaster(t, harness.Java4.Driver)
}

// This takes its 45 s because stock clients do.
func TestStockClientsKeepOrderThroughAResizeAndADrain(t *testing.T) {
	t.Parallel()
	for name, run := range map[string]struct {
		client          stockClient
		command, result string
	}{
		"go":   {harness.GoDriver, "broker drain broker-b", "broker-b is drained"},
		"java": {harness.Java5.Driver, "topic resize orders --queues 3", "now has the queues broker-a:3;broker-b:3"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startTwoMasters(t, run.client)
			producer := c.producer()
			require.Empty(t, c.advance(producer))
			c.check()

			resized := make(chan string, 1)
			go func() {
				output, _ := c.apogee(append(strings.Fields(run.command), "--yes", "--server", c.a.HTTP)...)
				resized <- output
			}()
			refused := 0
			for len(resized) == 0 {
				refused += len(c.advance(producer))
				time.Sleep(250 * time.Millisecond)
			}
			require.Contains(t, <-resized, run.result)
			if strings.Contains(run.command, "drain") {
				c.b.Kill()
			}
			require.Positive(t, refused)
			for range 5 {
				require.Empty(t, c.advance(producer))
			}
			c.check()
		})
	}
}

func startRocketMQ(t *testing.T) *harness.RocketMQ {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	apache, err := harness.StartRocketMQ(ctx, harness.RocketMQConfig{
		Dir: t.TempDir(), Heap: "256m", JVMFlags: []string{"-XX:TieredStopAtLevel=1"},
		Settings: map[string]string{
			"mappedFileSizeCommitLog": "16777216", "timerWheelEnable": "false",
			"registerNameServerPeriod": "10000", "updateNameServerAddrPeriod": "1000",
		},
	})
	require.NoError(t, err)
	t.Cleanup(apache.Kill)
	return apache
}

func TestBrokersRegisterWithEachOthersNameServers(t *testing.T) {
	t.Parallel()
	// Apache's broker is admitted by its address. So are ours here, which have no secret.
	apache, ours := startRocketMQ(t), harness.ServeNameServer(t, "", "--warm-up", "0", "--apache-brokers", "127.0.0.1")
	s := newScene(t, harness.GoDriver, apache.NameServer)

	output, err := s.apogee("serve", "--data-dir", t.TempDir(), "--nameserver-port", "0", "--broker-port", "0", "--http-port", "0", "--nameservers", apache.NameServer)
	require.Error(t, err)
	require.Contains(t, output, "broker-a belongs to another broker group, which is live at "+apache.Broker)

	apogee := harness.Serve(t, harness.ApogeeConfig{Flags: []string{
		"--broker-name", "apogee-a", "--room", "east", "--apache-nameservers", apache.NameServer, "--nameservers", ours.Address,
	}})
	// As mqadmin updateBrokerConfig does it.
	conn, err := harness.Dial(t.Context(), apache.Broker)
	require.NoError(t, err)
	defer conn.Close()
	const updateBrokerConfig = 25
	reply, err := conn.Call(t.Context(), updateBrokerConfig, nil, []byte("namesrvAddr="+apache.NameServer+";"+ours.Address+"\n"))
	require.NoError(t, err)
	require.Equal(t, wire.Success, reply.Code, reply.Remark)
	s.awaitRoute(ours.Address, "TBW102", "apogee-a", "broker-a")

	for topic, nameServer := range map[string]string{"by-apache": apache.NameServer, "by-apogee": ours.Address} {
		for _, broker := range []string{apache.Broker, apogee.Broker} {
			reply, err := harness.Request(t.Context(), broker, wire.UpdateTopic, harness.Fields{
				"topic": topic, "defaultTopic": "TBW102", "readQueueNums": 2, "writeQueueNums": 2, "perm": 6, "topicFilterType": "SINGLE_TAG", "order": false,
			})
			require.NoError(t, err)
			require.Equal(t, wire.Success, reply.Code, reply.Remark)
		}
		require.Contains(t, s.awaitRoute(nameServer, topic, "apogee-a", "broker-a"), `"zoneName":"east"`)
		s.nameServers = nameServer
		require.Len(t, s.roundTrip(s.producer(), s.consumer(topic, topic, false), topic, 8), 2, "both brokers carry messages")
		s.awaitRoute(nameServer, "%RETRY%"+topic, "apogee-a", "broker-a")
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
	s.await("the slave is in the route", func() bool { return lists(slave.Broker) })
	require.NotContains(t, apogee.Logs()+slave.Logs(), "cannot register")
	apogee.Kill()
	s.await("the master is gone", func() bool { return !lists(apogee.Broker) })
	s.await("the slave has missed its master, and is promoted", func() bool {
		_, err := s.apogee("cluster", "promote", "--force", "--yes", "--server", slave.HTTP)
		return err == nil
	})
	s.await("the slave is the master", func() bool {
		return strings.Contains(s.awaitRoute(apache.NameServer, "by-apache", "apogee-a", "broker-a"), `"0":"`+slave.Broker+`"`)
	})

	slave.Kill()
	s.awaitRoute(apache.NameServer, "by-apache", "broker-a")
	apache.BrokerProcess.Kill()
	s.awaitRoute(ours.Address, "by-apogee")
}

func TestJava4ReadsFromASlaveWhoseMasterIsDown(t *testing.T) { readFromASlave(t, harness.Java4.Driver) }

func TestJava5ReadsFromASlaveWhoseMasterIsDown(t *testing.T) { readFromASlave(t, harness.Java5.Driver) }

// Apache's Go client cannot do this, as it asks only a master for offsets.
func readFromASlave(t *testing.T, client stockClient) {
	s, seen := slaveAlone(t, client), map[string]bool{}
	s.receive(s.consumer("readers", "news", false), func(d driver.Delivery) { seen[d.Message.Body] = true }, func() bool { return len(seen) == backlog })
}
