package kafka

import (
	"context"
	"flag"
	"log"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/apogeemq/apogee/test/harness"
)

var onApache = flag.Bool("apache", false, "run against Apache Kafka in place of Apogee")

// What all tests share.
var (
	scratch    string
	sharedAddr string
	// sharedBroker is nil on Apache Kafka.
	sharedBroker *harness.Apogee
)

func TestMain(m *testing.M) {
	// The tests mostly wait, for heartbeats and commits at the clients' own pace.
	_ = flag.Set("test.parallel", "64") // The flag exists.
	flag.Parse()
	if err := runWithBroker(m); err != nil {
		log.Fatal(err)
	}
}

func runWithBroker(m *testing.M) (err error) {
	if scratch, err = os.MkdirTemp("", "apogee-kafka-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	var process *harness.Process
	if dir := filepath.Join(scratch, "broker"); *onApache {
		peer, err := harness.StartKafka(ctx, harness.KafkaConfig{Dir: dir, Heap: "512m", JVMFlags: harness.QuickJVM})
		if err != nil {
			return err
		}
		process, sharedAddr = peer.Process, peer.Addr
	} else {
		if sharedBroker, err = harness.StartApogee(ctx, harness.ApogeeConfig{DataDir: dir}); err != nil {
			return err
		}
		process, sharedAddr = sharedBroker.Process, sharedBroker.Kafka
	}
	defer process.Kill()
	if m.Run() != 0 {
		log.Printf("logs of the shared broker:\n%s", process.Logs())
	}
	for _, end := range atExit {
		end()
	}
	return nil
}

// atExit ends what tests have started for all to use.
var atExit []func()
