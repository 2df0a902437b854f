package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/time/rate"

	"github.com/apogeemq/apogee/internal/frame"
	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/roster"
)

const (
	fetchRetry  = 500 * time.Millisecond
	reportEvery = 5 * time.Second
)

// Fetch returns once the directory holds a whole store: an empty one if the group
// is founded here, and otherwise a copy from a member that knows of this one.
func (n *Node) Fetch(ctx context.Context) error {
	// A first try may come a moment before the other side is ready.
	complaints, began := rate.Sometimes{First: 1, Interval: reportEvery}, time.Now()
	for !n.HasData() {
		if err := n.tryFetch(ctx); err != nil && ctx.Err() == nil && time.Since(began) > fetchRetry {
			complaints.Do(func() { n.log.Warn("this member has no data yet, and keeps trying", "error", err) })
		}
		if n.HasData() {
			break
		}
		select {
		case r := <-n.founding:
			if err := n.found(r); err != nil {
				return err
			}
		case <-n.news:
		case <-time.After(fetchRetry):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (n *Node) found(r *roster.Roster) error {
	if n.View().Role != Waiting {
		return nil
	}
	if err := n.config.Found(r.Group, log.Owner{Node: n.View().Self.ID, Roster: r.Encode()}); err != nil {
		return err
	}
	err := removeTicket(n.config.Site)
	if err == nil {
		n.log.Info("founded a group", "members", addressesOf(r.Members))
		n.update(func() { n.ticket, n.status.Roster = nil, r })
	}
	return err
}

func (n *Node) tryFetch(ctx context.Context) (err error) {
	n.mu.Lock()
	t, inviter, master := n.ticket, n.inviter, n.master()
	n.mu.Unlock()
	sources := addressesOf(append([]Member{{Address: inviter}}, n.View().Members...))
	sources = slices.DeleteFunc(sources, func(address string) bool { return address == n.View().Self.Address })
	if len(sources) == 0 && master != "" {
		return n.askToJoin(ctx, master)
	}
	for _, address := range sources {
		if err = n.copyFrom(ctx, address, t); err == nil {
			n.update(func() { n.hold(nil) })
			return nil
		}
	}
	// Let the next member that greets this one offer itself.
	if inviter != "" {
		n.update(func() { n.inviter = "" })
	}
	return err
}

func (n *Node) copyFrom(ctx context.Context, address string, t *ticket) error {
	conn, source, err := n.dial(ctx, Member{Address: address}, serviceCopy)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if source.Roster == nil {
		return fmt.Errorf("%s has no data either", address)
	}
	request, site := copyRequest{AtLeast: t.AtLeast}, n.config.Site
	lineage := [2]uint64{source.Roster.Group, source.Roster.Epoch}
	if t.Partial == lineage {
		if request.Has, err = site.Received(); err != nil {
			return err
		}
	}
	stream := patientConn{conn}
	if err = frame.WriteJSON(stream, request); err == nil {
		_, err = readOutcome(stream)
	}
	if err != nil {
		return fmt.Errorf("%s sends no copy: %w", address, err)
	}
	// What the member has goes only now that better is on its way.
	if t.Partial != lineage {
		if err := site.Clear(); err != nil {
			return err
		}
		t.Partial = lineage
		if err := t.save(site); err != nil {
			return err
		}
	}
	reports := rate.Sometimes{First: 1, Interval: reportEvery}
	defer n.toCopy.Store(0)
	defer n.copied.Store(0)
	return receiveCopy(site, t, stream, func(done, total int64) {
		n.copied.Store(done)
		n.toCopy.Store(total)
		reports.Do(func() {
			n.log.Info("copying", "from", address, "done", humanize.IBytes(uint64(done)), "of", humanize.IBytes(uint64(total)))
		})
	})
}
