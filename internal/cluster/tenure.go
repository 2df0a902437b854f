package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/replica"
	"github.com/apogeemq/apogee/internal/roster"
	"github.com/apogeemq/apogee/internal/store"
)

// ErrStartOver ends a Tenure that is to be followed by another.
var ErrStartOver = errors.New("the store must be opened anew")

// fence ends a tenure that has met a later epoch.
type fence struct{ by *roster.Roster }

func (f *fence) master() string { return f.by.Members[0].Address }

func (f *fence) Error() string { return errFenced(f.master()).Error() }

func errFenced(master string) error {
	return fmt.Errorf("this member is fenced, because %s was promoted by force. Its data directory may hold messages that never got there. "+
		"Move the directory aside, and start again with --master %[1]s", master)
}

var errForced = fmt.Errorf("%w, as the master", ErrStartOver)

// Tenure is a member at work on one open store.
type Tenure struct {
	node    *Node
	store   *store.Store
	replica atomic.Pointer[replica.Replica]
	failure error // The replica's, which may also come as it stops.
	streams streams

	ctx context.Context
	end context.CancelCauseFunc
	// users are those who need the store. Adding to them needs node.mu.
	users sync.WaitGroup
}

// Serve replays the log, and takes part in the group until Close.
func (n *Node) Serve(data *store.Store) (*Tenure, error) {
	r, err := replica.ReadRoster(data.Log())
	if err == nil {
		err = n.checkRoster(r)
	}
	if err != nil {
		return nil, err
	}
	t := &Tenure{node: n, store: data}
	t.streams.outboxes, t.streams.strangers = map[uint64]*outbox{}, map[uint64]string{}
	t.ctx, t.end = context.WithCancelCause(context.Background())
	n.update(func() { n.id, n.tenure, n.status, n.usurper = data.Log().Node(), t, replica.Status{Roster: r}, nil })

	// A master needs nobody's vote, so it asks first whether it still is one.
	if voters, others := r.Votes(); len(voters) == 1 && len(others) > 0 {
		n.greet(t.ctx, addressesOf(r.Members)...)
	}
	select {
	case <-t.Ended():
		return t, nil
	default:
	}
	member, err := replica.New(replica.Config{Log: data.Log(), Roster: r, Machine: data, Logger: n.log, Send: t.send, Changed: t.changed})
	if err != nil {
		t.end(err)
		return nil, errors.Join(err, t.Close())
	}
	t.replica.Store(member)
	t.users.Go(func() {
		t.failure = member.Run(t.ctx)
		t.end(t.failure)
	})
	t.users.Go(t.keepInTouch)
	t.users.Go(t.keepUp)
	t.users.Go(t.keepMending)
	return t, nil
}

func (n *Node) checkRoster(r *roster.Roster) error {
	c := &n.config
	known := func(address string) bool { return r.At(address) != nil }
	switch {
	case r.FencedBy != "":
		return errFenced(r.FencedBy)
	case r.Level > c.Card.Level:
		return fmt.Errorf("the group writes records of level %d and this release knows level %d; run a later one", r.Level, c.Card.Level)
	case (len(c.Peers) > 0 || c.Master != "") && r.Members[0].Address == "":
		return fmt.Errorf("%s holds the data of a lone broker; to join a group, start with an empty directory; "+
			"to grow one from this data, leave out --peers and --master and add members to it", c.Dir)
	case len(c.Peers) > 0 && !slices.ContainsFunc(c.Peers, known):
		return fmt.Errorf("%s belongs to the group of %s, and --peers names none of them; check both flags",
			c.Dir, strings.Join(addressesOf(r.Members), ", "))
	}
	return nil
}

func addressesOf(members []Member) (addresses []string) {
	for _, m := range members {
		if m.Address != "" && !slices.Contains(addresses, m.Address) {
			addresses = append(addresses, m.Address)
		}
	}
	return addresses
}

func (t *Tenure) changed(status replica.Status) {
	n := t.node
	was := n.View()
	n.update(func() { n.status, n.usurper = status, nil })
	now := n.View()
	if now.Leader != nil && now.Leader.Address != "" && (was.Leader == nil || was.Leader.ID != now.Leader.ID) {
		n.log.Info("the group has a leader", "leader", now.Leader.Address, "term", now.Term, "role", now.Role)
	}
	if now.Role == StandingIn && was.Role != StandingIn {
		n.log.Warn("the master is down; this slave serves reads until it is back, or until `apogee cluster promote --force`")
	}
	if status.Roster.Member(now.Self.ID) == nil {
		t.end(errRemoved)
	} else if status.Roster.Level > n.config.Card.Level {
		t.end(n.checkRoster(status.Roster))
	}
	if was.roster != now.roster || was.Role != now.Role {
		nap.Wake(n.news)
	}
}

func (t *Tenure) applied() uint64 {
	if r := t.replica.Load(); r != nil {
		return r.Applied()
	}
	return 0
}

// end ends the tenure, if there is one.
func (n *Node) end(cause error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.tenure != nil {
		n.tenure.end(cause)
	}
}

var errNotServing = fmt.Errorf("%w: it has no data yet, or is stopping", ErrNoLeader)

// use keeps the store open while f runs.
func (n *Node) use(f func(*Tenure) error) error {
	n.mu.Lock()
	t := n.tenure
	if t == nil || t.replica.Load() == nil {
		n.mu.Unlock()
		return errNotServing
	}
	t.users.Add(1)
	n.mu.Unlock()
	defer t.users.Done()
	return f(t)
}

// inTenure serves a connection for as long as the store is open.
func (n *Node) inTenure(serve func(*Tenure, net.Conn, *hello)) func(context.Context, net.Conn, *hello) {
	return func(_ context.Context, conn net.Conn, from *hello) {
		_ = n.use(func(t *Tenure) error {
			defer context.AfterFunc(t.ctx, func() { conn.Close() })()
			serve(t, conn, from)
			return nil
		})
	}
}

// WhileOpen calls f if the member has an open store, which stays open meanwhile.
func (n *Node) WhileOpen(f func()) {
	_ = n.use(func(*Tenure) error {
		f()
		return nil
	})
}

// Ended is closed when the member cannot go on with this store. Close says why.
func (t *Tenure) Ended() <-chan struct{} { return t.ctx.Done() }

// Err returns why the tenure has ended, unless another is to follow it.
func (t *Tenure) Err() error {
	cause := context.Cause(t.ctx)
	_, behind := errors.AsType[*replica.Behind](cause)
	_, mayRejoin := t.fenced()
	if behind || mayRejoin || errors.Is(cause, ErrStartOver) || errors.Is(cause, context.Canceled) {
		return nil
	}
	return cause
}

// fenced returns the fence that has ended the tenure, or nil. The member may rejoin
// if it is a slave with nothing that the new master lacks.
func (t *Tenure) fenced() (f *fence, mayRejoin bool) {
	f, isFenced := errors.AsType[*fence](context.Cause(t.ctx))
	if !isFenced {
		return nil, false
	}
	v, l, fork := t.node.View(), t.store.Log(), f.by.Fork
	// A later term may have committed other entries in the same places.
	return f, v.Self.Slave && fork.Epoch == v.Epoch && l.Written() <= fork.Index && l.Vote().Term <= fork.Term
}

// Close commits what it can, stops the replica and notes what is to follow. The
// store may then be closed.
func (t *Tenure) Close() error {
	n := t.node
	n.update(func() { n.tenure = nil })
	t.end(nil)
	t.users.Wait()
	t.streams.running.Wait()

	l, v, cause := t.store.Log(), n.View(), context.Cause(t.ctx)
	behind, isBehind := errors.AsType[*replica.Behind](cause)
	fenced, mayRejoin := t.fenced()
	switch {
	case errors.Is(cause, errForced):
		term, err := l.Term(l.LastIndex())
		if err != nil {
			return err
		}
		forced := v.roster.Forced(time.Now(), v.Self, l.LastIndex(), term)
		n.log.Warn("promoted by force: this member is now the master of a new epoch", "epoch", forced.Epoch, "lastEntry", l.LastIndex())
		return l.SaveRoster(forced.Encode(), log.Vote{Term: l.Vote().Term + 1, Commit: l.Vote().Commit})
	case isBehind:
		n.log.Warn("this member is too far behind, and fetches a copy", "cause", behind)
		return n.startOver(&ticket{ID: v.Self.ID, Vote: l.Vote(), Roster: v.roster, AtLeast: behind.Index})
	case mayRejoin:
		n.log.Warn("another slave is now the master, and this one fetches a copy from it", "master", fenced.master())
		return n.startOver(&ticket{ID: roster.NewID(), Master: fenced.master()})
	case fenced != nil:
		r := *v.roster
		r.FencedBy = fenced.master()
		return errors.Join(cause, l.SaveRoster(r.Encode(), l.Vote()))
	}
	return cmp.Or(t.Err(), t.failure)
}

func (n *Node) startOver(t *ticket) error {
	err := t.save(n.config.Site)
	if err == nil {
		n.update(func() { n.hold(t) })
	}
	return err
}
