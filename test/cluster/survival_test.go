//go:build linux

package cluster

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/harness"
)

func positionOf(t *testing.T, receipt *wire.Frame) int64 {
	const digits = 16
	id := string(receipt.Field("msgId"))
	position, err := strconv.ParseInt(id[len(id)-digits:], 16, 64)
	require.NoError(t, err)
	return position
}

func (u *user) beginTransaction(queue int, body string, firstCheckSeconds int) int64 {
	u.t.Helper()
	return positionOf(u.t, u.send(queue, body,
		"TRAN_MSG", "true", "PGROUP", harness.ProducerGroup, "CHECK_IMMUNITY_TIME_IN_SECONDS", strconv.Itoa(firstCheckSeconds)))
}

func (u *user) endTransaction(position int64, outcome int) *wire.Frame {
	u.t.Helper()
	return u.try(wire.EndTransaction, harness.Fields{"producerGroup": harness.ProducerGroup, "commitLogOffset": position, "commitOrRollback": outcome}, "")
}

// The clients keep their connections to the two followers, so one ends up on the
// new leader and the other is carried to it.
func TestWhatWasAcknowledgedOutlivesTheLeader(t *testing.T) {
	const plain, timed, transacted = 0, 1, 2
	g := start(t, harness.GroupConfig{Voters: 3})
	old := g.leader(g.Members...)
	survivors := g.Others(old)
	ann, bob := g.connect(survivors[0]), g.connect(survivors[1])

	position := positionOf(t, ann.send(plain, "plain"))
	ann.join("ann")
	bob.join("bob")
	ann.commit(1)
	require.Contains(t, string(ann.succeeded(ann.lock("ann")).Body), topic)
	rolledBack, open := ann.beginTransaction(transacted, "rolled-back", 600), ann.beginTransaction(transacted, "open", 600)
	ann.succeeded(ann.endTransaction(rolledBack, wire.TransactionRollback))
	ann.send(timed, "timer", "TIMER_DELAY_MS", "1000")
	old.Kill()
	g.leader(survivors...)

	bob.awaitService()
	require.Equal(t, position, positionOf(t, bob.send(plain, "plain")), "a resend gets the first receipt")
	for _, u := range []*user{ann, bob} {
		u.awaitService()
		require.Equal(t, 1, strings.Count(u.read(plain), "<plain>"))
		require.Equal(t, "1", u.offset())
		require.NotContains(t, string(u.succeeded(u.lock("bob")).Body), topic)
		harness.Await(g.t, patience, "both clients are members again", func() bool { return u.members() == `{"consumerIdList":["ann","bob"]}` })

		u.endTransaction(rolledBack, wire.TransactionCommit)
		u.endTransaction(open, wire.TransactionCommit)
		require.Equal(t, 1, strings.Count(u.read(transacted), "<open>"))
		require.NotContains(t, u.read(transacted), "<rolled-back>")
	}
	require.Contains(t, string(ann.succeeded(ann.lock("ann")).Body), topic)
	harness.Await(g.t, patience, "the timer fires", func() bool { return ann.read(timed) != "" })

	// Nor does it fire again under a third leader.
	g.restart(old)
	second := g.leader(g.Members...)
	second.Kill()
	last := g.connect(g.leader(g.Others(second)...))
	last.send(timed, "later timer", "TIMER_DELAY_MS", "1")
	harness.Await(g.t, patience, "the later timer fires", func() bool { return strings.Contains(last.read(timed), "<later timer>") })
	require.Equal(t, 1, strings.Count(last.read(timed), "<timer>"))
}

func TestANewLeaderChecksATransactionThroughAFollower(t *testing.T) {
	g := start(t, harness.GroupConfig{Voters: 3})
	old := g.leader(g.Members...)
	follower, heir := g.Others(old)[0], g.Others(old)[1]
	producer := g.connect(follower)
	producer.join("producer")
	id := string(producer.send(1, "plain").Field("msgId"))
	require.Equal(t, follower.Broker, addressIn(t, id), "ids name the member that the client can reach")

	position := producer.beginTransaction(0, "undecided", 4)
	_, err := old.Cluster(g.ctx, "transfer", heir.Address)
	require.NoError(t, err)
	check, err := producer.conn.Await(g.ctx, func(h wire.Header) bool { return h.Code == wire.CheckTransaction })
	require.NoError(t, err)
	require.Equal(t, strconv.FormatInt(position, 10), string(check.Field("commitLogOffset")))
	producer.succeeded(producer.endTransaction(position, wire.TransactionCommit))
	require.Equal(t, 1, strings.Count(producer.read(0), "<undecided>"))
}

func addressIn(t *testing.T, id string) string {
	b, err := hex.DecodeString(id)
	require.NoError(t, err)
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(b)), uint16(binary.BigEndian.Uint32(b[4:]))).String()
}

func TestAMinorityAcknowledgesNothing(t *testing.T) {
	g := start(t, harness.GroupConfig{Voters: 3})
	leader := g.leader(g.Members...)
	g.connect(leader).send(0, "before")
	for _, m := range g.Others(leader) {
		m.Freeze()
	}
	// The first may be in doubt, which ends its connection.
	reply, err := g.connect(leader).conn.Send(g.ctx, harness.Message{Topic: topic, Queue: 1, ID: "doubted", Body: "doubted"})
	require.True(t, err != nil || reply.Code == wire.ServiceNotAvailable, "a minority answered %+v", reply.Header)
	u := g.connect(leader)
	refusal := u.trySend(0, "refused")
	require.Equal(t, wire.ServiceNotAvailable, refusal.Code)
	require.Contains(t, refusal.Remark, "leader")

	for _, m := range g.Others(leader) {
		m.Thaw()
	}
	u.awaitService()
	u.send(0, "after")
	require.Regexp(t, "(?s)<before>.*<after>", u.read(0))
	require.NotContains(t, u.read(0), "<refused>")
}

func TestHeldPullsOutliveAHandOver(t *testing.T) {
	g := start(t, harness.GroupConfig{Voters: 3})
	old := g.leader(g.Members...)
	g.connect(old).send(1, "makes the topic")
	var consumers errgroup.Group
	for _, m := range g.Members {
		u := g.connect(m)
		u.join(m.IP)
		consumers.Go(func() error {
			// It states no filter, so the leader needs the heartbeat.
			pull := inQueue(0, harness.Fields{"queueOffset": 0, "maxMsgNums": 1, "sysFlag": wire.PullMayWait, "suspendTimeoutMillis": 20_000})
			for {
				reply, err := u.conn.Call(g.ctx, wire.PullMessage, pull, nil)
				if err != nil || reply.Code == wire.Success {
					return err
				}
				if reply.Code != wire.PullRetryImmediately && reply.Code != wire.PullNotFound {
					return fmt.Errorf("a pull through %s got %+v", m.IP, reply.Header)
				}
			}
		})
	}
	_, err := old.Cluster(g.ctx, "transfer", g.Others(old)[0].Address)
	require.NoError(t, err)
	g.connect(old).send(0, "awaited")
	require.NoError(t, consumers.Wait())
}
