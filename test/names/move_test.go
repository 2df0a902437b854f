//go:build java

package names

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/internal/move"
	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

const (
	newBroker = "apogee-m"
	// routeLife is two of the clients' intervals. Nothing here relies on it: the test sees for itself where sends go.
	routeLife = " --route-life 1s"
	poison    = "poison"
)

var ownNames = []string{"--broker-name", newBroker, "--cluster-name", "apogee", "--delay-levels", "1s 1s 1s"}

// moving follows docs/from-rocketmq.md, while a producer and three consumers run throughout.
type moving struct {
	orders
	apache                    *harness.RocketMQ
	target                    *harness.Apogee
	sender, follower, auditor string
	// news has every body that was acknowledged, and read those that the follower has got.
	news, read map[string]bool
}

// beginMove starts the clients early, since they commit nothing in their first 10 s.
func beginMove(s *scene, apache *harness.RocketMQ) *moving {
	m := &moving{orders: orders{scene: s}, apache: apache, news: map[string]bool{}, read: map[string]bool{}}
	s.updateTopic(apache.Broker, "news", false)
	s.updateTopic(apache.Broker, "orders", true)
	m.letAuditorsRead(apache.Broker, false)
	s.awaitRoute(apache.NameServer, "news", "broker-a")
	s.awaitRoute(apache.NameServer, "orders", "broker-a")
	// A check that overtakes the commit must get an answer, or the transaction is left unresolved.
	m.sender = s.open("Producer", driver.Config{Group: "shop", CheckOutcome: driver.Commit})
	m.reader, m.follower = s.consumer("packers", "orders", true), s.consumer("followers", "news", false)
	// The auditors have offsets, and may not read until RocketMQ is closed.
	for queue := range 2 {
		s.request(apache.Broker, wire.UpdateConsumerOffset, harness.Fields{"consumerGroup": "auditors", "topic": "news", "queueId": queue, "commitOffset": 0}, "")
	}
	m.auditor = s.open("PushConsumer", driver.Config{Group: "auditors", Subscriptions: map[string]string{"news": "*"}, FailOn: []string{poison}, MaxRetries: 1})
	return m
}

func (m *moving) letAuditorsRead(broker string, may bool) {
	m.request(broker, wire.UpdateGroup, nil, fmt.Sprintf(`{"groupName":"auditors","consumeEnable":%v,"retryQueueNums":1,"retryMaxTimes":7}`, may))
}

func (m *moving) run() {
	m.publish(driver.Sync, driver.Message{Body: poison})
	m.publish(driver.Transaction, driver.Message{Body: "committed"})
	m.publish(driver.Sync, driver.Message{Body: "delayed", DelayLevel: 1})
	m.publish(driver.Sync, driver.Message{Body: "timed", DeliverAt: time.Now().Add(2 * time.Second).UnixMilli()})
	require.Empty(m, m.advance(m.sender))

	m.importAndJoin()
	m.closeRocketMQ()
	m.audit()
	m.backlog("--wait 2m")
	m.goBack()
	m.leaveSomethingOfEachKind()

	m.command(m.target, "broker drain --undo "+newBroker)
	m.trade(m.apache.Broker, m.target.Broker)
	m.closeRocketMQ()
	m.backlog("--wait 2m --topic news")
	m.apache.BrokerProcess.Kill()
	m.trade(m.target.Broker)
	require.Empty(m, m.advance(m.sender))
	m.checkAll()

	m.apache.NameServerProcess.Kill()
	m.nameServers = m.target.NameServer
	m.sender = m.producer()
	m.trade(m.target.Broker)
	require.Empty(m, m.advance(m.sender))
	m.checkAll()
	m.target.Config.Flags = ownNames
	require.NoError(m, m.target.Restart(m.Context()))
	require.Contains(m, m.command(m.target, "group list"), "auditors")
}

func (m *moving) importAndJoin() {
	m.target = harness.Serve(m, harness.ApogeeConfig{Flags: ownNames})
	copyTopics := func(flags string) string {
		return strings.Join(strings.Fields(m.command(m.target, "import topics --from "+m.apache.NameServer+flags)), " ")
	}
	require.Contains(m, copyTopics(" --preview"), "news 2 - created - orders 2 no-writable ordered created")
	require.NotContains(m, m.command(m.target, "topic list"), "news")
	copied := copyTopics("")
	require.Contains(m, copied, "auditors 7 no-consuming news created")
	require.Contains(m, copied, "4 topics and 5 groups from broker-a", "RocketMQ's own are left out")
	require.NotContains(m, copyTopics(""), "created")

	m.target.Config.Flags = append(m.target.Config.Flags, "--apache-nameservers", m.apache.NameServer)
	require.NoError(m, m.target.Restart(m.Context()))
	m.trade(m.apache.Broker, m.target.Broker)
	require.Empty(m, m.advance(m.sender))
	require.Contains(m, m.command(m.target, "topic show orders --json"), `"messages":0`, "no key has moved yet")
}

func (m *moving) permit(permission int) {
	m.request(m.apache.Broker, wire.UpdateBrokerConfig, nil, fmt.Sprintf("brokerPermission=%d\n", permission))
}

func (m *moving) closeRocketMQ() {
	m.permit(wire.PermitRead)
	m.trade(m.target.Broker)
	// A client renews its routes one by one, and the closed RocketMQ takes the sends of an old one.
	harness.Await(m, patience, "the ordered topic takes sends nowhere", func() bool { return len(m.advance(m.sender)) == orderCount })
	m.backlog("--topic orders --wait 2m")
	m.command(m.target, "topic update orders --writable")
	m.resumeOrders()
}

func (m *moving) resumeOrders() {
	harness.Await(m, patience, "the ordered topic takes sends again", func() bool { return len(m.advance(m.sender)) == 0 })
	m.checkAll()
}

// audit has the auditors catch up, and fail at a message that the closed RocketMQ will not take back.
func (m *moving) audit() {
	require.Contains(m, m.left(), "unread news auditors")
	m.letAuditorsRead(m.apache.Broker, true)
	m.letAuditorsRead(m.target.Broker, true)
	audited, retried := map[string]bool{}, false
	m.receive(m.auditor, func(d driver.Delivery) {
		audited[d.Message.Body], retried = true, retried || d.Retries > 0
	}, func() bool { return len(audited) == len(m.news) && retried })
}

func (m *moving) goBack() {
	m.command(m.target, "topic update orders --no-writable")
	require.Len(m, m.advance(m.sender), orderCount)
	m.checkAll()
	m.permit(wire.PermitRead | wire.PermitWrite)
	m.trade(m.apache.Broker, m.target.Broker)
	m.resumeOrders()
	require.Contains(m, m.command(m.target, "broker drain "+newBroker+" --ignore-topic %DLQ%auditors"+routeLife), "is drained")
	m.trade(m.apache.Broker)
}

// leaveSomethingOfEachKind sends what stays held for longer than the test takes.
func (m *moving) leaveSomethingOfEachKind() {
	m.updateTopic(m.apache.Broker, "idle", false)
	conn, err := harness.Dial(m.Context(), m.apache.Broker)
	require.NoError(m, err)
	defer conn.Close()
	for i, properties := range [][]string{nil, {"DELAY", "18"}, {"TIMER_DELAY_SEC", "3600"}, {"TRAN_MSG", "true", "PGROUP", "gone", "CHECK_IMMUNITY_TIME_IN_SECONDS", "3600"}} {
		reply, err := conn.Send(m.Context(), harness.Message{Topic: "idle", ID: fmt.Sprint(i), Body: "stays", Properties: properties})
		require.NoError(m, err)
		require.Equal(m, wire.Success, reply.Code, reply.Remark)
	}
	// The first message of RocketMQ's log is one that any group can hand back.
	m.request(m.apache.Broker, wire.SendBack, harness.Fields{"group": "followers", "originTopic": "news", "offset": 0, "delayLevel": -1, "maxReconsumeTimes": 0}, "")
	harness.Await(m, patience, "each kind is counted", func() bool {
		left := m.left()
		for _, item := range []string{"open-topics   5", "no-reader idle  1", "delayed SCHEDULE_TOPIC_XXXX  1", "timed   1", "transactions RMQ_SYS_TRANS_HALF_TOPIC", "dead-letters %DLQ%followers followers 1"} {
			if !strings.Contains(left, item) {
				return false
			}
		}
		return true
	})
}

func (m *moving) backlog(flags string) {
	m.Helper()
	output, err := m.apogee(strings.Fields("import backlog --from " + m.apache.NameServer + routeLife + " " + flags)...)
	require.NoError(m, err, output)
	require.Contains(m, output, "is left on broker-a.")
}

// left returns the items of a cluster that must not be drained.
func (m *moving) left() (items string) {
	m.Helper()
	output, err := m.apogee("import", "backlog", "--from", m.apache.NameServer, "--json")
	require.Error(m, err, output)
	var backlog move.Backlog
	require.NoError(m, json.NewDecoder(strings.NewReader(output[max(strings.Index(output, "{"), 0):])).Decode(&backlog), output)
	for _, i := range backlog.Left {
		items += fmt.Sprintf("%s %s %s %d\n", i.Kind, i.Topic, i.Group, i.Count)
	}
	return items
}

// publish sends news, which never fails, and returns the broker's port.
func (m *moving) publish(mode driver.Mode, message driver.Message) (port string) {
	m.Helper()
	var receipts []driver.Receipt
	message.Topic, m.news[message.Body] = "news", true
	require.NoError(m, m.driver.Call(m.sender+".Send", driver.Send{Mode: mode, Messages: []driver.Message{message}, Outcome: driver.Commit}, &receipts))
	var number int
	if id := receipts[0].OffsetID; id != "" {
		_, err := fmt.Sscanf(id[8:16], "%X", &number)
		require.NoError(m, err)
	}
	return fmt.Sprint(number)
}

// trade sends news until a round of it goes to just these brokers.
func (m *moving) trade(brokers ...string) {
	m.Helper()
	harness.Await(m, patience, fmt.Sprint("news goes to ", brokers), func() bool {
		used := map[string]bool{}
		for range 8 {
			used["127.0.0.1:"+m.publish(driver.Sync, driver.Message{Body: fmt.Sprint(len(m.news))})] = true
		}
		for _, broker := range brokers {
			if !used[broker] {
				return false
			}
		}
		return len(used) == len(brokers)
	})
}

// checkAll waits until nothing that was acknowledged is missing.
func (m *moving) checkAll() {
	m.Helper()
	m.check()
	m.receive(m.follower, func(d driver.Delivery) { m.read[d.Message.Body] = true }, func() bool { return len(m.read) == len(m.news) })
}
