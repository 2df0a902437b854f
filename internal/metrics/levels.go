package metrics

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Source reads a server's levels. With an error it returns those that it has.
type Source func(context.Context) (Levels, error)

// Levels is how a server stands at one moment.
type Levels struct {
	Leads, HasLeader bool
	Term             uint64
	// Replicas are the other members, as the leader sees them.
	Replicas []Replica

	// DiskRoom is how many more bytes fit before sends are refused.
	DiskRoom, LogBytes int64
	Topics, Groups     int

	HeldBytes, HeldQuota int64
	// Held counts messages by the reason why they are held.
	Held map[string]int64
	// Lags and DeadLetters come from the leader only, so that sums count them once.
	Lags        []Lag
	DeadLetters map[string]int64
}

// Replica is another member's progress.
type Replica struct {
	Address       string
	Up            bool
	EntriesBehind uint64
}

// Lag is what a group has yet to finish of a topic.
type Lag struct {
	Group, Topic       string
	Messages, InFlight int64
	Age                time.Duration
}

// largest keeps the MaxSeries largest lags, and sums up the rest as Other.
func largest(lags []Lag) []Lag {
	if len(lags) <= MaxSeries {
		return lags
	}
	slices.SortStableFunc(lags, func(a, b Lag) int { return cmp.Compare(b.Messages, a.Messages) })
	rest := Lag{Group: Other, Topic: Other}
	for _, lag := range lags[MaxSeries:] {
		rest.Messages += lag.Messages
		rest.InFlight += lag.InFlight
		rest.Age = max(rest.Age, lag.Age)
	}
	return append(lags[:MaxSeries], rest)
}
