//go:build java

package pop

import (
	"slices"
	"strings"
	"testing"

	"github.com/apogeemq/apogee/test/harness"
)

func TestSpringBootApplication(t *testing.T) {
	t.Parallel()
	broker := harness.Serve(t, harness.ApogeeConfig{})
	p := startProgram(t, "org.apache.rocketmq:rocketmq-spring-boot-starter:2.3.4", "Shop.java", "shop.Shop",
		"--rocketmq.name-server="+broker.NameServer, "--rocketmq.producer.group=shop", "--rocketmq.producer.send-message-timeout=60000")
	p.await("order 2", "event heavy", "event timed", "event flaky", "event committed", "step-5", "answer")

	equal(t, "orders", distinct(p.events("order ")), "2 茶")
	equal(t, "events", distinct(p.events("event ")), "committed, flaky, heavy, timed")
	equal(t, "answer", distinct(p.events("answer ")), "ping-pong")
	equal(t, "steps", strings.Join(slices.Compact(p.events("step-")), " "), "1 2 3 4 5")
}
