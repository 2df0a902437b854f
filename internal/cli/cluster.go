package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/nap"
)

type clusterCommand struct {
	Init     clusterInit     `cmd:"" help:"Found a group of the brokers that were started with --peers."`
	Status   clusterStatus   `cmd:"" help:"Show the members. Fails if there is no leader, or a member is out of reach or catching up."`
	Add      clusterAdd      `cmd:"" help:"Take in a broker that was started with --peers and an empty directory, and wait until it has caught up."`
	Remove   clusterRemove   `cmd:"" help:"Take a member out of the group for good."`
	Promote  clusterPromote  `cmd:"" help:"Give a slave a vote or, with --force, make it the master in place of one that is lost."`
	Transfer clusterTransfer `cmd:"" help:"Hand the lead to another voter."`
}

const (
	statusEvery = 200 * time.Millisecond
	// joinPatience is how long a new member may be out of reach before a command stops waiting for it.
	joinPatience = 30 * time.Second
)

func (f *serverFlags) status(ctx context.Context) (cluster.Status, error) {
	return adminclient.Get[cluster.Status](ctx, f.client(), "cluster", nil)
}

// change asks for a change of the group, waits until its members are settled, and shows them.
func (f *serverFlags) change(ctx context.Context, out *streams, verb string, address peerAddress, awaited func(cluster.MemberStatus) bool) error {
	if _, err := adminclient.Call[admin.Done](ctx, f.client(), http.MethodPost, admin.Path("cluster", verb), admin.MemberRequest{Address: string(address)}); err != nil {
		return err
	}
	p := out.progress()
	defer p.clear()
	for healthy := time.Now(); ; {
		status, err := f.status(ctx)
		// A member that has just got its data cannot tell for a moment who may ask.
		if err != nil && (!errors.Is(err, broker.ErrUnavailable) || time.Since(healthy) > joinPatience) {
			return fmt.Errorf("the change is made, but: %w", err)
		}
		i := slices.IndexFunc(status.Members, func(m cluster.MemberStatus) bool { return awaited(m) && !isSettled(m) })
		if i < 0 && hasLeader(status) {
			p.clear()
			return f.printStatus(out.stdout, status)
		}
		if i >= 0 && status.Members[i].Problem == "" {
			healthy = time.Now()
			p.report("%s is %s", status.Members[i].Address, describeRole(status.Members[i]))
		}
		if time.Since(healthy) > joinPatience {
			return errors.Join(errors.New("the change is made, but the group has not settled"), f.printStatus(out.stdout, status))
		}
		if nap.For(ctx, statusEvery) != nil {
			return errors.New("the change is made, and goes on in the background; see `apogee cluster status`")
		}
	}
}

func isSettled(m cluster.MemberStatus) bool {
	return !m.IsJoining() && (m.Role == cluster.Following || m.Role == cluster.Leading)
}

// lags allows for the entries that a busy group applies while its members are being asked.
func lags(m cluster.MemberStatus, s cluster.Status) bool {
	const slack = 1000
	return slices.ContainsFunc(s.Members, func(other cluster.MemberStatus) bool { return other.Applied > m.Applied+slack })
}

func hasLeader(s cluster.Status) bool {
	return slices.ContainsFunc(s.Members, func(m cluster.MemberStatus) bool { return m.Role == cluster.Leading })
}

func nobody(cluster.MemberStatus) bool { return false }

func describeRole(m cluster.MemberStatus) string {
	switch {
	case m.ToCopy > 0:
		return fmt.Sprintf("%s (%s of %s)", m.Role, humanize.IBytes(uint64(m.Copied)), humanize.IBytes(uint64(m.ToCopy)))
	case m.Role == cluster.Following && !isSettled(m):
		return "catching up"
	}
	return string(m.Role)
}

func (f *serverFlags) printStatus(w io.Writer, s cluster.Status) error {
	if f.JSON {
		return printJSON(w, s)
	}
	t := newTable("MEMBER", "VOTES", "ROLE", "APPLIED", "PROBLEM")
	for _, m := range s.Members {
		t.add(m.Address, m.Voter, describeRole(m), m.Applied, m.Problem)
	}
	return errors.Join(t.print(w), printLine(w, "Epoch %d, term %d, record level %d.", s.Epoch, s.Term, s.Level))
}

type clusterInit struct{ serverFlags }

func (c *clusterInit) Run(ctx context.Context, out *streams) error {
	return c.change(ctx, out, "init", "", func(cluster.MemberStatus) bool { return true })
}

type clusterStatus struct{ serverFlags }

func (c *clusterStatus) Run(ctx context.Context, out *streams) error {
	status, err := c.status(ctx)
	if err == nil {
		err = c.printStatus(out.stdout, status)
	}
	switch {
	case err != nil:
		return err
	case status.Group == 0:
		return errors.New("this broker is in no group yet; see `apogee cluster init` and `apogee cluster add`")
	case !hasLeader(status):
		return errors.New("the group has no leader, and takes no sends")
	case slices.ContainsFunc(status.Members, func(m cluster.MemberStatus) bool { return m.Problem != "" }):
		return errors.New("a member is out of reach")
	case slices.ContainsFunc(status.Members, func(m cluster.MemberStatus) bool { return !isSettled(m) || lags(m, status) }):
		return errors.New("a member is still catching up")
	}
	return nil
}

type clusterAdd struct {
	Member peerAddress `arg:"" help:"HOST[:PORT] of its peer port."`
	serverFlags
}

func (c *clusterAdd) Run(ctx context.Context, out *streams) error {
	return c.change(ctx, out, "add", c.Member, func(m cluster.MemberStatus) bool { return m.Address == string(c.Member) })
}

type clusterRemove struct {
	Member peerAddress `arg:"" help:"HOST[:PORT] of its peer port."`
	serverFlags
	consentFlag
}

func (c *clusterRemove) Run(ctx context.Context, out *streams) error {
	if err := c.confirm(ctx, out, "Remove %s? It stops, and can come back only with an empty directory.", c.Member); err != nil {
		return err
	}
	// The member that is asked may be the one that goes, so there is no status to wait for.
	done, err := adminclient.Call[admin.Done](ctx, c.client(), http.MethodPost, "cluster/remove", admin.MemberRequest{Address: string(c.Member)})
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(out.stdout, done)
	}
	return printLine(out.stdout, "Removed %s.", c.Member)
}

type clusterTransfer struct {
	Member peerAddress `arg:"" optional:"" help:"HOST[:PORT] of its peer port. Without it, the voter that has most."`
	serverFlags
}

func (c *clusterTransfer) Run(ctx context.Context, out *streams) error {
	return c.change(ctx, out, "transfer", c.Member, nobody)
}

type clusterPromote struct {
	Member peerAddress `arg:"" optional:"" help:"HOST[:PORT] of its peer port. Without it, the member that --server names."`
	Force  bool        `help:"Start a new epoch on the member that --server names, giving up what it lacks."`
	serverFlags
	consentFlag
}

func (c *clusterPromote) Run(ctx context.Context, out *streams) error {
	status, err := c.status(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(status.Members, func(m cluster.MemberStatus) bool { return m.Asked })
	if i < 0 {
		return errors.New("this broker is in no group yet")
	}
	asked := status.Members[i]
	if c.Member == "" {
		c.Member = peerAddress(asked.Address)
	}
	switch {
	case !c.Force && !hasLeader(status):
		return errors.New("the group has no leader. If its master is lost for good, run this with --force and with the slave as --server")
	case !c.Force:
		return c.change(ctx, out, "promote", c.Member, nobody)
	case string(c.Member) != asked.Address:
		return fmt.Errorf("--force acts on the member that is asked, which is %s; give the HTTP port of %s as --server", asked.Address, c.Member)
	case hasLeader(status):
		return errors.New("the group has a leader, so nothing need be lost; promote without --force, and then run `apogee cluster transfer`")
	}
	_ = printLine(out.stderr, "%s has the log up to entry %d. %s", asked.Address, asked.Applied, upTo(status.LastChange))
	_ = printLine(out.stderr, "Messages, offsets and transaction outcomes that the group acknowledged after that may be lost.")
	for _, m := range status.Members {
		if m.Applied > asked.Applied {
			_ = printLine(out.stderr, "%s has more, up to entry %d: promote that one instead.", m.Address, m.Applied)
		}
	}
	if err := c.confirm(ctx, out, "Make %s the master, and fence all other members?", asked.Address); err != nil {
		return err
	}
	return c.change(ctx, out, "force", "", nobody)
}
