//go:build java

package clients

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/harness"
)

const (
	gson = "com.google.code.gson:gson:2.11.0"

	javaFeatures   = vipChannel | binaryHeaders | checksFilters
	onsFeatures    = javaFeatures | timedTransactions
	apacheFeatures = javaFeatures | batches | delayLevels | receipts | startPositions | pullConsumer |
		litePullSubscriptions | topicAdmin | groupAdmin | messageQueries | requests
	java4Features = apacheFeatures | timedTransactions
	java5Features = apacheFeatures | noticesDisconnects | recalls | retrySchedules
)

// rocketmq-tools brings the rocketmq-client of its version.
var (
	java4Client = javaClient("java4", java4Features, "org.apache.rocketmq:rocketmq-tools:4.9.8", "apache", "apache4")
	java5Client = javaClient("java5", java5Features, "org.apache.rocketmq:rocketmq-tools:5.5.1", "apache", "apache5")
	onsClient   = javaClient("ons", onsFeatures, "com.aliyun.openservices:ons-client:1.8.8.8.Final", "ons")
)

func TestJava4(t *testing.T) { java4Client.playAll(t) }
func TestJava5(t *testing.T) { java5Client.playAll(t) }
func TestONS(t *testing.T)   { onsClient.playAll(t) }

func TestDefaultPorts(t *testing.T) {
	broker := harness.Serve(t, harness.ApogeeConfig{DefaultPorts: true})
	for _, client := range []stockClient{goClient, java4Client, java5Client, onsClient} {
		t.Run(client.name, func(t *testing.T) {
			s := client.newStage(t, startDriver(t, client.command(t)), broker)
			s.nameServer = "127.0.0.1:9876"
			s.roundTrip(s.producer(), s.pushConsumer(s.subscription()), "hello")
		})
	}
}

// javaClient describes a driver that is compiled from directories under java.
func javaClient(name string, features feature, artifact string, sourceDirs ...string) stockClient {
	command := func(t *testing.T) *exec.Cmd {
		classpath, err := harness.Classpath(t.Context(), gson, artifact)
		require.NoError(t, err)
		dir := t.TempDir()
		compile(t, classpath, dir, append(sourceDirs, "common"))
		return exec.Command("java",
			"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", // For a quick start.
			"-Duser.home="+dir, // Logs and broadcast offsets go there.
			"-Duser.timezone=UTC",
			"-cp", dir+string(filepath.ListSeparator)+classpath, "driver.Server")
	}
	return stockClient{name: name, features: features, command: command}
}

func compile(t *testing.T, classpath, outputDir string, sourceDirs []string) {
	t.Helper()
	args := []string{"-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", classpath, "-d", outputDir}
	for _, dir := range sourceDirs {
		sources, err := filepath.Glob(filepath.Join("java", dir, "*.java"))
		require.NoError(t, err)
		args = append(args, sources...)
	}
	output, err := exec.CommandContext(t.Context(), "javac", args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}
