package trace

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// family is a message in the making, with the copies that it has so far.
type family struct {
	Message
	copies []*Copy
	began  time.Time
	// latest is when a group last had to do with the copy that gives it its outcome.
	latest map[string]time.Time
}

// Assemble makes one journey of what the broker groups know.
func Assemble(key string, all ...Facts) Journey {
	j := Journey{Key: key, Messages: []Message{}, Searches: []Search{}}
	var copies []Copy
	var reports []Report
	for _, facts := range all {
		j.Searches, copies, reports = append(j.Searches, facts.Search), append(copies, facts.Copies...), append(reports, facts.Reports...)
	}
	families := addReports(gather(copies), reports)
	slices.SortStableFunc(families, func(a, b *family) int { return a.began.Compare(b.began) })
	for _, f := range families {
		j.Messages = append(j.Messages, f.finish())
	}
	return j
}

// gather sorts copies into families. Retries go last, as another broker's clock may be behind.
func gather(copies []Copy) (families []*family) {
	rank := func(c *Copy) int {
		group, _ := c.owner()
		return min(len(group), 1)
	}
	slices.SortStableFunc(copies, func(a, b Copy) int {
		return cmp.Or(cmp.Compare(rank(&a), rank(&b)), a.Stored.Compare(b.Stored), cmp.Compare(a.Place.Position, b.Place.Position))
	})
	for i := range copies {
		c := &copies[i]
		f, parent := familyOf(families, c)
		if f == nil {
			f = newFamily(c)
			families = append(families, f)
		}
		f.copies = append(f.copies, c)
		if group, dead := c.owner(); group != "" && !c.isStray() {
			f.addGroupCopy(c, parent, group, dead)
		} else {
			f.addOwnCopy(c, parent)
		}
	}
	return families
}

func familyOf(families []*family, c *Copy) (f *family, parent *Copy) {
	if c.isStray() {
		return nil, nil
	}
	group, _ := c.owner()
	for _, candidate := range families {
		for _, earlier := range candidate.copies {
			if earlier.Place.Broker == c.Place.Broker && earlier.Place.Position == c.Parent && !earlier.isStray() {
				return candidate, earlier
			}
		}
		// A client that sends a retry itself, to any broker, leaves no link but the id.
		if group != "" && c.ID != "" && candidate.ID == c.ID && sameName(candidate.Topic, c.Topic) && (f == nil || candidate.Status == Queued) {
			f = candidate
		}
	}
	return f, nil
}

// sameName compares a name with one that may lack its namespace.
func sameName(whole, perhapsBare string) bool {
	return whole == perhapsBare || strings.HasSuffix(whole, "%"+perhapsBare)
}

func newFamily(first *Copy) *family {
	f := &family{Message: first.Message, began: first.Stored, latest: map[string]time.Time{}}
	f.Steps, f.Groups = []Step{{Kind: StepSent, Time: cmp.Or(f.Born, first.Stored), Who: cmp.Or(f.Sender.Client, f.Sender.Host)}}, []Group{}
	if group, _ := first.owner(); group != "" && first.Parent != 0 {
		f.Status, f.Due = Expired, time.Time{} // Only its retries are left.
	}
	return f
}

// addOwnCopy takes a copy that is in the message's own topic.
func (f *family) addOwnCopy(c, parent *Copy) {
	step := Step{Kind: StepStored, Time: c.Stored, Place: c.Place}
	switch {
	case c.isStray():
		f.Steps = append(f.Steps, c.Steps...)
		return
	case c.wasHeld() && c.Transactional:
		step.Kind = StepPrepared
	case c.wasHeld():
		step.Kind, step.Due = StepTimed, c.Due
	case c.Transactional && (parent == nil || lastOf(parent.Steps, StepCommitted) < 0):
		step.Kind = StepCommitted
	case c.Parent != 0 && !c.Transactional:
		step.Kind = StepReleased
	}
	f.Steps = append(append(f.Steps, step), c.Steps...)
	f.Place, f.Status, f.Due = c.Place, c.Status, c.Due
	if at := lastOf(c.Steps, StepRolledBack, StepRecalled, StepDuplicate); at >= 0 && c.Status == Withdrawn {
		f.Status = map[Kind]Status{StepRolledBack: RolledBack, StepRecalled: Recalled, StepDuplicate: Duplicate}[c.Steps[at].Kind]
	}
	for _, g := range c.Groups {
		f.advance(g, c.Stored)
	}
}

// addGroupCopy takes one of a group's retries or dead letters.
func (f *family) addGroupCopy(c, parent *Copy, name string, dead bool) {
	own := Group{Name: name, Outcome: Waiting}
	for _, g := range c.Groups {
		if g.Name != name {
			f.advance(g, c.Stored) // It reads this group's topic.
		} else {
			own = g
		}
	}
	switch {
	case dead:
		own = Group{Name: name, Outcome: DeadLettered, Steps: own.Steps}
	case c.Status == Timed:
		own.Outcome, own.Due = Retrying, c.Due
	case c.wasHeld():
		own.Outcome = "" // It has been released, or recalled.
	}
	own.Steps = slices.Concat(arrivalOf(c, parent, dead), c.Steps, own.Steps)
	f.advance(own, c.Stored)
}

// arrivalOf returns the step that made a group's copy, unless that is told elsewhere.
func arrivalOf(c, parent *Copy, dead bool) []Step {
	step := Step{Kind: StepRetried, Time: c.Stored, Due: c.Due, Count: c.Retries, Place: c.Place}
	fromDead := false
	if parent != nil {
		_, fromDead = parent.owner()
	}
	switch {
	case dead:
		step.Kind = StepDeadLettered
	case parent != nil && parent.wasHeld(), lastOf(c.Steps, StepRedelivered) >= 0:
		return nil
	case fromDead:
		step.Kind = StepReplayed
	case c.Diverted && c.Retries == 0, parent != nil && parent.Retries == c.Retries:
		step.Kind = StepDiverted
	}
	return []Step{step}
}

// advance adds what a group has done with one copy. The outcome is that of the copy
// that was made or offered last.
func (f *family) advance(with Group, stored time.Time) {
	g, latest := f.group(with.Name), stored
	if at := lastOf(with.Steps, StepDelivered, StepReceived, StepRewound); at >= 0 {
		latest = with.Steps[at].Time
	}
	g.Steps = append(g.Steps, with.Steps...)
	if with.Outcome != "" && !latest.Before(f.latest[g.Name]) {
		with.Steps = g.Steps
		*g, f.latest[with.Name] = with, latest
	}
}

func (f *family) group(name string) *Group {
	at := slices.IndexFunc(f.Groups, func(g Group) bool { return g.Name == name })
	if at < 0 {
		at, f.Groups = len(f.Groups), append(f.Groups, Group{Name: name, Outcome: Unrecorded, Steps: []Step{}})
	}
	return &f.Groups[at]
}

func (f *family) finish() Message {
	// The send stays first, though its time is by another clock.
	if rest := f.Steps; len(rest) > 0 && rest[0].Kind == StepSent {
		sortSteps(rest[1:])
	} else {
		sortSteps(rest)
	}
	slices.SortFunc(f.Groups, func(a, b Group) int { return strings.Compare(a.Name, b.Name) })
	for _, g := range f.Groups {
		sortSteps(g.Steps)
		deliveries := 0
		for i := range g.Steps {
			if step := &g.Steps[i]; step.Kind == StepDelivered || step.Kind == StepReceived {
				deliveries++
				step.Count = deliveries
			}
		}
	}
	return f.Message
}

func sortSteps(steps []Step) {
	slices.SortStableFunc(steps, func(a, b Step) int { return a.Time.Compare(b.Time) })
}
