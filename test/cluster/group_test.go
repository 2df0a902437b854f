//go:build linux

package cluster

import (
	"context"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/harness"
)

const (
	// patience only ends a test that hangs.
	patience = time.Minute
	poll     = 20 * time.Millisecond

	topic, readers = "orders", "readers"
)

// group is the processes under test.
type group struct {
	*harness.Group
	t   *testing.T
	ctx context.Context
}

func start(t *testing.T, config harness.GroupConfig) *group {
	t.Helper()
	t.Parallel()
	_, err := harness.Binary() // Build before the clock starts.
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+*rounds)*patience)
	t.Cleanup(cancel)
	config.Dir = t.TempDir()
	members, err := harness.StartGroup(ctx, config)
	require.NoError(t, err)
	t.Cleanup(func() {
		members.Kill()
		for _, m := range members.Members {
			if t.Failed() {
				t.Logf("logs of the last run of %s:\n%s", m.IP, m.Logs())
			}
		}
	})
	return &group{members, t, ctx}
}

func (g *group) leader(among ...*harness.Member) *harness.Member {
	g.t.Helper()
	leader, err := harness.Leader(g.ctx, among...)
	require.NoError(g.t, err)
	return leader
}

func (g *group) restart(m *harness.Member) {
	g.t.Helper()
	require.NoError(g.t, m.Restart(g.ctx))
}

// user is one connection to a member. Losing it fails the test.
type user struct {
	*group
	conn *harness.Conn
}

func (g *group) connect(m *harness.Member) *user {
	g.t.Helper()
	conn, err := harness.Dial(g.ctx, m.Broker)
	require.NoError(g.t, err)
	g.t.Cleanup(func() { conn.Close() })
	return &user{g, conn}
}

func (u *user) try(code wire.Code, fields harness.Fields, body string) *wire.Frame {
	u.t.Helper()
	reply, err := u.conn.Call(u.ctx, code, fields, []byte(body))
	require.NoError(u.t, err)
	return &reply
}

func (u *user) must(code wire.Code, fields harness.Fields, body string) *wire.Frame {
	u.t.Helper()
	return u.succeeded(u.try(code, fields, body))
}

func (u *user) succeeded(reply *wire.Frame) *wire.Frame {
	u.t.Helper()
	require.Equal(u.t, wire.Success, reply.Code, reply.Remark)
	return reply
}

// trySend takes the body for the message's id too.
func (u *user) trySend(queue int, body string, properties ...string) *wire.Frame {
	u.t.Helper()
	reply, err := u.conn.Send(u.ctx, harness.Message{Topic: topic, Queue: queue, ID: body, Body: "<" + body + ">", Properties: properties})
	require.NoError(u.t, err)
	return &reply
}

func (u *user) send(queue int, body string, properties ...string) *wire.Frame {
	u.t.Helper()
	return u.succeeded(u.trySend(queue, body, properties...))
}

// awaitService outlasts an election that a loaded machine makes slow.
func (u *user) awaitService() {
	u.t.Helper()
	harness.Await(u.t, patience, "requests are served", func() bool { return u.try(wire.GetMaxOffset, inQueue(0, nil), "").Code == wire.Success })
}

func inQueue(queue int, more harness.Fields) harness.Fields {
	fields := harness.Fields{"topic": topic, "queueId": queue, "consumerGroup": readers}
	maps.Copy(fields, more)
	return fields
}

// read returns the stored form of a queue's first messages.
func (u *user) read(queue int) string {
	u.t.Helper()
	return string(u.try(wire.PullMessage, inQueue(queue, harness.Fields{
		"queueOffset": 0, "maxMsgNums": 32, "sysFlag": wire.PullHasSubscription, "subscription": "*",
	}), "").Body)
}

func (u *user) commit(offset int) {
	u.t.Helper()
	u.must(wire.UpdateConsumerOffset, inQueue(0, harness.Fields{"commitOffset": offset}), "")
}

func (u *user) offset() string {
	u.t.Helper()
	return string(u.must(wire.QueryConsumerOffset, inQueue(0, nil), "").Field("offset"))
}

func (u *user) join(clientID string) {
	u.t.Helper()
	u.must(wire.Heartbeat, nil, fmt.Sprintf(`{"clientID":%q,"producerDataSet":[{"groupName":%q}],"consumerDataSet":[{"groupName":%q,
		"consumeType":"CONSUME_PASSIVELY","messageModel":"CLUSTERING","consumeFromWhere":"CONSUME_FROM_FIRST_OFFSET",
		"subscriptionDataSet":[{"topic":%q,"subString":"*"}]}]}`, clientID, harness.ProducerGroup, readers, topic))
}

func (u *user) members() string {
	u.t.Helper()
	return string(u.must(wire.GetConsumerList, harness.Fields{"consumerGroup": readers}, "").Body)
}

func (u *user) lock(clientID string) *wire.Frame {
	u.t.Helper()
	return u.try(wire.LockQueues, nil, fmt.Sprintf(`{"consumerGroup":%q,"clientId":%q,"mqSet":[{"brokerName":%q,"queueId":0,"topic":%q}]}`,
		readers, clientID, harness.BrokerName, topic))
}
