// Package apogeetest starts a real broker inside a test.
//
//	func TestReminder(t *testing.T) {
//		broker := apogeetest.Start(t)
//		remindIn(broker.NameServer(), 24*time.Hour) // Any RocketMQ client will do.
//		broker.Advance(24 * time.Hour)              // The reminder is now in its queue.
//	}
//
// Each broker has its own ports, data and clock, so tests may run in parallel.
package apogeetest

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/sim/network"
)

// Broker is a running broker with its name server. A method that cannot do its
// work fails the test, so call those from the test's goroutine.
type Broker struct {
	t         testing.TB
	ephemeral *server.Ephemeral
	dial      func(ctx context.Context, network, address string) (net.Conn, error)
}

// Option changes one of the settings, which are otherwise those of `apogee serve`.
type Option struct{ apply func(*server.Config) }

// WithoutAutoCreate refuses topics that have not been created.
func WithoutAutoCreate() Option { return Option{func(c *server.Config) { c.AutoCreate = false }} }

// WithRetention says how long messages are kept, by the broker's clock.
func WithRetention(d time.Duration) Option { return Option{func(c *server.Config) { c.Retention = d }} }

// WithLogger receives the broker's log. Without it, warnings and errors go to the test's output.
func WithLogger(log *slog.Logger) Option { return Option{func(c *server.Config) { c.Log = log }} }

// Start starts a broker on free ports of 127.0.0.1. When the test ends, the broker
// stops and its data is removed.
func Start(t testing.TB, options ...Option) *Broker {
	t.Helper()
	b := &Broker{t: t, dial: new(net.Dialer).DialContext}
	b.start(server.EphemeralConfig(), options)
	return b
}

// StartInMemory is Start for a [testing/synctest] bubble, where the time of the broker
// and its clients passes at once. The broker has no sockets or files: clients reach
// it through [Broker.Dial].
func StartInMemory(t testing.TB, options ...Option) *Broker {
	t.Helper()
	var memory network.Network
	b := &Broker{t: t, dial: func(_ context.Context, _, address string) (net.Conn, error) {
		to, err := netip.ParseAddrPort(address)
		if err != nil {
			return nil, err
		}
		return memory.Dial(to)
	}}
	config := server.EphemeralConfig()
	config.FS, config.DataDir, config.Listen = disk.New(), "/data", memory.Listen
	b.start(config, options)
	return b
}

func (b *Broker) start(config server.Config, options []Option) {
	b.t.Helper()
	config.Log = slog.New(slog.NewTextHandler(b.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	for _, option := range options {
		option.apply(&config)
	}
	var err error
	b.ephemeral, err = server.StartEphemeral(context.Background(), config)
	b.must("start the broker", err)
	b.t.Cleanup(func() { b.must("stop the broker", b.ephemeral.Close()) })
}

func (b *Broker) must(do string, err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("apogeetest: cannot %s: %v", do, err)
	}
}

// NameServer returns the address to give to clients, as host:port.
func (b *Broker) NameServer() string { return b.ephemeral.Server().Addresses().NameServer.String() }

// Addr returns the address of the port for messages, which clients learn from the name server.
func (b *Broker) Addr() string { return b.ephemeral.Server().Addresses().Broker.String() }

// GRPC returns the endpoint to give to RocketMQ 5's gRPC clients, as host:port.
func (b *Broker) GRPC() string { return b.ephemeral.Server().Addresses().GRPC.String() }

// Kafka returns the bootstrap server to give to Kafka's clients, as host:port.
func (b *Broker) Kafka() string { return b.ephemeral.Server().Addresses().Kafka.String() }

// URL returns the base of the admin API, as http://host:port.
func (b *Broker) URL() string { return "http://" + b.ephemeral.Server().Addresses().HTTP.String() }

// Dial connects to one of the broker's addresses, like [net.Dialer.DialContext].
func (b *Broker) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return b.dial(ctx, network, address)
}

// HTTPClient returns a client that reaches [Broker.URL], also in memory.
func (b *Broker) HTTPClient() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: b.dial, DisableKeepAlives: true}}
}

// CreateTopic creates a topic, or changes its number of queues. A topic that is
// created by its first send has four.
func (b *Broker) CreateTopic(name string, queues int32) {
	b.t.Helper()
	b.must("create the topic", b.ephemeral.CreateTopic(name, queues))
}

// Now returns the time on the broker's clock, which runs like any other between
// calls of Advance. Use it to name the time of a delivery.
func (b *Broker) Now() time.Time { return b.ephemeral.Now() }

// Advance moves the broker's clock ahead. When it returns, the timed messages and
// retries that fell due are in their queues, and the producers of open transactions
// that fell due have been asked. The clocks of clients do not move.
func (b *Broker) Advance(by time.Duration) {
	b.t.Helper()
	b.must("advance the clock", b.ephemeral.Advance(context.Background(), by))
}

// Stop closes the broker's ports and connections, and keeps its data for Restart.
func (b *Broker) Stop() {
	b.t.Helper()
	b.must("stop the broker", b.ephemeral.Server().Close())
}

// Restart stops the broker if it runs, and starts it with the same ports, data and clock.
func (b *Broker) Restart() {
	b.t.Helper()
	b.must("restart the broker", b.ephemeral.Restart(context.Background()))
}
