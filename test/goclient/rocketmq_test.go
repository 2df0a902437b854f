//go:build java

package goclient

import (
	"context"

	"github.com/apogeemq/apogee/test/harness"
)

func init() { starters["rocketmq"] = startRocketMQ }

func startRocketMQ(ctx context.Context, dir string) (*server, error) {
	r, err := harness.StartRocketMQ(ctx, harness.RocketMQConfig{
		Dir: dir, Heap: "384m", JVMFlags: []string{"-XX:TieredStopAtLevel=1", "-Drocketmq.zone=" + room},
		Settings: map[string]string{
			"enablePropertyFilter": "true", "useServerSideResetOffset": "false", "messageDelayLevel": "1s 1s 1s 1s",
			"recallMessageEnable": "true", "traceTopicEnable": "true", "transactionCheckInterval": "500", "transactionTimeOut": "1000",
			"mappedFileSizeCommitLog": "67108864",
		},
	})
	if err != nil {
		return nil, err
	}
	return &server{apache: true, nameServer: r.NameServer, broker: r.Broker, kill: r.Kill}, nil
}
