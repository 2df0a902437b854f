package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

// RocketMQVersion is the release of Apache RocketMQ that StartRocketMQ runs.
const RocketMQVersion = "5.5.1"

// BrokerName is the name in the routes of both brokers.
const BrokerName = "broker-a"

// FlushType says whether RocketMQ syncs a message before it replies.
type FlushType string

// The values of RocketMQ's flushDiskType.
const (
	SyncFlush  FlushType = "SYNC_FLUSH"
	AsyncFlush FlushType = "ASYNC_FLUSH"
)

// RocketMQConfig says how to run Apache RocketMQ.
type RocketMQConfig struct {
	Dir      string            // Holds its store, settings and logs.
	Flush    FlushType         // AsyncFlush if empty, as in RocketMQ.
	Heap     string            // The broker's, as for -Xmx; 1g if empty.
	JVMFlags []string          // Further flags for the broker's JVM.
	Settings map[string]string // Further lines of broker.conf.
	Prefix   []string          // A command to run the JVMs under, such as taskset.
	// SyncSlave adds a slave of the same settings, for which the master waits before it replies.
	SyncSlave bool
}

// RocketMQ is a running name server and broker. Its addresses are host:port.
type RocketMQ struct {
	NameServer        string
	Broker            string
	NameServerProcess *Process
	BrokerProcess     *Process
	SlaveProcess      *Process // Nil without SyncSlave.
}

// RocketMQClasspath resolves RocketMQ's jars. Call it ahead of StartRocketMQ
// to keep a download out of a measured start.
func RocketMQClasspath(ctx context.Context) (string, error) {
	return Classpath(ctx,
		"org.apache.rocketmq:rocketmq-broker:"+RocketMQVersion,
		"org.apache.rocketmq:rocketmq-namesrv:"+RocketMQVersion)
}

// StartRocketMQ starts RocketMQ and waits until it serves routes or ctx ends.
//
// Its replication port is the one listener beyond loopback: RocketMQ binds it
// to every interface and has no setting for that. Only its slave connects to it,
// over loopback.
func StartRocketMQ(ctx context.Context, config RocketMQConfig) (*RocketMQ, error) {
	classpath, err := RocketMQClasspath(ctx)
	if err != nil {
		return nil, err
	}
	// In order: name server, VIP channel, a gap, broker, replication.
	nameServerPort, err := FreePorts(ctx, VIPPortOffset+3)
	if err != nil {
		return nil, err
	}
	brokerPort := nameServerPort + 1 + VIPPortOffset
	r := &RocketMQ{NameServer: loopbackAddr(nameServerPort), Broker: loopbackAddr(brokerPort)}
	if err := r.start(ctx, config, classpath, nameServerPart(nameServerPort), config.brokerPart(brokerPort, r.NameServer)); err != nil {
		return nil, err
	}
	return r, nil
}

// start leaves nothing running if it fails.
func (r *RocketMQ) start(ctx context.Context, config RocketMQConfig, classpath string, nameServer, broker rocketMQPart) (err error) {
	if r.NameServerProcess, err = config.boot(ctx, classpath, nameServer); err != nil {
		return err
	}
	if r.BrokerProcess, err = config.boot(ctx, classpath, broker); err != nil {
		r.NameServerProcess.Kill()
		return err
	}
	if err := r.awaitRegistration(ctx); err != nil {
		r.Kill()
		return fmt.Errorf("wait for RocketMQ's broker to register: %w", err)
	}
	if config.SyncSlave {
		if err := r.addSlave(ctx, config, classpath); err != nil {
			r.Kill()
			return fmt.Errorf("add RocketMQ's slave: %w", err)
		}
	}
	return nil
}

// awaitRegistration asks for the topic that a broker keeps under its own name.
func (r *RocketMQ) awaitRegistration(ctx context.Context) error {
	for retry := time.Tick(20 * time.Millisecond); ; <-retry {
		reply, err := Request(ctx, r.NameServer, wire.GetRoute, Fields{"topic": BrokerName})
		if err != nil || reply.Code == wire.Success {
			return err
		}
	}
}

func (r *RocketMQ) addSlave(ctx context.Context, config RocketMQConfig, classpath string) error {
	first, err := FreePorts(ctx, VIPPortOffset+2)
	if err != nil {
		return err
	}
	config.Dir = filepath.Join(config.Dir, "slave")
	part := config.brokerPart(first+VIPPortOffset, r.NameServer)
	maps.Copy(part.settings, map[string]string{"brokerId": "1", "brokerRole": "SLAVE"})
	if r.SlaveProcess, err = config.boot(ctx, classpath, part); err != nil {
		return err
	}
	return r.AwaitSlave(ctx)
}

// AwaitSlave waits until the master acknowledges a send in full, which takes the slave.
func (r *RocketMQ) AwaitSlave(ctx context.Context) error {
	conn, err := Dial(ctx, r.Broker)
	if err != nil {
		return err
	}
	defer conn.Close()
	var refusal error
	for retry := time.Tick(200 * time.Millisecond); ; <-retry {
		reply, err := conn.Send(ctx, Message{Topic: BrokerName, ID: "0", Body: "probe"})
		if err != nil {
			return errors.Join(refusal, err)
		}
		if reply.Code == wire.Success {
			return nil
		}
		refusal = fmt.Errorf("the master answers with code %d: %s", reply.Code, reply.Remark)
	}
}

// Kill ends all its processes at once.
func (r *RocketMQ) Kill() {
	if r.SlaveProcess != nil {
		r.SlaveProcess.Kill()
	}
	r.BrokerProcess.Kill()
	r.NameServerProcess.Kill()
}

// rocketMQPart is one of RocketMQ's two programs.
type rocketMQPart struct {
	name      string
	mainClass string
	jvmFlags  []string
	settings  map[string]string
}

func nameServerPart(port int) rocketMQPart {
	return rocketMQPart{
		name:      "rocketmq-namesrv",
		mainClass: "org.apache.rocketmq.namesrv.NamesrvStartup",
		jvmFlags:  []string{"-Xmx256m"},
		settings:  map[string]string{"bindAddress": loopback, "listenPort": strconv.Itoa(port)},
	}
}

func (c RocketMQConfig) brokerPart(port int, nameServer string) rocketMQPart {
	settings := map[string]string{
		"brokerName":    BrokerName,
		"namesrvAddr":   nameServer,
		"bindAddress":   loopback,
		"brokerIP1":     loopback,
		"brokerIP2":     loopback,
		"listenPort":    strconv.Itoa(port),
		"haListenPort":  strconv.Itoa(port + 1),
		"flushDiskType": string(cmp.Or(c.Flush, AsyncFlush)),
	}
	if c.SyncSlave {
		// RocketMQ 5 waits for as many copies as inSyncReplicas says, whatever the role.
		maps.Copy(settings, map[string]string{"brokerRole": "SYNC_MASTER", "totalReplicas": "2", "inSyncReplicas": "2"})
	}
	maps.Copy(settings, c.Settings)
	heap := cmp.Or(c.Heap, "1g")
	return rocketMQPart{
		name:      "rocketmq-broker",
		mainClass: "org.apache.rocketmq.broker.BrokerStartup",
		settings:  settings,
		jvmFlags: append([]string{
			"-Xms" + heap, "-Xmx" + heap, "-XX:+UseG1GC",
			// The store unmaps its files through JDK internals.
			"--add-opens=java.base/java.nio=ALL-UNNAMED",
			"--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
			"--add-opens=java.base/jdk.internal.ref=ALL-UNNAMED",
		}, c.JVMFlags...),
	}
}

func (c RocketMQConfig) boot(ctx context.Context, classpath string, part rocketMQPart) (*Process, error) {
	settingsPath := filepath.Join(c.Dir, part.name+".conf")
	if err := writeProperties(settingsPath, part.settings); err != nil {
		return nil, fmt.Errorf("configure %s: %w", part.name, err)
	}
	// RocketMQ puts its store and logs under the user's home.
	java := []string{"java", "-Duser.home=" + c.Dir, "-Drocketmq.home.dir=" + c.Dir, "-cp", classpath}
	argv := slices.Concat(c.Prefix, java, part.jvmFlags, []string{part.mainClass, "-c", settingsPath})
	return startServer(ctx, part.name, argv, "boot success")
}

func writeProperties(path string, properties map[string]string) error {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		fmt.Fprintf(&text, "%s=%s\n", key, properties[key])
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text.String()), 0o600)
}
