package rebalance

import (
	"slices"
	"strings"
	"time"
)

const (
	maxDepartures   = 32
	departureMemory = time.Hour

	// pollTimeoutReason is in what the Java client says when it leaves for that cause.
	pollTimeoutReason = "poll timeout has expired"
)

// Way is how a member went.
type Way string

// The ways.
const (
	Left Way = "left"
	// Expired sent no heartbeat for a session.
	Expired Way = "expired"
	// Late kept its session, but did not take part in a round within the rebalance timeout.
	Late Way = "late"
	// Replaced is a static member whose instance joined anew.
	Replaced Way = "replaced"
)

// Departure is the end of a membership.
type Departure struct {
	Time time.Time
	Client
	InstanceID string
	How        Way
	// Reason is the client's own word, which few give.
	Reason string
	// Stayed is how long it was a member, and PollLimit its rebalance timeout.
	Stayed, PollLimit time.Duration
	// Returned says that the same connection has joined since, so the process lived on.
	Returned bool
}

// SaidSlow reports whether the client said that it exceeded max.poll.interval.ms.
func (d *Departure) SaidSlow() bool { return strings.Contains(d.Reason, pollTimeoutReason) }

// LooksSlow reports whether the member behaved like one that exceeds max.poll.interval.ms,
// which the client enforces and need not tell. librdkafka leaves without a reason,
// and a static member falls silent. Both come back at their next poll, on the same connection.
func (d *Departure) LooksSlow() bool {
	return d.SaidSlow() || d.How == Late || d.Reason == "" && d.Returned && d.Stayed >= d.PollLimit
}

// Departures returns the latest, oldest first. They are not saved.
func (g *Group) Departures() []Departure { return slices.Clone(g.departures) }

func (g *Group) noteDeparture(now time.Time, m *member, how Way, reason string) {
	if len(g.departures) == maxDepartures {
		g.departures = slices.Delete(g.departures, 0, 1)
	}
	g.departures = append(g.departures, Departure{
		Time: now, Client: m.Client, InstanceID: m.InstanceID, How: how, Reason: reason, Stayed: now.Sub(m.Joined), PollLimit: m.RebalanceTimeout,
	})
	g.wakeAt(now.Add(departureMemory))
}

func (g *Group) noteReturn(client Client) {
	for i := range g.departures {
		if g.departures[i].Client == client {
			g.departures[i].Returned = true
		}
	}
}

func (g *Group) forgetDepartures(now time.Time) {
	g.departures = slices.DeleteFunc(g.departures, func(d Departure) bool { return now.Sub(d.Time) >= departureMemory })
}
