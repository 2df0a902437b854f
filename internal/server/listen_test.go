package server_test

import (
	"testing"

	"github.com/apogeemq/apogee/internal/server"
)

func TestPortZeroIsAFreeOneAlsoBesideTheUsualBrokerPort(t *testing.T) {
	run(t, func(r *rig) {
		at := r.Server.Addresses()
		equal(r, "gRPC has its usual port", at.GRPC.Port() == 8081, false)
		equal(r, "Kafka's port", at.Kafka.Port(), 9092)
	}, func(c *server.Config) { c.GRPCPort = new(uint16) })
}
