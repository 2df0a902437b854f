package harness

import (
	"context"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/frame"
	"github.com/apogeemq/apogee/internal/nap"
)

// GroupConfig says how to run a replicated broker group. Its members listen on
// 127.0.0.1, 127.0.0.2 and so on, which only Linux offers unasked.
type GroupConfig struct {
	Dir            string // Holds each member's data directory.
	Voters, Slaves int    // One voter is a master, and has no --peers.
	Flags, Prefix  []string
	// Proxied puts a proxy in front of each member's peer port, for Cut.
	Proxied bool
}

// Group is a running broker group. The voters come first.
type Group struct{ Members []*Member }

// Member is one process of a Group.
type Member struct {
	*Apogee
	IP string
	// Address is where the others reach it.
	Address string
	proxy   *Proxy
}

// StartGroup founds a group, and waits until all its members know a leader.
func StartGroup(ctx context.Context, config GroupConfig) (*Group, error) {
	g := new(Group)
	if err := g.start(ctx, config); err != nil {
		g.Kill()
		for _, m := range g.Members {
			if m.Process != nil {
				err = fmt.Errorf("%w\nlogs of %s (%v):\n%s", err, m.IP, m.cmd.ProcessState, m.Logs())
			}
		}
		return nil, err
	}
	return g, nil
}

func (g *Group) start(ctx context.Context, config GroupConfig) error {
	// In order: name server, HTTP, Kafka, VIP channel, gRPC, broker, peers.
	const portsEach = 5 + VIPPortOffset
	count := config.Voters + config.Slaves
	first, err := FreePorts(ctx, count*portsEach)
	if err != nil {
		return err
	}
	var peers []string
	for i := range count {
		m := &Member{IP: fmt.Sprint("127.0.0.", i+1)}
		at := func(offset int) string { return net.JoinHostPort(m.IP, strconv.Itoa(first+i*portsEach+offset)) }
		m.Apogee = &Apogee{NameServer: at(0), HTTP: at(1), Kafka: at(2), GRPC: at(portsEach - 3), Broker: at(portsEach - 2), Peer: at(portsEach - 1)}
		m.Address = m.Peer
		if g.Members = append(g.Members, m); config.Proxied {
			if m.proxy, err = StartProxy(ctx, ProxyConfig{Target: m.Address, Identify: dialler}); err != nil {
				return err
			}
			m.Address = m.proxy.Addr()
		}
		peers = append(peers, m.Address)
	}
	for i, m := range g.Members {
		flags := []string{"--listen", m.IP}
		if i >= config.Voters {
			flags = append(flags, "--master", peers[0])
		} else if config.Voters > 1 {
			flags = append(flags, "--peers", strings.Join(peers[:config.Voters], ","))
		}
		m.Config = ApogeeConfig{DataDir: filepath.Join(config.Dir, m.IP), Flags: append(flags, config.Flags...), Prefix: config.Prefix}
		if err := m.start(ctx); err != nil {
			return err
		}
		if i == config.Voters-1 && i > 0 {
			if _, err := m.Cluster(ctx, "init"); err != nil {
				return err
			}
		}
	}
	if count > 1 { // A lone broker leads once it is ready, and has no address to be named by.
		_, err = Leader(ctx, g.Members...)
	}
	return err
}

// Kill ends every member at once.
func (g *Group) Kill() {
	for _, m := range g.Members {
		if m.Process != nil {
			m.Kill()
		}
		if m.proxy != nil {
			m.proxy.Close()
		}
	}
}

// Others returns all members but one.
func (g *Group) Others(but *Member) []*Member {
	return slices.DeleteFunc(slices.Clone(g.Members), func(m *Member) bool { return m == but })
}

// Cut stalls the connections that one member makes to another.
func (g *Group) Cut(from, to *Member) { to.proxy.Cut(from.Address) }

// dialler returns the address of the member that has opened a connection to a peer port.
func dialler(stream io.Reader) string {
	var greeting struct{ From struct{ Address string } }
	_ = frame.ReadJSON(stream, 1<<20, &greeting) // The member behind the proxy deals with a bad one.
	return greeting.From.Address
}

// Heal undoes every Cut.
func (g *Group) Heal() {
	for _, m := range g.Members {
		if m.proxy != nil {
			m.proxy.Heal()
		}
	}
}

// Cluster runs a subcommand of "apogee cluster" against the member, and returns its output.
func (m *Member) Cluster(ctx context.Context, args ...string) (string, error) {
	path, err := Binary()
	if err != nil {
		return "", err
	}
	return run(ctx, "", path, slices.Concat([]string{"cluster"}, args, []string{"--server", m.HTTP})...)
}

// Leader waits until one of the members leads and the rest of them follow it.
func Leader(ctx context.Context, members ...*Member) (*Member, error) {
	for {
		leader, err := agreedLeader(ctx, members)
		if err == nil {
			return leader, nil
		}
		if nap.For(ctx, 50*time.Millisecond) != nil {
			return nil, fmt.Errorf("wait for a leader: %w: %w", ctx.Err(), err)
		}
	}
}

func agreedLeader(ctx context.Context, members []*Member) (*Member, error) {
	var leader *Member
	for _, m := range members {
		status, err := adminclient.Get[cluster.Status](ctx, adminclient.New(m.HTTP), "cluster", nil)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(members, func(m *Member) bool { return m.Address == status.Leader })
		settled := slices.ContainsFunc(status.Members, func(s cluster.MemberStatus) bool {
			return s.Asked && (s.Voter || s.Slave) && (s.Role == cluster.Leading || s.Role == cluster.Following && status.Leader != m.Address)
		})
		if i < 0 || !settled || leader != nil && leader != members[i] {
			return nil, fmt.Errorf("%s says %+v", m.IP, status)
		}
		leader = members[i]
	}
	return leader, nil
}
