package names

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

func (s *scene) awaitStatus(what string, at *harness.Apogee, holds func([]cluster.MemberStatus) bool) {
	harness.Await(s, patience, what, func() bool {
		output, _ := s.apogee("cluster", "status", "--json", "--server", at.HTTP)
		var status cluster.Status
		return json.NewDecoder(strings.NewReader(output)).Decode(&status) == nil && len(status.Members) == 2 && holds(status.Members)
	})
}

const backlog = 8

// slaveAlone leaves a slave with a backlog of news, and its master down.
func slaveAlone(t *testing.T, client stockClient) *scene {
	t.Parallel()
	nameServer := harness.ServeNameServer(t, "--warm-up", "0")
	s := newScene(t, client, nameServer.Address)
	master := s.master("broker-a")
	slave := s.master("broker-a", "--master", master.Peer)
	s.awaitRoute(nameServer.Address, "news", "broker-a")
	producer := s.producer()
	for i := range backlog {
		require.NoError(t, s.send(producer, driver.Sync, driver.Message{Topic: "news", Body: strconv.Itoa(i)}))
	}
	s.awaitStatus("the slave has it all", master, func(m []cluster.MemberStatus) bool { return m[0].Applied == m[1].Applied })
	master.Kill()
	s.awaitStatus("the slave stands in", slave, func(m []cluster.MemberStatus) bool { return m[1].Role == cluster.StandingIn })
	return s
}

func TestOurClientReadsFromASlaveWhoseMasterIsDown(t *testing.T) {
	s := slaveAlone(t, harness.GoDriver)
	for _, group := range [][]string{nil, {"--group", "auditors"}} {
		output, err := s.apogee(append([]string{"consume", "news", "--count", strconv.Itoa(backlog), "--nameserver", s.nameServers}, group...)...)
		require.NoError(t, err, output)
		require.Subset(t, strings.Fields(output), []string{"0", "1", "2", "3", "4", "5", "6", "7"})
	}
}
