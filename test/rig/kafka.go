//go:build linux

package rig

import (
	"context"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/test/harness"
)

var kafkaSettings = map[string]string{
	// Otherwise the data of past runs stays for a minute.
	"log.segment.delete.delay.ms": "0",
	"log.initial.task.delay.ms":   "0",
	// It is frozen between its turns, and must not take itself for dead.
	"broker.session.timeout.ms": fmt.Sprint((24 * time.Hour).Milliseconds()),
	"message.max.bytes":         fmt.Sprint(8 << 20),
}

// Kafka is one node with the heap and flags of its start script. Whether it syncs is a setting of each topic.
func (r *Rig) Kafka() System { return r.kafka(harness.KafkaConfig{}) }

// SecuredKafka is Kafka that also serves its Access over TLS, at the address SecuredKafka.
func (r *Rig) SecuredKafka() System {
	s := r.kafka(harness.KafkaConfig{User: superUser.AccessKey, Password: superUser.SecretKey})
	s.Access = superUser
	return s
}

func (r *Rig) kafka(config harness.KafkaConfig) System {
	return System{Name: "Kafka", IsJVM: true, Launch: func(ctx context.Context, dir string) (Running, error) {
		config.Dir, config.JVMFlags, config.Settings, config.Prefix = dir, harness.StockKafkaJVM, kafkaSettings, r.pinned()
		k, err := harness.StartKafka(ctx, config)
		if err != nil {
			return Running{}, err
		}
		return Running{Kafka: k.Addr, SecuredKafka: k.SecuredAddr, Processes: []*harness.Process{k.Process}}, nil
	}}
}
