//go:build java

package mqadmin

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

const plainACL = `
accounts:
- {accessKey: operator, secretKey: 12345678, admin: true}
- accessKey: shop-key
  secretKey: shop-secret
  topicPerms: [orders=PUB|SUB, news=SUB, novel=PUB]
  groupPerms: [packers=SUB]
`

// apogee runs a command as the operator.
func apogee(t *testing.T, args ...string) printed {
	t.Helper()
	binary, err := harness.Binary()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Env = append(cmd.Environ(), "APOGEE_ACCESS_KEY=operator", "APOGEE_SECRET_KEY=12345678")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("apogee %q: %v\n%s", args, err, output)
	}
	return printed{t, "(apogee " + args[0] + ")", spaces.ReplaceAllString(string(output), " ")}
}

// accounts goes the way of someone who moves from RocketMQ with its access control on.
func accounts(t *testing.T, m *tool) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	apogee(t, "import", "--out", dir,
		write(t, in("broker.conf"), "brokerName=broker-east\nbindAddress=127.0.0.1\naclEnable=true\nfileReservedTime=48"), write(t, in("plain_acl.yml"), plainACL))
	apogee(t, "account", "apply", in("accounts.json"), "--data-dir", in("data"))
	broker := harness.Serve(t, harness.ApogeeConfig{DataDir: in("data"), Flags: []string{"--config", in("apogee.yaml")}})

	s := m.at(t, broker.NameServer, broker.Broker)
	s.try("updateTopic -b $BROKER -t salaries").has("not authenticated")
	s.signAs("operator", "guessed-secret")
	s.try("updateTopic -b $BROKER -t salaries").has("its secret is wrong")

	s.signAs("operator", "12345678")
	s.run("getBrokerConfig -b $BROKER").has("brokerName = broker-east", "fileReservedTime = 48", "aclEnable = true")
	s.run("updateTopic -c DefaultCluster -t salaries -r 1 -w 1")
	s.open("Producer", driver.Config{Name: "payroll", Group: "senders", AccessKey: "operator", SecretKey: "12345678"})
	salary := s.send("payroll", "salaries", "private")[0]
	s.send("payroll", "news", "public")
	for _, group := range []string{"packers", "auditors"} {
		s.run("updateSubGroup -b $BROKER -g %s", group)
		s.run("resetOffsetByTime -g %s -t news -s 1", group)
	}
	s.run("resetOffsetByTime -g packers -t salaries -s 1")

	s.signAs("shop-key", "shop-secret")
	seesOnlyItsOwn(s, salary)
	if s.isFive {
		users(s)
	}
	for _, want := range []string{"change operator …set topic salaries to 1 read", "change operator …reset group packers", `refusal shop-key …"salaries"`} {
		s.until(want, func() printed { return apogee(t, "audit", "--server", broker.HTTP, "--limit", "1000") })
	}
}

func seesOnlyItsOwn(s *shell, foreign driver.Receipt) {
	s.run("sendMessage -t orders -p mine").has("SEND_OK")
	s.run("topicList -c").has("orders", "news packers").lacks("salaries", "auditors")
	s.run("consumerProgress -g packers").has("news broker-east").lacks("salaries")
	s.run("brokerConsumeStats -b $BROKER").has("Diff Total: 1\n")
	s.exported().has(`"topicName":"orders"`, `"groupName":"packers"`).lacks("salaries", "auditors")
	s.run("printMsg -t news").has("BODY: public")
	s.run("producer -b $BROKER").lacks("senders")
	s.try("queryMsgById %s -i %s", s.either("", "-t news"), foreign.OffsetID).has("Exception").lacks("salaries", "private")
	for _, line := range []string{
		"updateTopic -b $BROKER -t orders -r 16 -w 16", "updateTopic -b $BROKER -t novel", "deleteTopic -c DefaultCluster -t orders",
		"updateSubGroup -b $BROKER -g packers -s false", "deleteSubGroup -b $BROKER -g packers", "resetOffsetByTime -g packers -t news -s now",
		"consumerConnection -g auditors", "brokerStatus -b $BROKER", "getBrokerConfig -b $BROKER",
	} {
		s.try("%s", line).has("permission denied: account shop-key may not")
	}
}

// users manages accounts as RocketMQ's ACL 2.0 does.
func users(s *shell) {
	s.try("listUser -b $BROKER").has("permission denied")
	asOperator := func() { s.signAs("operator", "12345678") }
	asOperator()
	s.run("createUser -c DefaultCluster -u carol -p first-secret").has("create user to $BROKER success")
	s.run("updateUser -b $BROKER -u carol -p carol-secret").has("update user to $BROKER success")
	s.run("getUser -b $BROKER -u carol").has("carol null Normal enable")
	s.run("listUser -b $BROKER").has("carol null", "operator null Super", "shop-key null Normal")
	s.run("createAcl -b $BROKER -s User:carol -r Topic:news,Topic:ord* -a Sub -d Allow -i 127.0.0.0/8").has("create acl to $BROKER success")
	s.run("updateAcl -b $BROKER -s User:carol -r Topic:news -a Pub -d Allow").has("update acl to $BROKER success")
	s.run("getAcl -b $BROKER -s User:carol").has("Topic:news [Pub] [] Allow", "Topic:ord* [Sub] [127.0.0.0/8] Allow")

	s.signAs("carol", "carol-secret")
	s.run("sendMessage -t news -p scoop").has("SEND_OK")
	s.try("sendMessage -t orders -p forged").has(`may not publish to topic "orders"`)

	asOperator()
	s.run("deleteAcl -b $BROKER -s User:carol -r Topic:news").has("delete acl to $BROKER success")
	s.run("listAcl -b $BROKER -s carol").has("Topic:ord*").lacks("Topic:news", "shop-key")
	s.run("updateUser -b $BROKER -u carol -s disable")
	s.signAs("carol", "carol-secret")
	s.try("topicList").has("not authenticated")

	asOperator()
	s.run("deleteUser -b $BROKER -u carol").has("delete user to $BROKER success")
	s.run("listUser -b $BROKER").lacks("carol")
}
