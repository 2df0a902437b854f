// Package servertest runs a whole server on a fake disk and network, for the tests of
// its front ends. Inside a synctest bubble its time passes at once while everything waits.
package servertest

import (
	"context"
	"net"
	"net/netip"
	"testing"

	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/sim/network"
)

// Rig is a server that a test can stop, kill and start again.
type Rig struct {
	*testing.T
	Config  server.Config
	Disk    *disk.Disk
	Network *network.Network
	// Server is the last one started.
	Server *server.Server
}

// New returns a rig whose server has yet to be started.
func New(t *testing.T, on *network.Network, options ...func(*server.Config)) *Rig {
	r := &Rig{T: t, Config: server.DefaultConfig(), Disk: disk.New(), Network: on}
	r.Config.DataDir, r.Config.Listen, r.Config.ExactClock = "/data", on.Listen, true
	for _, option := range options {
		option(&r.Config)
	}
	return r
}

// Must ends the test at an error.
func (r *Rig) Must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// Start starts the server on the rig's disk.
func (r *Rig) Start() {
	r.Helper()
	r.Config.FS = r.Disk
	var err error
	r.Server, err = server.Start(r.Context(), r.Config)
	r.Must(err)
}

// Stop may be repeated.
func (r *Rig) Stop() {
	r.Helper()
	if err := r.Server.Close(); err != nil {
		r.Error(err)
	}
}

// Kill restarts the server from the disk as it is now.
func (r *Rig) Kill() {
	r.Helper()
	left := r.Disk.Kill()
	r.Stop()
	r.Disk = left
	r.Start()
}

// Socket opens a connection that is closed when the test ends.
func (r *Rig) Socket(address netip.AddrPort) net.Conn {
	r.Helper()
	socket, err := r.Network.Dial(address)
	r.Must(err)
	r.Cleanup(func() { socket.Close() })
	return socket
}

// Dial is for clients that open their own connections.
func (r *Rig) Dial(_ context.Context, _, address string) (net.Conn, error) {
	return r.Network.Dial(netip.MustParseAddrPort(address))
}

// API returns a client of the admin API, as the operator that GiveAccounts makes.
func (r *Rig) API() *adminclient.Client {
	return &adminclient.Client{Broker: r.Config.Names.BrokerName, Addresses: []string{r.Server.Addresses().HTTP.String()}, Dial: r.Dial, Key: Key(Root)}
}
