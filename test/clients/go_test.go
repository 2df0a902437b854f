package clients

import (
	"testing"

	"github.com/apogeemq/apogee/test/harness"
)

var goClient = stockClient{
	name: "go",
	features: batches | delayLevels | receipts | startPositions | pullConsumer | litePullSubscriptions |
		topicAdmin | requests | timedTransactions | instanceNames,
	build: harness.GoDriver,
}

func TestGo(t *testing.T) { goClient.playAll(t) }
