package group

import (
	"slices"
	"time"
)

const (
	// absenceTime has room for a round of heartbeats, and for one of lock renewals.
	absenceTime  = maxGatherTime
	maxAbsentees = 64
)

// absentee stands for the members of one kind that have lost their connections
// without a word. They may well be running, so what they want is not passed over,
// and if they kept order the group still does.
type absentee struct {
	*conn
	until time.Time
}

// noteAbsence is for a group whose members subscribe differently. In any other,
// those who stay want the same messages.
func (g *state) noteAbsence(now time.Time, gone *conn) {
	if !gone.divides() || len(g.audiences) == 0 {
		return
	}
	g.absentees = slices.DeleteFunc(g.absentees, func(a absentee) bool {
		return a.prints == gone.prints && a.keepsOrder() == gone.keepsOrder()
	})
	if len(g.absentees) < maxAbsentees {
		g.absentees = append(g.absentees, absentee{gone, now.Add(absenceTime)})
	}
}

// forgetAbsentees reports whether the time of any was up.
func (g *state) forgetAbsentees(now time.Time) bool {
	before := len(g.absentees)
	g.absentees = slices.DeleteFunc(g.absentees, func(a absentee) bool { return !now.Before(a.until) })
	return len(g.absentees) < before
}

// subscribers returns the seats of all whose subscriptions count.
func (g *state) subscribers() roster {
	seats := slices.Clip(g.next)
	for _, a := range g.absentees {
		seats = append(seats, seat{clientID: a.ClientID, cohort: g.cohortOf(a.conn), speaker: a.conn})
	}
	return seats
}
