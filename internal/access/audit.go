package access

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

// ring is a part of the audit log, whose newest entry replaces its oldest. A flood
// of one kind of event therefore pushes out no other kind.
type ring uint64

const (
	operatorChanges ring = iota
	otherChanges
	exports
	refusals
	rings
)

const (
	ringSize     = 10_000
	maxEventSize = 2000
	// Exports and refusals come at their callers' pace, so they are gathered, counted
	// and written together. That bounds what they add to the log.
	gatherFor   = 10 * time.Second
	maxGathered = 20
)

func (r ring) headKey() state.Key              { return store.AuditRows.Key().Number(uint64(r)) }
func (r ring) slotKey(number uint64) state.Key { return r.headKey().Number(number % ringSize) }

// Audit records an event. For a change, the Commit tells when the entry is durable;
// it is written whether or not somebody waits for it.
func (g *Guard) Audit(c *auth.Caller, kind auth.EventKind, what string) *store.Commit {
	e, r := g.event(c, kind, what)
	if kind != auth.Change {
		g.gathered.add(r, e)
		return nil
	}
	g.logEvent(e)
	commit, err := g.host.Store.Change(func(d *store.Draft) error { return appendEvent(d, r, e) })
	if err != nil {
		g.gathered.add(r, e) // For when this member leads.
	}
	return commit
}

func (g *Guard) event(c *auth.Caller, kind auth.EventKind, what string) (auth.Event, ring) {
	if len(what) > maxEventSize {
		what = strings.ToValidUTF8(what[:maxEventSize], "") + "…"
	}
	e := auth.Event{
		Time: time.UnixMilli(g.host.Clock().UnixMilli()).UTC(), Kind: kind, Account: g.Accounts().NameOf(c), Key: c.AccessKey(), From: c.Address(), What: what, Count: 1,
	}
	switch {
	case kind == auth.Export:
		return e, exports
	case kind == auth.Refusal:
		return e, refusals
	case g.Sees(c, auth.OperateCluster):
		return e, operatorChanges
	}
	return e, otherChanges
}

func (g *Guard) logEvent(e auth.Event) {
	g.host.Log.Info("audit", "kind", e.Kind, "account", e.Account, "from", e.From, "what", e.What, "count", e.Count)
}

func appendEvent(d *store.Draft, r ring, e auth.Event) error {
	head, _, err := store.AuditRows.Get(d, r.headKey())
	if err != nil {
		return err
	}
	head.Number++
	return errors.Join(store.AuditRows.Put(d, r.slotKey(head.Number), store.AuditRow{Number: head.Number, Event: e}), store.AuditRows.Put(d, r.headKey(), head))
}

// gatheredEvents wait for the log.
type gatheredEvents struct {
	mu     sync.Mutex
	events [rings][]auth.Event
}

// add counts an event with one like it. Once the room is used up, it keeps
// only the account, and after as many again not even that.
func (g *gatheredEvents) add(r ring, e auth.Event) {
	g.mu.Lock()
	defer g.mu.Unlock()
	const rest = "and others, too many to list"
	events := g.events[r]
	for step, like := range []auth.Event{e, {Account: e.Account, What: rest}, {What: rest}} {
		for i := range events {
			if old := &events[i]; old.Account == like.Account && old.Key == like.Key && old.From == like.From && old.What == like.What {
				old.Count += e.Count
				return
			}
		}
		if len(events) < (step+1)*maxGathered {
			like.Time, like.Kind, like.Count = e.Time, e.Kind, e.Count
			g.events[r] = append(events, like)
			return
		}
	}
}

func (g *gatheredEvents) take() (events [rings][]auth.Event) {
	g.mu.Lock()
	defer g.mu.Unlock()
	events, g.events = g.events, events
	return events
}

// FlushAudit writes the events that have been gathered, if this member leads, and logs them in any case.
func (g *Guard) FlushAudit() (commit *store.Commit) {
	for r, events := range g.gathered.take() {
		for _, e := range events {
			if e.Kind != auth.Change {
				g.logEvent(e)
			}
			if last, err := g.host.Store.Change(func(d *store.Draft) error { return appendEvent(d, ring(r), e) }); err == nil {
				commit = last
			}
		}
	}
	return commit
}

// KeepAudit must run for as long as the broker is open, whether or not it leads.
func (g *Guard) KeepAudit(ctx context.Context) {
	ticker := time.NewTicker(gatherFor)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
		g.FlushAudit()
		g.unsigned.forgetOld()
	}
}

// AuditCursor has, for each part of the audit log, the number of the newest entry that is still to be read.
type AuditCursor [rings]int64

// ReadAudit visits the audit log, newest first, from a cursor or from nil. It returns where to go on, or nil at the end.
func (g *Guard) ReadAudit(from *AuditCursor, visit func(auth.Event) (more bool)) (*AuditCursor, error) {
	var at AuditCursor
	var next [rings]*auth.Event
	load := func(r ring) error {
		row, found, err := store.AuditRows.Get(g.host.Store, r.slotKey(uint64(at[r])))
		if next[r] = nil; found && row.Number == uint64(at[r]) {
			next[r] = &row.Event
		}
		return err
	}
	for r := range rings {
		head, _, err := store.AuditRows.Get(g.host.Store, r.headKey())
		if at[r] = int64(head.Number); from != nil {
			at[r] = from[r]
		}
		if err := errors.Join(err, load(r)); err != nil {
			return nil, err
		}
	}
	for more := true; ; {
		newest := rings
		for r := range rings {
			if next[r] != nil && (newest == rings || next[r].Time.After(next[newest].Time)) {
				newest = r
			}
		}
		if newest == rings {
			return nil, nil
		}
		if !more {
			return &at, nil
		}
		more = visit(*next[newest])
		at[newest]--
		if err := load(newest); err != nil {
			return nil, err
		}
	}
}
