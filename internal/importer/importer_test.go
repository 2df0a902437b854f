package importer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apogeemq/apogee/internal/importer"
)

const secret = "hunter2hunter2"

func convert(conf, acl string) (*importer.Result, error) {
	return importer.Convert(importer.File{Name: "broker.conf", Text: []byte(conf)}, importer.File{Name: "plain_acl.yml", Text: []byte(acl)})
}

func account(lines ...string) string {
	return "accounts:\n- accessKey: shop-key\n  " + strings.Join(lines, "\n  ")
}

func TestSettingsAreCarriedOver(t *testing.T) {
	for conf, want := range map[string]string{
		"": "listen:0.0.0.0",
		"brokerName = broker-b \r\nbrokerClusterName: East\nlistenPort 20911":     "broker-name:broker-b broker-port:20911 cluster-name:East listen:0.0.0.0",
		"fileReservedTime=48\nmessageDelayLevel=1s \\\n  1d":                      "delay-levels:1s 1d listen:0.0.0.0 retention:48h",
		"autoCreateTopicEnable=FALSE \nbrokerIP1=127.0.0.1":                       "advertise:[127.0.0.1] auto-create:false listen:127.0.0.1",
		"brokerIP1=mq.example\nbindAddress=10.0.0.5\nnamesrvAddr=a:9876; b:9876;": "advertise:[mq.example] apache-nameservers:[a:9876 b:9876] listen:10.0.0.5",
		"namesrvAddr=localhost:9876\nlistenPort=1\nlistenPort=20911":              "broker-port:20911 listen:0.0.0.0",
		"brokerRole=SLAVE\nhaMasterAddress=a:10912\nhaListenPort=10922":           "listen:0.0.0.0 master:a:10912 peer-port:10922",
		"enableDLegerCommitLog=true\ndLegerPeers=x-a-1:41;y-b:42\ndLegerSelfId=y": "listen:0.0.0.0 peer-port:42 peers:[a-1:41 b:42]",
	} {
		if result, err := convert(conf, ""); err != nil {
			t.Errorf("%q: %v", conf, err)
		} else if got := fmt.Sprint(result.Settings); got != "map["+want+"]" {
			t.Errorf("%q became %s, want %s", conf, got, want)
		}
	}
}

func TestWhatIsLeftOutIsListedWithItsReason(t *testing.T) {
	conf := "storePathRootDir=/data\nflushDiskType=ASYNC_FLUSH\nBrokerName=b\nnovel=1\ninitAuthenticationUser=" + secret + "\n" + secret
	acl := "globalWhiteRemoteAddresses: ['*']\n" +
		account("secretKey: "+secret, "whiteRemoteAddress: 10.0.0.1", "defaultTopicPerm: PUB", "topicPerms: [a*=SUB, b=ALL, '%DLQ%g=SUB']") +
		"\n- {accessKey: odd-key, secretKey: " + secret + ", defaultTopicPerm: PUB, topicPerms: ['%odd=DENY']}"
	result, err := convert(conf, acl)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"storePathRootDir: Apogee cannot read", "flushDiskType: Apogee syncs", "BrokerName: RocketMQ ignores it too", "novel: Apogee has no such",
		"initAuthenticationUser: ACL 2.0", "a line: it is not a key", "globalWhiteRemoteAddresses, line 1: it lets in everyone",
		"shop-key: line 7: no topic or group", "shop-key: line 7: it is none of", "shop-key: %DLQ%g: dead letters are read only",
		"shop-key: whiteRemoteAddress: from there", "account odd-key: in the rule", "aclEnable: it was off",
	}
	if len(result.Omissions) != len(want) || len(result.Accounts) != 1 || strings.Contains(fmt.Sprint(result), secret) {
		t.Fatalf("got %v", result)
	}
	for i, o := range result.Omissions {
		if got := o.What + ": " + o.Reason; !strings.HasPrefix(got, want[i]) {
			t.Errorf("got %q, want %q", got, want[i])
		}
	}
}

func TestDoubtfulFilesAreRefusedWithoutTheirSecrets(t *testing.T) {
	for _, c := range []struct{ conf, acl, want string }{
		{"aclEnable=true ", "", "turns access control on"},
		{"authenticationEnabled=true", "", "turns ACL 2.0 on"},
		{"authenticationEnabled=true", account("secretKey: " + secret), "turns ACL 2.0 on"},
		{"brokerClusterName=mq.east", "", "part of a topic's name"},
		{"brokerPermission=4", "", "apogee broker drain"},
		{"brokerRole=SLAVE", "", "add haMasterAddress"},
		{"autoCreateTopicEnable=true ", "", "RocketMQ takes that for false"},
		{"fileReservedTime=48 # two days", "", "a comment needs a line of its own"},
		{"listenPort=70000", "", `listenPort is "70000"`},
		{"a=\\u12\n", "", "broker.conf, line 1"},
		{account("secretKey: " + secret), "", "name broker.conf first"},
		{"", "brokerName=" + secret, "plain_acl.yml, line 1: it is not YAML"},
		{"", account("secretKey: *" + secret), "put quotes around"},
		{"", account("secretKey: [" + secret + "]"), "line 3: this must be one value"},
		{"", account("secretKey: 01234567"), "line 3: RocketMQ may read this secretKey as a number"},
		{"", account("secretKey: short"), "line 3: an account's secretKey must have 7"},
		{"", account("secretKey: "+secret, "TopicPerms: [a=DENY]"), "line 4: the key of this value is unknown"},
		{"", account("secretKey: "+secret, "topicPerms: ["+secret+"]"), "line 4: an entry must be"},
		{"", account("secretKey: "+secret, "admin: maybe"), "line 4: admin must be"},
		{"", account("secretKey: "+secret, "secretKey: "+secret), "line 4"},
		{"", account("secretKey: "+secret) + "\n- {accessKey: shop-key, secretKey: 12345678}", "line 4: an earlier account"},
		{"", account("secretKey: "+secret) + "\n---\naccounts: []", "a second document"},
	} {
		if _, err := convert(c.conf, c.acl); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), secret[:7]) {
			t.Errorf("%q and %q: got %v, want %q", c.conf, c.acl, err, c.want)
		}
	}
}

func TestSecretsStayAsTheyAreWritten(t *testing.T) {
	for written, want := range map[string]string{
		"12345678": "12345678", "123456789012345678901234567890": "123456789012345678901234567890", "'01234567'": "01234567",
		"a#b cdef # comment": "a#b cdef", `"密码密码密码密码"`: "密码密码密码密码",
	} {
		if result, err := convert("", account("secretKey: "+written)); err != nil || string(result.Accounts[0].Keys[0].Secret) != want {
			t.Errorf("%s did not become %s: %v", written, want, err)
		}
	}
}

func FuzzFiles(f *testing.F) {
	f.Add("brokerName=a\naclEnable=true\nenableDLegerCommitLog=false", account("secretKey: &s "+secret, "topicPerms: [a=PUB]", "groupPerms:", "- g=SUB"))
	f.Fuzz(func(t *testing.T, conf, acl string) {
		result, err := convert(conf, acl)
		if err != nil {
			return
		}
		for _, a := range result.Accounts {
			if err := a.Validate(); err != nil {
				t.Fatal(err)
			}
		}
	})
}
