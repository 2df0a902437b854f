package cli

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/settings"
)

type serveCommand struct {
	settings.Flags
	DataDir string `default:"${dataDir}" placeholder:"DIR" help:"Where messages are kept (${default})."`

	Listen         netip.Addr       `default:"${ip}" placeholder:"IP" help:"The address to listen on (${default})."`
	NameserverPort uint16           `default:"${nameServerPort}" placeholder:"PORT" help:"The port that clients are given (${default}); 0 picks a free one."`
	BrokerPort     uint16           `default:"${brokerPort}" placeholder:"PORT" help:"The port for messages (${default}); the VIP port is 2 lower."`
	HTTPPort       uint16           `name:"http-port" default:"${httpPort}" placeholder:"PORT" help:"The port of the console, the admin API, metrics and health checks (${default})."`
	PeerPort       uint16           `placeholder:"PORT" help:"The port for the other members of the group (1 above the broker port)."`
	Advertise      []advertise.Rule `placeholder:"[RANGE=]HOST[:PORT]" help:"The broker port as clients behind port mapping reach it, optionally by their source range. The first match wins."`
	Insecure       bool             `help:"Allow listening beyond loopback with no account, where anyone can connect."`
	doorFlags

	Peers     []peerAddress `placeholder:"HOST[:PORT]" xor:"role" help:"The peer ports of all voters of a replicated group, this one included. Run 'apogee cluster init' once."`
	Master    peerAddress   `placeholder:"HOST[:PORT]" xor:"role" help:"Be a slave of the broker with this peer port."`
	Ephemeral bool          `setting:"-" xor:"role" help:"Run for a test: on free ports, which it prints as JSON, with a clock that can be moved and data that is removed at exit."`
	namesFlags

	AutoCreate  bool               `negatable:"" default:"true" help:"Give every valid topic name a route, and create the topic at its first send (on)."`
	Retention   time.Duration      `default:"${retention}" placeholder:"TIME" help:"How long messages are kept, read or not (${default})."`
	MaxSize     diskSize           `placeholder:"SIZE" help:"Delete the oldest messages, expired or not, to keep the log under this size, such as 100GiB (no cap)."`
	MaxHeld     diskSize           `default:"${maxHeld}" placeholder:"SIZE" help:"The quota for timed, retried, transactional and dead messages (${default}); 0 lifts it."`
	DelayLevels broker.DelayLevels `default:"${delayLevels}" placeholder:"'TIME ...'" help:"The delay of each level, which also times retries from the third on (${default})."`
	traceFlags

	logFlags
	Profile bool `help:"Serve Go's profiles under /debug/pprof/ on the HTTP port."`
}

func (c *serveCommand) config(out *streams) (config server.Config, err error) {
	config = server.DefaultConfig()
	config.DataDir, config.IP, config.Advertise, config.Insecure = c.DataDir, c.Listen, c.Advertise, c.Insecure
	config.NameServerPort, config.BrokerPort, config.HTTPPort = c.NameserverPort, c.BrokerPort, c.HTTPPort
	config.AutoCreate, config.Retention, config.MaxSize = c.AutoCreate, c.Retention, int64(c.MaxSize)
	config.MaxHeld, config.DelayLevels = int64(c.MaxHeld), c.DelayLevels
	config.Profile, config.Log = c.Profile, c.logger(out.stderr)
	config.Names, config.PeerPort, config.Master = c.names(), c.PeerPort, string(c.Master)
	for _, peer := range c.Peers {
		config.Peers = append(config.Peers, string(peer))
	}
	config.Doors = c.doors(config.Log)
	config.Trace, err = c.traceConfig()
	return config, err
}

func (c *serveCommand) Run(ctx context.Context, line *kong.Context, out *streams) error {
	if c.ShowSettings {
		return settings.Show(out.stdout, line.Selected())
	}
	if err := tuneRuntime(); err != nil {
		return err
	}
	config, err := c.config(out)
	if err != nil {
		return err
	}
	if c.Ephemeral {
		return serveEphemeral(ctx, line, config, out)
	}

	s, err := server.Start(ctx, config)
	if err != nil {
		return err
	}
	at := s.Addresses()
	config.Log.Info("ready", "nameserver", at.NameServer.String(), "broker", at.Broker.String(), "grpc", at.GRPC.String(), "kafka", at.Kafka.String(), "http", at.HTTP.String(), "peer", at.Peer.String(), "data", c.DataDir, "version", version())
	where := at.NameServer.String()
	if c.Listen.IsUnspecified() {
		where = fmt.Sprintf("port %d of this machine", at.NameServer.Port())
	}
	// The built-in name server knows of no other broker group.
	if separate := config.Names.NameServers; len(separate) > 0 {
		where = strings.Join(separate, ";")
	}
	switch {
	case s.Member().HasData():
		fmt.Fprintf(out.stdout, "Apogee is ready. Give your clients %s as their name server address.\n", where)
	case c.Master == "":
		fmt.Fprintln(out.stdout, "Apogee waits for its group. Run `apogee cluster init` to found one, or `apogee cluster add` to add a new address to one.")
	default:
		fmt.Fprintf(out.stdout, "Apogee copies the data of %s, and then serves as its slave.\n", c.Master)
	}

	select {
	case <-ctx.Done():
		config.Log.Info("stopping")
	case <-s.Failed():
	}
	if err := s.Close(); err != nil {
		return fmt.Errorf("the broker had to stop; mend the cause and start it again: %w", err)
	}
	config.Log.Info("stopped")
	return nil
}
