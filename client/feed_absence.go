package client

import (
	"maps"
	"slices"
	"time"
)

// absences follows a group's member lists, to tell when a lock's holder must have crashed.
type absences struct {
	last []string
	// departed says when an id went missing from the list, for as long as its locks may last.
	departed map[string]time.Time
	// aloneSince is set while the list has nobody else.
	aloneSince time.Time
}

// observe takes a sorted list. One without self says nothing about the others,
// who may be on their way back to a broker that has restarted, so all times start again.
func (a *absences) observe(now time.Time, ids []string, self string) {
	listed := func(id string) bool { _, found := slices.BinarySearch(ids, id); return found }
	if !listed(self) {
		a.last, a.departed, a.aloneSince = slices.AppendSeq(a.last, maps.Keys(a.departed)), nil, time.Time{}
		return
	}
	if a.departed == nil {
		a.departed = map[string]time.Time{}
	}
	for _, id := range a.last {
		if !listed(id) {
			a.departed[id] = now
		}
	}
	maps.DeleteFunc(a.departed, func(id string, since time.Time) bool { return listed(id) || now.Sub(since) >= lockLife })
	if a.last = ids; len(ids) > 1 {
		a.aloneSince = time.Time{}
	} else if a.aloneSince.IsZero() {
		a.aloneSince = now
	}
}

// gone returns the members that have been missing for absenceLimit.
func (a *absences) gone(now time.Time) (ids []string) {
	for id, since := range a.departed {
		if now.Sub(since) >= absenceLimit {
			ids = append(ids, id)
		}
	}
	return ids
}

// alone reports whether there has been no other member for absenceLimit.
func (a *absences) alone(now time.Time) bool {
	return !a.aloneSince.IsZero() && now.Sub(a.aloneSince) >= absenceLimit
}
