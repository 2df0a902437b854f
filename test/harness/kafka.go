package harness

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// KafkaVersion is the release of Apache Kafka that StartKafka runs, and of its Java client and tools.
const KafkaVersion = "4.4.0"

// slf4jSimple prints what Kafka logs. Its jars bring no logger of their own.
const slf4jSimple = "org.slf4j:slf4j-simple:1.7.36"

// JavaKafka is Kafka's Java client, with its command-line tools and Spring for Apache Kafka.
var JavaKafka = JavaClient{
	Artifacts: []string{
		"org.apache.kafka:kafka-clients:" + KafkaVersion, "org.apache.kafka:kafka-tools:" + KafkaVersion,
		"org.springframework.kafka:spring-kafka:4.2.1", slf4jSimple,
	},
	Sources: []string{"common", "../../kafka/java"},
}

// StockKafkaJVM are the flags of Kafka's start script, less the heap, the GC log and JMX.
var StockKafkaJVM = []string{
	"-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
	"-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15", "-Djava.awt.headless=true",
}

// KafkaConfig says how to run Apache Kafka.
type KafkaConfig struct {
	Dir      string            // Holds its data and settings.
	Heap     string            // As for -Xmx; if empty 1g, as in its start script.
	JVMFlags []string          // Such as QuickJVM or StockKafkaJVM.
	Settings map[string]string // Further lines of server.properties.
	Prefix   []string          // A command to run the JVM under, such as taskset.
	// User and Password, if set, add a port that demands them by SASL PLAIN, over TLS with a self-signed certificate.
	User, Password string
}

// Kafka is one running node of Apache Kafka, both broker and KRaft controller.
type Kafka struct {
	*Process
	Addr        string // host:port for clients.
	SecuredAddr string // Served only with a User.
}

// KafkaClasspath resolves Kafka's jars. Call it ahead of StartKafka to keep a
// download out of a measured start.
func KafkaClasspath(ctx context.Context) (string, error) {
	return Classpath(ctx, slf4jSimple, "org.apache.kafka:kafka_2.13:"+KafkaVersion)
}

// StartKafka starts Kafka on a new or used directory, and waits until it serves or ctx ends.
func StartKafka(ctx context.Context, config KafkaConfig) (*Kafka, error) {
	classpath, err := KafkaClasspath(ctx)
	if err != nil {
		return nil, err
	}
	port, err := FreePorts(ctx, 3)
	if err != nil {
		return nil, err
	}
	addr, controller, secured := loopbackAddr(port), loopbackAddr(port+1), loopbackAddr(port+2)
	settingsPath := filepath.Join(config.Dir, "server.properties")
	if err := writeProperties(settingsPath, config.settings(addr, controller, secured)); err != nil {
		return nil, fmt.Errorf("configure Kafka: %w", err)
	}
	if _, err := os.Stat(config.dataDir()); err != nil {
		if err := config.prepare(ctx, classpath, settingsPath); err != nil {
			return nil, err
		}
	}
	heap := cmp.Or(config.Heap, "1g")
	java := []string{
		"java", "-Xms" + heap, "-Xmx" + heap, "-cp", classpath,
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
	}
	argv := slices.Concat(config.Prefix, java, config.JVMFlags, []string{"kafka.Kafka", settingsPath})
	process, err := startServer(ctx, "kafka", argv, "Kafka Server started")
	if err != nil {
		return nil, err
	}
	return &Kafka{process, addr, secured}, nil
}

const keyStorePassword = "only-for-loopback"

// prepare makes what a first start needs.
func (c KafkaConfig) prepare(ctx context.Context, classpath, settingsPath string) error {
	const clusterID = "ApogeeTestsClusterId0w"
	format := []string{"-cp", classpath, "kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", settingsPath}
	_, err := run(ctx, "", "java", slices.Concat(QuickJVM, format)...)
	if err == nil && c.User != "" {
		_, err = run(ctx, "", "keytool", "-genkeypair", "-keyalg", "EC", "-dname", "CN=kafka", "-ext", "san=ip:"+loopback,
			"-keystore", c.keyStore(), "-storepass", keyStorePassword)
	}
	return err
}

func (c KafkaConfig) keyStore() string { return filepath.Join(c.Dir, "server.p12") }
func (c KafkaConfig) dataDir() string  { return filepath.Join(c.Dir, "data") }

// settings are those of the server.properties that Kafka ships, on loopback.
func (c KafkaConfig) settings(addr, controller, secured string) map[string]string {
	settings := map[string]string{
		"process.roles":                            "broker,controller",
		"node.id":                                  "1",
		"controller.quorum.voters":                 "1@" + controller,
		"controller.listener.names":                "CONTROLLER",
		"listeners":                                "PLAINTEXT://" + addr + ",CONTROLLER://" + controller,
		"advertised.listeners":                     "PLAINTEXT://" + addr,
		"log.dirs":                                 c.dataDir(),
		"offsets.topic.replication.factor":         "1",
		"transaction.state.log.replication.factor": "1",
		"transaction.state.log.min.isr":            "1",
	}
	if c.User != "" {
		settings["listeners"] += ",SASL_SSL://" + secured
		settings["advertised.listeners"] += ",SASL_SSL://" + secured
		settings["ssl.keystore.location"], settings["ssl.keystore.password"] = c.keyStore(), keyStorePassword
		settings["listener.security.protocol.map"] = "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL"
		settings["sasl.enabled.mechanisms"] = "PLAIN"
		settings["listener.name.sasl_ssl.plain.sasl.jaas.config"] = fmt.Sprintf(
			"org.apache.kafka.common.security.plain.PlainLoginModule required user_%s=%q;", c.User, c.Password)
	}
	maps.Copy(settings, c.Settings)
	return settings
}
