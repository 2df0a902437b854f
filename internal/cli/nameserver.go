package cli

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/apogeemq/apogee/internal/server"
)

type nameserverCommand struct {
	Listen   netip.Addr    `default:"${ip}" placeholder:"IP" help:"The address to listen on (${default})."`
	Port     uint16        `default:"${nameServerPort}" placeholder:"PORT" help:"The port that clients and brokers are given (${default}); 0 picks a free one."`
	Insecure bool          `help:"Allow listening beyond loopback, where anyone can connect."`
	WarmUp   time.Duration `default:"35s" placeholder:"TIME" help:"How long after the start a topic that no broker has named gets no route (${default})."`
	logFlags
}

func (c *nameserverCommand) Run(ctx context.Context, out *streams) error {
	log := c.logger(out.stderr)
	n, err := server.StartNameServer(server.NameServerConfig{
		Address: netip.AddrPortFrom(c.Listen, c.Port), Insecure: c.Insecure, WarmUp: c.WarmUp, Listen: net.Listen, Log: log,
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
