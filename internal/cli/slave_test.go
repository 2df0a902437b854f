package cli_test

import (
	"testing"

	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/server"
)

func TestASlaveWithoutItsMasterShowsAndChangesNothing(t *testing.T) {
	t.Parallel()
	master, masterServer := startMember(t, func(*server.Config) {})
	master.run("send orders one")
	master.run("consume orders --group audit --count 1")
	slave, slaveServer := startSlave(t, masterServer)
	slave.has(slave.run("topic create refunds"), "created")

	master.must(masterServer.Close())
	awaitMember(t, slaveServer, func(v *cluster.View) bool { return v.Role == cluster.StandingIn })
	slave.has(slave.run("message list orders"), "one")
	for _, line := range []string{"topic create other", "topic delete orders --yes", "group pause audit", "group reset audit orders --to start --yes"} {
		slave.fails(line, "no master, so nothing was changed")
	}
}
