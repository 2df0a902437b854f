package formats

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/sim/network"
	"github.com/apogeemq/apogee/test/harness/caller"
)

// The keys inside the kept directories.
var (
	operatorKey = auth.Key{ID: "operator", Secret: "a secret for test data only, 1"}
	readerKey   = auth.Key{ID: "reader", Secret: "a secret for test data only, 2"}
)

// serve runs a broker on real files. It must be called inside synctest, whose clock
// starts in the year 2000 at every run, so that no kept directory grows old.
func serve(t *testing.T, dir string, log *slog.Logger) (operator caller.Caller, stop func()) {
	var memory network.Network
	dial := func(_ context.Context, _, address string) (net.Conn, error) {
		return memory.Dial(netip.MustParseAddrPort(address))
	}
	config := server.DefaultConfig()
	config.DataDir, config.Listen, config.Dial, config.Log = dir, memory.Listen, dial, log
	config.SegmentSize, config.DiskReserve, config.Retention = 4<<10, 1<<20, 365*24*time.Hour
	s, err := server.Start(t.Context(), config)
	require.NoError(t, err)
	at := s.Addresses()
	return caller.Caller{
		Key: operatorKey, Dial: dial,
		NameServer: at.NameServer.String(), GRPC: at.GRPC.String(), Kafka: at.Kafka.String(), HTTP: at.HTTP.String(),
	}, func() { require.NoError(t, s.Close()) }
}

func warningsTo(t *testing.T) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}
