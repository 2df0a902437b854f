package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/metrics"
	"github.com/apogeemq/apogee/internal/roster"
	"github.com/apogeemq/apogee/internal/store"
)

// Config is all that a server needs. Start from DefaultConfig.
type Config struct {
	DataDir string

	IP netip.Addr
	// A port of 0 means any free one.
	NameServerPort, BrokerPort, HTTPPort uint16
	// PeerPort is for the other members of the broker group. 0 means the one above
	// BrokerPort, or any if that is 0 too.
	PeerPort  uint16
	Advertise []advertise.Rule
	Doors
	// Insecure allows an IP beyond loopback with no account.
	Insecure bool
	// Profile serves Go's profiles under /debug/pprof/.
	Profile bool

	Names Names
	// Peers are the peer ports of the voters that found a group, and Master is that of
	// a slave's master. Once the directory has data, its own roster counts.
	Peers  []string
	Master string
	// Level is the highest level of records that this member claims to know.
	Level int

	AutoCreate bool
	Retention  time.Duration
	// MaxSize caps the log's bytes. 0 means no cap.
	MaxSize int64
	// MaxHeld is the quota for timed, retried, transactional and dead messages. 0 means none.
	MaxHeld     int64
	DelayLevels broker.DelayLevels
	Trace       broker.TraceConfig

	// SegmentSize and DiskReserve are lowered to fit MaxSize and a small disk.
	SegmentSize int64
	// DiskReserve is held back for a full disk, and as much again must be free for sends.
	// It must cover a copy of one segment's held messages.
	DiskReserve int64

	// ExactClock says that Clock is never wrong, so that a test may move it days ahead.
	ExactClock bool

	FS      env.FS
	Clock   env.Clock
	Listen  func(network, address string) (net.Listener, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
	Log     *slog.Logger
	Metrics *metrics.Set

	// routes are served beside the admin API.
	routes admin.Routes
	access startAccess
	// held is set by one who keeps the ports for a next start.
	held heldPorts
}

// DefaultConfig returns the settings of a plain `apogee serve`, except that it logs nothing.
func DefaultConfig() Config {
	return Config{
		DataDir:        "apogee-data",
		IP:             netip.AddrFrom4([4]byte{127, 0, 0, 1}),
		NameServerPort: 9876,
		BrokerPort:     10911,
		HTTPPort:       8080,
		Names:          DefaultNames(),
		Level:          roster.Level,
		AutoCreate:     true,
		Retention:      72 * time.Hour,
		MaxHeld:        32 << 30,
		DelayLevels:    broker.DefaultDelayLevels(),
		SegmentSize:    store.MaxSegmentSize,
		DiskReserve:    store.MaxSegmentSize / 4 * 5,
		FS:             env.OS{},
		Clock:          time.Now,
		Listen:         net.Listen,
		Dial:           new(net.Dialer).DialContext,
		Log:            slog.New(slog.DiscardHandler),
		Metrics:        metrics.New(),
	}
}

func (c *Config) validate() error {
	switch {
	case c.DataDir == "":
		return errors.New("--data-dir is empty; name a directory")
	case c.Retention < time.Second:
		return fmt.Errorf("a retention of %v would delete messages before anyone reads them; give 1s or more", c.Retention)
	case len(c.Peers) > 0 && c.Master != "":
		return errors.New("--peers is for voters and --master for a slave; give one of them")
	case len(c.Peers) > roster.MaxMembers:
		return fmt.Errorf("--peers names %d brokers, and a group has %d members at most", len(c.Peers), roster.MaxMembers)
	case c.BrokerPort != 0 && c.BrokerPort <= vipDistance:
		return fmt.Errorf("broker port %d leaves no room for the VIP port, which is %d lower", c.BrokerPort, vipDistance)
	}
	if err := c.Names.validate(); err != nil {
		return err
	}
	return c.loadAccess()
}

// fit keeps segments small against the room that there is, since retention deletes whole ones.
func (c *Config) fit() error {
	c.SegmentSize = min(c.SegmentSize, store.MaxSegmentSize)
	if c.MaxSize > 0 {
		c.SegmentSize = min(c.SegmentSize, c.MaxSize/8)
	}
	disk, sized := c.FS.(env.Sized)
	if !sized {
		return nil
	}
	capacity, err := disk.Capacity(c.DataDir)
	c.SegmentSize, c.DiskReserve = min(c.SegmentSize, capacity/20), min(c.DiskReserve, capacity/16)
	return err
}

func (c *Config) segmentAge() time.Duration { return min(time.Hour, c.Retention/8) }
