//go:build linux

package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/rig"
)

// describe lists the versions, the hardware and the method.
func (l *lab) describe(ctx context.Context) string {
	lines := l.Describe(ctx)
	if l.wantsRocketMQ() {
		lines = append(lines, fmt.Sprintf(
			"Apache RocketMQ %s: %s, its start script's JVM flags; under load a heap of %s, warmed for %v on two cores.",
			harness.RocketMQVersion, rig.JavaVersion(ctx), l.SharedHeap(), l.WarmUp))
	}
	if l.wantsNATS() {
		lines = append(lines, "NATS JetStream "+harness.NATSVersion+": one stream with a subject for each queue, loaded through its Go client; a batch is atomic with fsync, and without it only the last of 256 messages is awaited.")
	}
	if l.wantsSystem(fsyncID) && l.wantsSuite(featureSuite) {
		lines = append(lines, "For filters, timers and transactions RocketMQ starts afresh, with SQL filters on, and its periodic work on transactions put off.")
	}
	if l.wantsSuite(replicatedSuite) {
		lines = append(lines, "Replicated: three voters of Apogee, against RocketMQ's synchronous master and slave, both with fsync. A group shares the broker's core and one disk.")
	}
	lines = append(lines, fmt.Sprintf(
		"Method: broker on one core, load on another, %d queues; each figure is the median of %d × %v, with the systems taking turns.",
		rig.DefaultQueues, l.Runs, l.Duration))
	return "- " + strings.Join(lines, "\n- ") + "\n"
}
