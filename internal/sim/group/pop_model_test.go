package group

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// clockSlack covers the rounding to milliseconds, and the skew that the nemesis is allowed.
const clockSlack = 10 * time.Millisecond

type outcome int

const (
	inDoubt outcome = iota
	accepted
	refused
)

// interval is when a request was under way. It took effect, if at all, after began.
type interval struct{ began, ended time.Time }

// grant is a receipt that a consumer got, from a receive or from a change.
type grant struct {
	interval
	attempt   int32
	seal      string
	invisible time.Duration
	claims    []claim
}

// claim is a use of a receipt.
type claim struct {
	interval
	acks      bool
	invisible time.Duration // Of a change.
	outcome   outcome
}

// expires returns the soonest that the message may be given to another under this receipt.
func (g *grant) expires() time.Time {
	soonest := g.began.Add(g.invisible)
	for _, c := range g.claims {
		if changed := c.began.Add(c.invisible); !c.acks && (c.outcome == accepted || c.outcome == inDoubt && changed.Before(soonest)) {
			soonest = changed
		}
	}
	return soonest.Add(-clockSlack)
}

// fate is all that was seen of one message. One consumer uses each receipt, one request at a time.
type fate struct {
	grants      []*grant
	deadLetters int
}

func (f *fate) String() string {
	var story strings.Builder
	const clock = "05.000"
	for _, g := range f.grants {
		fmt.Fprintf(&story, "\n%s to %s: attempt %d for %v", g.began.Format(clock), g.ended.Format(clock), g.attempt, g.invisible)
		for _, c := range g.claims {
			fmt.Fprintf(&story, "; %s acks %t, else for %v, outcome %d", c.began.Format(clock), c.acks, c.invisible, c.outcome)
		}
	}
	return story.String() + "\n"
}

// popModel says what per-message consumption may do, given what its clients saw.
type popModel struct {
	mu    sync.Mutex
	fates map[int64]*fate // By position.
}

func (m *popModel) fateOf(position int64) *fate {
	if m.fates[position] == nil {
		m.fates[position] = &fate{}
	}
	return m.fates[position]
}

func (m *popModel) granted(position int64, g *grant) *grant {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fateOf(position).grants = append(m.fateOf(position).grants, g)
	return g
}

// finishing returns when the first acknowledgement that may have counted began.
func (f *fate) finishing() (began time.Time, may bool) {
	for _, g := range f.grants {
		for _, c := range g.claims {
			if c.acks && c.outcome != refused && (!may || c.began.Before(began)) {
				began, may = c.began, true
			}
		}
	}
	return began, may
}

func (f *fate) check(maxAttempts int32) error {
	slices.SortStableFunc(f.grants, func(a, b *grant) int { return cmp.Compare(a.attempt, b.attempt) })
	if _, mayBeAcked := f.finishing(); f.deadLetters > 1 || !mayBeAcked && f.deadLetters == 0 {
		return fmt.Errorf("it has %d dead letters, and may have been acknowledged: %t", f.deadLetters, mayBeAcked)
	}
	for i, g := range f.grants {
		later := f.grants[i+1:]
		if g.attempt > maxAttempts {
			return fmt.Errorf("it had an attempt %d", g.attempt)
		}
		if err := g.checkClaims(later, f.deadLetters); err != nil {
			return fmt.Errorf("at attempt %d %w", g.attempt, err)
		}
		wasChanged := slices.ContainsFunc(g.claims, func(c claim) bool { return !c.acks && c.outcome == accepted })
		switch {
		case len(later) == 0:
		case later[0].attempt == g.attempt && !wasChanged:
			return fmt.Errorf("attempt %d was delivered twice", g.attempt)
		case later[0].attempt > g.attempt && later[0].ended.Before(g.expires()):
			return fmt.Errorf("it came again %v before the invisible time of attempt %d had ended", g.expires().Sub(later[0].ended), g.attempt)
		}
	}
	return nil
}

func (g *grant) checkClaims(later []*grant, deadLetters int) error {
	for i, c := range g.claims {
		mayRepeat := slices.ContainsFunc(g.claims[:i], func(earlier claim) bool { return earlier.acks && earlier.outcome != refused })
		switch {
		case c.outcome == refused && i == 0 && c.ended.Before(g.began.Add(g.invisible-clockSlack)):
			return errors.New("a good receipt was refused")
		case c.outcome != accepted:
		case c.acks && (len(later) > 0 || deadLetters > 0):
			return fmt.Errorf("it was acknowledged, and has %d later receipts and %d dead letters", len(later), deadLetters)
		case (!c.acks || !mayRepeat) && c.began.After(g.ended.Add(g.invisible+clockSlack)):
			return errors.New("a receipt was taken after its time")
		case !c.acks && slices.ContainsFunc(later, func(next *grant) bool { return next.ended.Before(c.began) }):
			return errors.New("a stale receipt changed the invisible time")
		}
	}
	return nil
}

// checkOrder is for a message and the next of its message group.
func (f *fate) checkOrder(next *fate) error {
	finishing, mayBeAcked := f.finishing()
	for _, g := range next.grants {
		if f.deadLetters == 0 && mayBeAcked && g.ended.Before(finishing) {
			return fmt.Errorf("it was given out %v before the one ahead of it was acknowledged", finishing.Sub(g.ended))
		}
		if last := len(f.grants) - 1; last >= 0 && (f.grants[last].began.After(g.ended) || !mayBeAcked && g.ended.Before(f.grants[last].expires())) {
			return errors.New("it was given out while the one ahead of it was unfinished")
		}
	}
	return nil
}
