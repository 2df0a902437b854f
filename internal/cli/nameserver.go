package cli

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/alecthomas/kong"

	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/settings"
)

type nameserverCommand struct {
	settings.Flags

	Listen   netip.Addr    `default:"${ip}" placeholder:"IP" help:"The address to listen on (${default})."`
	Port     uint16        `default:"${nameServerPort}" placeholder:"PORT" help:"The port that clients and brokers are given (${default}); 0 picks a free one."`
	HTTPPort uint16        `name:"http-port" placeholder:"PORT" help:"The port of metrics and a health check (none)."`
	Insecure bool          `help:"Beyond loopback too, serve those who show nothing, unless a secret or accounts say otherwise."`
	WarmUp   time.Duration `default:"35s" placeholder:"TIME" help:"How long after the start a topic that no broker has named gets no route (${default})."`

	ApacheBrokers []addressRange `placeholder:"RANGE" help:"The brokers that may register without the cluster secret, as Apache's must."`
	Clients       []addressRange `placeholder:"RANGE" help:"The clients that need no credentials, such as those of Apache's brokers."`
	Monitors      []addressRange `placeholder:"RANGE" help:"Who may read metrics, besides loopback."`
	securityFlags
	logFlags
}

func (c *nameserverCommand) Run(ctx context.Context, line *kong.Context, out *streams) error {
	if c.ShowSettings {
		return settings.Show(out.stdout, line.Selected())
	}
	log := c.logger(out.stderr)
	n, err := server.StartNameServer(server.NameServerConfig{
		Address: netip.AddrPortFrom(c.Listen, c.Port), Insecure: c.Insecure, WarmUp: c.WarmUp, Listen: net.Listen, Log: log,
		Security: c.security(log), ApacheBrokers: rangesOf(c.ApacheBrokers), Clients: rangesOf(c.Clients), MaxConnections: int(c.MaxConnections),
		HTTPPort: c.HTTPPort, Monitors: rangesOf(c.Monitors),
	})
	if err != nil {
		return err
	}
	log.Info("ready", "nameserver", n.Address.String(), "version", version())
	fmt.Fprintf(out.stdout, "The name server is ready on port %d. Give it to brokers with --nameservers, and to clients. Topics that are new get a route after %v.\n", n.Address.Port(), c.WarmUp)
	<-ctx.Done()
	n.Close()
	log.Info("stopped")
	return nil
}
