//go:build java

package clients

import (
	"testing"

	"github.com/apogeemq/apogee/test/harness"
)

const (
	javaFeatures   = vipChannel | binaryHeaders | checksFilters
	onsFeatures    = javaFeatures | timedTransactions
	apacheFeatures = javaFeatures | batches | delayLevels | receipts | startPositions | pullConsumer |
		litePullSubscriptions | topicAdmin | groupAdmin | messageQueries | requests | instanceNames
	java4Features = apacheFeatures | timedTransactions
	java5Features = apacheFeatures | noticesDisconnects | recalls | retrySchedules
)

var (
	java4Client = stockClient{name: "java4", features: java4Features, build: harness.Java4.Driver}
	java5Client = stockClient{name: "java5", features: java5Features, build: harness.Java5.Driver}
	onsClient   = stockClient{name: "ons", features: onsFeatures, build: harness.ONS.Driver}
)

func TestJava4(t *testing.T) { java4Client.playAll(t) }
func TestJava5(t *testing.T) { java5Client.playAll(t) }
func TestONS(t *testing.T)   { onsClient.playAll(t) }

func TestDefaultPorts(t *testing.T) {
	broker := harness.Serve(t, harness.ApogeeConfig{DefaultPorts: true})
	for _, client := range []stockClient{goClient, java4Client, java5Client, onsClient} {
		t.Run(client.name, func(t *testing.T) {
			client := client.withDriver(t)
			s := client.newStage(t, client.startDriver(t), broker)
			s.nameServer = "127.0.0.1:9876"
			s.roundTrip(s.producer(), s.pushConsumer(s.subscription()), "hello")
		})
	}
}
