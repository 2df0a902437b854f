package cluster

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/replica"
	"github.com/apogeemq/apogee/internal/roster"
	"github.com/apogeemq/apogee/internal/store"
)

// The kinds of refusal.
var (
	// ErrRefused says that the group cannot do as asked, and is unchanged.
	ErrRefused = errors.New("refused")
	// ErrNoLeader says that the request needs the leader, and may be tried again.
	ErrNoLeader = replica.ErrNotLeader
)

// Config says who a member is and where it may find its group.
type Config struct {
	store.Site
	// Name is the broker name, which all members share.
	Name string
	Card Card
	// Peers are the addresses of the voters, for founding a group. Master is where
	// a slave asks to be taken in. With neither, an empty directory is a lone broker.
	Peers  []string
	Master string
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
}

// Node is this process's part in its group. It outlives the store, which is closed
// while a copy takes its place.
type Node struct {
	config   Config
	log      *slog.Logger
	listener net.Listener
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup

	view atomic.Pointer[View]
	// news wakes Fetch, or the round of greetings.
	news     chan struct{}
	founding chan *roster.Roster
	// changing is held to change the roster or hand over the lead.
	changing       env.SlowMutex
	copied, toCopy atomic.Int64
	caughtUp       atomic.Bool
	// outOfReach has the ids of the members that did not answer the last round of greetings.
	outOfReach atomic.Pointer[[]uint64]

	mu       sync.Mutex
	changed  chan struct{}
	id       uint64  // 0 until the ticket or the store is read.
	ticket   *ticket // Set while there is no whole store.
	inviter  string
	tenure   *Tenure
	status   replica.Status
	yielding bool
	// usurper has said that it leads, and the replica has yet to learn so.
	usurper  *hello
	services map[string]*service
}

// Open starts to answer peers. It closes the listener at Close.
func Open(config Config, listener net.Listener) (*Node, error) {
	n := &Node{
		config: config, log: config.Log, listener: listener,
		news: make(chan struct{}, 1), founding: make(chan *roster.Roster, 1), changing: env.NewSlowMutex(),
		changed: make(chan struct{}), services: map[string]*service{},
	}
	t, err := openTicket(config)
	if err != nil {
		return nil, err
	}
	n.update(func() { n.hold(t) })
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.running.Go(n.accept)
	return n, nil
}

// Close follows the end of the last Tenure.
func (n *Node) Close() error {
	n.cancel()
	n.listener.Close()
	n.running.Wait()
	return nil
}

// HasData reports whether there is a store to open. If not, Fetch gets one.
func (n *Node) HasData() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.ticket == nil
}

func (n *Node) hold(t *ticket) {
	if n.ticket, n.inviter = t, ""; t != nil {
		n.id, n.status = t.ID, replica.Status{Roster: t.Roster}
	}
}

// View implements Group.
func (n *Node) View() *View { return n.view.Load() }

// update changes what the view is made from, and publishes the next one.
func (n *Node) update(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	stale := n.changed
	n.changed = make(chan struct{})
	n.view.Store(n.makeView())
	close(stale)
}

func (n *Node) makeView() *View {
	status := n.status
	v := &View{Role: Following, Term: status.Term, Self: Member{ID: n.id}, Changed: n.changed, roster: status.Roster}
	if n.usurper != nil {
		v.Term, status = n.usurper.Term, replica.Status{Leader: n.usurper.ID}
	}
	if r := v.roster; r != nil {
		v.Group, v.Epoch = r.Group, r.Epoch
		for _, m := range r.Members {
			if m.ID == n.id {
				// The roster follows a change of ports only later, and a lone broker's never.
				m.Card = n.config.Card
				v.Self = m
			}
			if m.ID == status.Leader && (m.ID != n.id || status.Leading) {
				v.Leader = &m
			}
			v.Members = append(v.Members, m)
		}
	}
	v.Self.Card = n.config.Card
	switch {
	case n.ticket != nil && v.roster == nil && n.inviter == "":
		v.Role = Waiting
	case n.ticket != nil:
		v.Role = Copying
	case n.yielding && status.Leader == n.id:
		v.Role = Yielding
	case status.Leading:
		v.Role = Leading
	case status.StandingIn:
		v.Role = StandingIn
	}
	return v
}

// await returns the first view that is accepted.
func (n *Node) await(ctx context.Context, accept func(*View) bool) (*View, error) {
	for v := range Views(ctx, n) {
		if accept(v) {
			return v, nil
		}
	}
	return nil, ctx.Err()
}

// WhileLeading runs a job for each term that this member leads, until ctx ends.
func (n *Node) WhileLeading(ctx context.Context, job func(context.Context)) {
	for ctx.Err() == nil {
		lead, err := n.await(ctx, func(v *View) bool { return v.Role == Leading })
		if err != nil {
			return
		}
		leading, cancel := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(func() { job(leading) })
		_, _ = n.await(ctx, func(v *View) bool { return v.Role != Leading || v.Term != lead.Term })
		cancel()
		running.Wait()
	}
}
