package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/roster"
)

// hello is what both ends of every connection say of themselves. All that members
// learn outside the log, they learn from it.
type hello struct {
	ID   uint64 `json:"id,string"`
	Name string `json:"name"`
	// Address is the one in the roster or, before that, the one that it listens on.
	Address string         `json:"address"`
	Role    Role           `json:"role"`
	Term    uint64         `json:"term"`
	Card    Card           `json:"card"`
	Roster  *roster.Roster `json:"roster,omitempty"`
	// Peers are the addresses that it was started with.
	Peers []string `json:"peers,omitempty"`
	Slave bool     `json:"slave,omitempty"`

	Applied uint64 `json:"applied"`
	Copied  int64  `json:"copied,omitempty"`
	ToCopy  int64  `json:"toCopy,omitempty"`
}

func (n *Node) hello() hello {
	n.mu.Lock()
	defer n.mu.Unlock()
	v := n.View()
	h := hello{
		ID: n.id, Name: n.config.Name, Address: v.Self.Address, Role: v.Role, Term: v.Term, Card: n.config.Card, Roster: v.roster,
		Peers: n.config.Peers, Copied: n.copied.Load(), ToCopy: n.toCopy.Load(),
	}
	if h.Address == "" {
		h.Address = n.listener.Addr().String()
	}
	if master := n.master(); master != "" {
		h.Peers, h.Slave = []string{master}, true
	}
	if n.tenure != nil {
		h.Applied = n.tenure.applied()
	}
	return h
}

// master needs n.mu.
func (n *Node) master() string {
	if n.ticket != nil && n.ticket.Master != "" {
		return n.ticket.Master
	}
	return n.config.Master
}

var errRemoved = errors.New("this member has been removed from its group; to bring it back, empty its data directory and run `apogee cluster add`")

// meet learns from a hello, and says why the two cannot work together.
func (n *Node) meet(h *hello) error {
	own, theirs := n.View(), h.Roster
	if h.Name != n.config.Name {
		return fmt.Errorf("one is named %.127q and the other %.127q; the members of a group share one --broker-name", n.config.Name, h.Name)
	}
	if theirs == nil || h.ID == own.Self.ID {
		return nil
	}
	if own.roster != nil {
		if err := n.compare(own.roster, h); err != nil {
			return err
		}
	}
	n.mu.Lock()
	invited := n.ticket != nil && n.inviter != h.Address && h.Role != Copying && theirs.Member(n.id) != nil && (n.inviter == "" || h.Role == Leading)
	usurps := h.Role == Leading && n.ticket == nil && (h.Term > own.Term || h.Term == own.Term && own.Leader == nil)
	n.mu.Unlock()
	switch {
	case invited:
		n.update(func() { n.inviter = h.Address })
		nap.Wake(n.news)
	case usurps:
		// A replica that is stuck on its disk would hold its clients for ever.
		n.update(func() {
			if h.Term > n.status.Term || h.Term == n.status.Term && n.status.Leader == 0 {
				n.usurper = h
			}
		})
	case h.Role != Leading:
		n.forgetUsurper(h.ID)
	}
	return nil
}

func (n *Node) forgetUsurper(id uint64) {
	n.mu.Lock()
	known := n.usurper != nil && n.usurper.ID == id
	n.mu.Unlock()
	if known {
		n.update(func() { n.usurper = nil })
	}
}

func (n *Node) compare(own *roster.Roster, h *hello) error {
	switch theirs := h.Roster; {
	case theirs.Group != own.Group:
		return fmt.Errorf("one belongs to group %d and the other to group %d; check --peers and --data-dir", own.Group, theirs.Group)
	case theirs.Epoch != own.Epoch:
		if theirs.Epoch > own.Epoch {
			n.end(&fence{theirs})
		}
		return fmt.Errorf("one is of epoch %d and the other of epoch %d, so the earlier is fenced", own.Epoch, theirs.Epoch)
	case theirs.Version > own.Version && theirs.Member(n.View().Self.ID) == nil:
		n.end(errRemoved)
		return errRemoved
	}
	return nil
}

// greeting is how an address answered. If it refused, both fields are set.
type greeting struct {
	*hello
	err error
}

// greet exchanges hellos with whoever is at each address, all at once.
func (n *Node) greet(ctx context.Context, addresses ...string) map[string]greeting {
	var mu sync.Mutex
	var running sync.WaitGroup
	greetings := make(map[string]greeting, len(addresses))
	for _, address := range addresses {
		running.Go(func() {
			conn, h, err := n.dial(ctx, Member{Address: address}, serviceGreet)
			if err == nil {
				conn.Close()
			}
			mu.Lock()
			defer mu.Unlock()
			greetings[address] = greeting{h, err}
		})
	}
	running.Wait()
	return greetings
}

// findSelf returns the one of the addresses that leads here.
func (n *Node) findSelf(greetings map[string]greeting) (found string, ok bool) {
	for address, g := range greetings {
		if g.err == nil && g.ID == n.View().Self.ID && (!ok || address < found) {
			found, ok = address, true
		}
	}
	return found, ok
}

// reachableAt completes the address of a peer that listens on all of its own.
func reachableAt(h *hello, conn net.Conn) string {
	host, port, _ := net.SplitHostPort(h.Address)
	if net.ParseIP(host).IsUnspecified() {
		host, _, _ = net.SplitHostPort(conn.RemoteAddr().String())
	}
	return net.JoinHostPort(host, port)
}
