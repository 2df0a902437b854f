//go:build java

package mqadmin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

func TestMqadmin4(t *testing.T) { playAll(t, harness.Java4, false) }
func TestMqadmin5(t *testing.T) { playAll(t, harness.Java5, true) }

// playAll plays the scenes one after the other, since a JVM has one standard output.
func playAll(t *testing.T, client harness.JavaClient, isFive bool) {
	t.Parallel()
	m, open := startTool(t, client, isFive), harness.Serve(t, harness.ApogeeConfig{})
	for _, scene := range []struct {
		name string
		play func(*shell)
	}{
		{"topics", topics}, {"groups", groups}, {"messages", messages}, {"offsets", offsets}, {"running clients", runningClients},
		{"other ways to consume", otherWaysToConsume}, {"broker", brokerItself},
	} {
		t.Run(scene.name, func(t *testing.T) { scene.play(m.at(t, open.NameServer, open.Broker)) })
	}
	t.Run("several masters", func(t *testing.T) { severalMasters(t, m) })
	t.Run("accounts", func(t *testing.T) { accounts(t, m) })
}

func topics(s *shell) {
	s.run("updateTopic -c DefaultCluster -t stock -r 3 -w 2").has("create topic to $BROKER success")
	s.run("topicList").has("stock\n")
	s.run("topicClusterList -t stock").has("DefaultCluster")
	s.run("topicRoute -t stock -l").has("DefaultCluster broker-a {0=$BROKER} 3 2 6")
	s.run("topicStatus -t stock").has("broker-a 0 0 0", "broker-a 2 0 0").lacks("broker-a 3")
	s.try("updateTopic -b $BROKER -t stock -r 2 -w 4").has("raise the read queues first")
	s.try("topicStatus -t missing").has("Not found the topic stats info")

	s.run("updateTopic -c DefaultCluster -t ledger -r 2 -w 2 -o true").has("orderConf=[broker-a:2]")
	s.run("updateTopicPerm -c DefaultCluster -t ledger -p 4").has("update topic perm from 6 to 4")
	if s.isFive {
		s.run("updateTopic -b $BROKER -t fifo -a +message.type=FIFO").has("success")
		s.try("updateTopic -b $BROKER -t compact -a +cleanup.policy=COMPACTION").has(`cannot have the attribute "cleanup.policy"`)
		list := write(s.T, filepath.Join(s.TempDir(), "topics.json"), `[{"topicName":"listed-1","readQueueNums":5,"writeQueueNums":5},{"topicName":"listed-2"}]`)
		s.run("updateTopicList -b $BROKER -f %s", list).has("success")
		s.exported().has(`"order":true, "perm":6, "readQueueNums":8…"topicName":"fifo"`, `"readQueueNums":5…"topicName":"listed-1"`, `"topicName":"listed-2"`)
	}
	s.exported().has(`"order":true, "perm":4, "readQueueNums":2,`).lacks("RMQ_SYS")

	s.run("deleteTopic -c DefaultCluster -t stock").has("delete topic [stock] from cluster [DefaultCluster] success", "from NameServer success")
	s.run("topicList").lacks("stock")
}

// exported returns what exportMetadata writes, with a line for each topic and group.
func (s *shell) exported() printed {
	s.Helper()
	dir := s.TempDir()
	p := s.run("exportMetadata -c DefaultCluster -f %s", dir).has("success")
	text, err := os.ReadFile(filepath.Join(dir, "metadata.json"))
	if err != nil {
		s.Fatal(err)
	}
	p.text = afterComma.ReplaceAllString(string(text), ", ")
	return p
}

func groups(s *shell) {
	s.run("updateSubGroup -c DefaultCluster -g audit -r 3 -d false").has("create subscription group to $BROKER success")
	s.run("getConsumerConfig -g audit").has("retryMaxTimes = 3", "consumeBroadcastEnable = false")
	s.exported().has(`"groupName":"audit"`)
	if s.isFive {
		list := write(s.T, filepath.Join(s.TempDir(), "groups.json"), `[{"groupName":"listed","retryMaxTimes":7}]`)
		s.run("updateSubGroupList -b $BROKER -f %s", list).has("success")
		s.run("getConsumerConfig -g listed").has("retryMaxTimes = 7")
	}
	s.try("consumerConnection -g audit").has("CODE: 206", `group "audit" is not online`)
	s.run("deleteSubGroup -c DefaultCluster -g audit -r true").has("delete subscription group [audit] from broker [$BROKER] in cluster [DefaultCluster] success")
	s.run("getConsumerConfig -g audit").lacks("retryMaxTimes")
}

// messages gives queryMsgById only offset ids: it dials whatever address the bytes of an id spell.
func messages(s *shell) {
	s.run("updateTopic -c DefaultCluster -t letters -r 1 -w 1")
	id := s.run("sendMessage -t letters -p hello -k greeting -c polite").has("broker-a 0 SEND_OK").find(`SEND_OK (\w+)`)
	s.run("sendMessage -t letters -p bye -b broker-a -i 0").has("SEND_OK")

	s.run("queryMsgByKey -t letters -k greeting").has(id + " 0 0")
	s.run("queryMsgByUniqueKey -t letters -i %s", id).has("Keys: [greeting]", "In the file: hello", "WARN: No Consumer")
	offsetID := s.run("queryMsgByOffset -t letters -b broker-a -i 0 -o 0").has("Tags: [polite]", "In the file: hello").find(`OffsetID: (\w+)`)
	s.run("queryMsgById %s -i %s", s.either("", "-t letters"), offsetID).has("Topic: letters", "Store Host: $BROKER", "In the file: hello")
	s.run("printMsg -t letters").has("minOffset=0, maxOffset=2", "BODY: hello", "BODY: bye")
	s.run("printMsgByQueue -t letters -a broker-a -i 0 -p true -d true").has("BODY: hello", "BODY: bye")
	s.run("consumeMessage -t letters -b broker-a -i 0 -o 1").has("BODY: bye").lacks("BODY: hello")
	s.run("topicStatus -t letters").has("broker-a 0 0 2 2…-…:")

	s.open("Producer", driver.Config{Name: "tracer", Group: "tracers", Trace: true})
	s.await("Pub tracers …success", "queryMsgTraceById -i %s", s.send("tracer", "letters", "traced")[0].ID)
}

func offsets(s *shell) {
	s.run("updateTopic -c DefaultCluster -t bills -r 1 -w 1")
	s.run("updateSubGroup -c DefaultCluster -g payer")
	s.open("Producer", driver.Config{Name: "biller", Group: "billers"})
	s.send("biller", "bills", "a", "b", "c")

	s.run("resetOffsetByTime -g payer -t bills -s 1").has("broker-a 0 0")
	s.run("consumerProgress -g payer").has("bills broker-a 0 3 0 3", "Diff Total: 3")
	s.run("statsAll -t bills").has("bills payer 3 … 3 0")
	s.run("resetOffsetByTime -g payer -t bills -s 9999999999999 -f false").has("broker-a 0 0")
	s.run("skipAccumulatedMessage -g payer -t bills").has("broker-a 0 3")
	s.send("biller", "bills", "d")
	s.run("consumerProgress -g payer").has("bills broker-a 0 4 3 1 …2…-…:", "Diff Total: 1")
	s.run("statsAll -t bills").has("bills payer 1 … 4 3")
	s.run("brokerConsumeStats -b $BROKER").has("bills payer broker-a 0 4 3 1", "Diff Total: 1")
	s.run("topicList -c").has("DefaultCluster bills payer")

	s.run("cloneGroupOffset -s payer -d deputy -t bills").has("success")
	s.run("consumerProgress -g deputy").has("bills broker-a 0 4 3 1")
	if s.isFive {
		s.run("resetOffsetByTime -g payer -t bills -s now -b $BROKER -q 0 -o 2").has("reset consumer offset to 2")
		s.run("consumerProgress -g payer").has("bills broker-a 0 4 2 2")
	}
	s.try("resetOffsetByTime -g payor -t bills -s now").has("no such group: payor")
	s.try("resetOffsetByTime -g payer -t bils -s now").has("no such topic: bils")
}

func runningClients(s *shell) {
	s.run("updateTopic -c DefaultCluster -t orders -r 1 -w 1")
	s.open("Producer", driver.Config{Name: "shop", Group: "shops"})
	receipts := s.send("shop", "orders", "draft", "paid")
	s.open("PushConsumer", driver.Config{Name: "packer", Group: "packers", Subscriptions: map[string]string{"orders": "paid || late"}, FromFirst: true})
	s.receive("packer", "paid")

	version := s.either("V4_9_8", "V5_5_1")
	s.run("producerConnection -g shops -t orders").has("0001 … JAVA " + version)
	s.run("producer -b $BROKER").has("producer group (shops) instance")
	s.try("producerConnection -g nobody -t orders").has("is not online")
	client := s.run("consumerConnection -g packers").
		has("@packer 127.0.0.1:… JAVA "+version, "orders late||paid", "ConsumeType: CONSUME_PASSIVELY", "MessageModel: CLUSTERING", "CONSUME_FROM_FIRST_OFFSET").
		find(`(\S+@packer)`)
	s.run("consumerStatus -g packers -i %s -s", client).has("#Consumer Properties#", "consumerGroup : packers", "#Consumer jstack#")

	byID := "queryMsgById " + s.either("", "-t orders") + " -i "
	s.run("%s%s -g packers -d %s", byID, receipts[0].OffsetID, client).has("consumeResult=CR_SUCCESS")
	s.receive("packer", "draft")
	s.try("%s%s -g packers -d %s", byID, s.send("shop", "unwanted", "x")[0].OffsetID, client).has("has not subscribed")
	s.try("%s%s -g packers -d stranger", byID, receipts[0].OffsetID).has("is not online")

	// The pull that follows commits what went before, long before the client's timer would.
	s.send("shop", "orders", "late")
	s.receive("packer", "late")
	s.await("trackType=CONSUMED,", "queryMsgByUniqueKey -t orders -i %s", receipts[1].ID)
	ip, _, _ := strings.Cut(client, "@")
	s.run("consumerProgress -g packers -s true").has("orders broker-a 0 3 … " + ip)
	s.run("consumerProgress").has("packers 1 " + version + " PUSH CLUSTERING")
	s.run("%s%s", byID, receipts[0].OffsetID).has("consumerGroup=packers, trackType=CONSUMED_BUT_FILTERED")
}

func otherWaysToConsume(s *shell) {
	s.run("updateTopic -c DefaultCluster -t prices -r 1 -w 1")
	s.open("Producer", driver.Config{Name: "market", Group: "markets"})
	id := s.send("market", "prices", "up")[0].ID
	all := map[string]string{"prices": "*"}
	s.open("PushConsumer", driver.Config{Name: "screen", Group: "screens", Subscriptions: all, Broadcast: true, FromFirst: true})
	s.open("LitePullConsumer", driver.Config{Name: "poller", Group: "pollers", Subscriptions: all})
	s.receive("screen", "up")
	s.run("consumerConnection -g screens").has("MessageModel: BROADCASTING")
	s.try("consumerProgress -g screens").has(s.either("maybe the consumer not consume any message", "under the broadcast mode"))
	s.await("consumerGroup=pollers, trackType=PULL", "queryMsgByUniqueKey -t prices -i %s", id)
	if s.isFive {
		s.run("setConsumeMode -c DefaultCluster -t prices -g poppers -m POP -q 1").has("set consume mode to $BROKER success")
	}
}

func brokerItself(s *shell) {
	s.run("sendMessage -t counted -p one")
	s.run("clusterList").has("DefaultCluster broker-a 0 $BROKER V5_3_3 …(0,0ms").lacks("null")
	s.run("clusterList -m").has("DefaultCluster broker-a ").lacks("broker-a 0 0 0 ")
	s.run("brokerStatus -b $BROKER").has("brokerActive : true", "putTps : ", "earliestMessageTimeStamp : ")
	s.run("getBrokerConfig -b $BROKER").has("brokerName = broker-a", "flushDiskType = SYNC_FLUSH", "fileReservedTime = 72")
	s.try("updateBrokerConfig -b $BROKER -k storePathRootDir -v elsewhere").has("apogee serve --config")
	s.try("updateNamesrvConfig -k kvConfigPath -v elsewhere").has("apogee nameserver --help")
	s.try("cleanUnusedTopic -b $BROKER").has("CODE: 3 ")
	s.try("updateKvConfig -s space -k key -v value").has("keeps no settings")
	s.try("wipeWritePerm -b broker-a").has("apogee broker drain")
}

func severalMasters(t *testing.T, m *tool) {
	names := harness.ServeNameServer(t, "--warm-up", "0s")
	var first string
	for _, name := range []string{"broker-b", "broker-a"} {
		first = harness.Serve(t, harness.ApogeeConfig{Flags: []string{"--nameservers", names.Address, "--broker-name", name}}).Broker
	}
	s := m.at(t, names.Address, first)
	s.await("broker-a 0 $BROKER", "clusterList")
	s.await("broker-b 0 127.0.0.1:", "clusterList")

	// Only one of the groups in its route has made this topic.
	s.run("sendMessage -t young -p one -b broker-b -i 1").has("SEND_OK")
	s.run("topicStatus -t young").has("broker-b 1 0 1").lacks("broker-a")

	s.run("updateTopic -c DefaultCluster -t wide -r 1 -w 1")
	s.run("updateSubGroup -c DefaultCluster -g readers")
	s.await("Total: … 2 2", "topicRoute -t wide -l")
	s.run("sendMessage -t wide -p one -b broker-b -i 0").has("SEND_OK")
	s.run("resetOffsetByTime -g readers -t wide -s 1").has("broker-a 0 0", "broker-b 0 0")
	s.run("consumerProgress -g readers").has("wide broker-a 0 0 0 0", "wide broker-b 0 1 0 1")
}
