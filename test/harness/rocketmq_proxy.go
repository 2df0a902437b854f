package harness

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

//go:embed java/LoopbackProxy.java
var loopbackProxy []byte

// RocketMQProxyClasspath is RocketMQClasspath for StartRocketMQWithProxy.
func RocketMQProxyClasspath(ctx context.Context) (string, error) {
	return Classpath(ctx,
		"org.apache.rocketmq:rocketmq-proxy:"+RocketMQVersion,
		"org.apache.rocketmq:rocketmq-namesrv:"+RocketMQVersion)
}

// StartRocketMQWithProxy is StartRocketMQ with the gRPC proxy inside the broker's
// process, which spares it a hop. It also returns the proxy's address.
func StartRocketMQWithProxy(ctx context.Context, config RocketMQConfig) (r *RocketMQ, grpc string, err error) {
	classpath, err := RocketMQProxyClasspath(ctx)
	if err != nil {
		return nil, "", err
	}
	// In order: name server, VIP channel, a gap, broker, replication, gRPC.
	nameServerPort, err := FreePorts(ctx, VIPPortOffset+4)
	if err != nil {
		return nil, "", err
	}
	brokerPort := nameServerPort + 1 + VIPPortOffset
	grpcPort := brokerPort + 2
	r = &RocketMQ{NameServer: loopbackAddr(nameServerPort), Broker: loopbackAddr(brokerPort)}
	part, err := config.proxyPart(brokerPort, grpcPort, r.NameServer)
	if err != nil {
		return nil, "", fmt.Errorf("configure RocketMQ's proxy: %w", err)
	}
	if err := r.start(ctx, config, classpath, nameServerPart(nameServerPort), part); err != nil {
		return nil, "", err
	}
	return r, loopbackAddr(grpcPort), nil
}

func (c RocketMQConfig) proxyPart(brokerPort, grpcPort int, nameServer string) (rocketMQPart, error) {
	part := c.brokerPart(brokerPort, nameServer)
	part.name, part.mainClass = "rocketmq-proxy", filepath.Join(c.Dir, "LoopbackProxy.java")
	settingsPath := filepath.Join(c.Dir, "rmq-proxy.json")
	part.jvmFlags = append(part.jvmFlags, "-Dproxy.settings="+settingsPath)
	settings, err := json.Marshal(map[string]any{
		"rocketMQClusterName": "DefaultCluster", "namesrvAddr": nameServer, "grpcServerPort": grpcPort,
		"localServeAddr": loopback, "remotingAccessAddr": loopback,
		"enableTopicMessageTypeCheck": false, // So that a topic takes every kind of message.
	})
	return part, errors.Join(err, os.MkdirAll(c.Dir, 0o750), os.WriteFile(settingsPath, settings, 0o600), os.WriteFile(part.mainClass, loopbackProxy, 0o600))
}
