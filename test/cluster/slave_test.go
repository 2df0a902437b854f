//go:build linux

package cluster

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/harness"
)

// standIn kills the master until the slave, which copies in its own time, serves a message.
func (g *group) standIn(u *user, body string) {
	g.t.Helper()
	master := g.Members[0]
	harness.Await(g.t, patience, "the slave serves "+body, func() bool {
		master.Kill()
		u.awaitService()
		copied := strings.Contains(u.read(0), "<"+body+">")
		if !copied {
			g.restart(master)
			g.leader(g.Members...)
		}
		return copied
	})
}

func TestASlaveServesReadsWhileItsMasterIsDown(t *testing.T) {
	g := start(t, harness.GroupConfig{Voters: 1, Slaves: 1})
	master, u := g.Members[0], g.connect(g.Members[1])
	u.send(0, "first")
	u.join("ann")
	u.commit(1)
	u.send(0, "second")
	g.standIn(u, "second")

	require.Equal(t, `{"consumerIdList":["ann"]}`, u.members())
	require.Equal(t, "1", u.offset())
	u.commit(2)
	require.Equal(t, "2", u.offset())
	for _, refusal := range []func() *wire.Frame{
		func() *wire.Frame { return u.trySend(0, "refused") },
		func() *wire.Frame { return u.lock("ann") },
	} {
		reply := refusal()
		require.Equal(t, wire.ServiceNotAvailable, reply.Code)
		require.Contains(t, reply.Remark, "master is down")
	}

	g.restart(master)
	harness.Await(g.t, patience, "the slave carries sends again", func() bool { return u.trySend(0, "third").Code == wire.Success })
	require.Equal(t, "1", u.offset(), "the slave's offset was provisional")
	require.NotContains(t, u.read(0), "<refused>")
}

func TestAPromotedSlaveFencesItsOldMaster(t *testing.T) {
	g := start(t, harness.GroupConfig{Voters: 1, Slaves: 1})
	master, slave := g.Members[0], g.Members[1]
	u := g.connect(slave)
	u.send(0, "first")
	g.standIn(u, "first")

	_, err := slave.Cluster(g.ctx, "promote", "--force", "--yes")
	require.NoError(t, err)
	u = g.connect(g.leader(slave)) // The promotion has closed its connections.
	u.send(0, "second")

	// Whether it refuses to start, refuses sends or carries them, it stores none by itself.
	if master.Restart(g.ctx) == nil {
		if conn, err := harness.Dial(g.ctx, master.Broker); err == nil {
			defer conn.Close()
			reply, err := conn.Send(g.ctx, harness.Message{Topic: topic, ID: "stray", Body: "<stray>"})
			if err == nil && reply.Code == wire.Success {
				require.Contains(t, u.read(0), "<stray>", "the old master acknowledged a send by itself")
			}
		}
	}
	require.Regexp(t, "(?s)<first>.*<second>", u.read(0))
}
