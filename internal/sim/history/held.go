package history

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// The flaws that only CheckHeld finds.
const (
	Early          Flaw = "a held message was delivered before its time"
	DeliveredTwice Flaw = "a held message was delivered twice"
	NeverDelivered Flaw = "a held message was never delivered"
	Unwanted       Flaw = "a message was delivered after its recall or rollback, or without a commit"
	TwoOutcomes    Flaw = "two outcomes of one held message were acknowledged"
	FalseRefusal   Flaw = "an outcome was refused though none came before it"
	NeverAsked     Flaw = "an undecided transaction was not checked"
	AskedTooLate   Flaw = "a settled transaction was checked"
)

// A hold is a request for one copy of a message, and all that came of it.
type hold struct {
	*Op
	endings []*Op // Recalls, commits and rollbacks.
	checks  []*Op
	copies  []sighting
}

// holdKey relies on nobody sending one copy back twice.
type holdKey struct{ id, retries int64 }

// A sighting is a copy and the first pull that returned it.
type sighting struct {
	Copy
	pull *Op
}

type heldChecker struct {
	verdict
	retention time.Duration
	holds     []*hold
	byKey     map[holdKey]*hold
	pulls     []*Op
}

// CheckHeld judges a history of held messages. Their queues must have been read
// before anything expired, and until all had fallen due and every check-back was
// answered. Nobody may have committed an offset of the dead letters before that.
func (h *History) CheckHeld() Violations {
	c := heldChecker{retention: h.retention, byKey: map[holdKey]*hold{}}
	c.sortOut(h.Ops())
	c.placeCopies()
	for _, held := range c.holds {
		winners := c.checkEndings(held)
		c.checkCount(held, winners)
		c.checkTime(held, winners)
		for _, seen := range held.copies {
			c.checkKept(seen, held.Kind == DeadLetter)
		}
	}
	return c.found
}

func (c *heldChecker) sortOut(ops []Op) {
	for i := range ops {
		switch op := &ops[i]; op.Kind {
		case Timer, Half, Retry, DeadLetter:
			held := &hold{Op: op}
			c.holds, c.byKey[holdKey{op.Payloads[0].ID, op.Request.Value}] = append(c.holds, held), held
		case Recall, Confirm, Rollback, Asked:
			switch held := c.byKey[holdKey{id: op.Payloads[0].ID}]; {
			case held == nil || held.Payloads[0] != op.Payloads[0]:
				c.report(Invented, "%+v", op.Request)
			case op.Kind == Asked:
				held.checks = append(held.checks, op)
			default:
				held.endings = append(held.endings, op)
			}
		case Pull:
			if op.Outcome == OK {
				c.pulls = append(c.pulls, op)
			}
		}
	}
}

func (c *heldChecker) placeCopies() {
	places := map[Message]Copy{}
	for _, pull := range c.pulls {
		for _, found := range pull.Copies {
			place := Message{Topic: found.Topic, Queue: found.Queue, Offset: found.Offset}
			if before, taken := places[place]; taken {
				if before != found {
					c.report(OffsetReused, "%+v and %+v", before, found)
				}
				continue
			}
			places[place] = found
			held := c.byKey[holdKey{found.ID, found.Retries}]
			if held == nil || held.Payloads[0] != found.Payload || held.Topic != found.Topic || held.Queue != found.Queue {
				c.report(Invented, "%+v", found)
				continue
			}
			held.copies = append(held.copies, sighting{found, pull})
		}
	}
}

// checkEndings returns the acknowledged ending, or else all that may have taken effect.
func (c *heldChecker) checkEndings(held *hold) (winners []*Op) {
	possible := where(held.endings, func(op *Op) bool { return op.Outcome != Refused })
	for _, op := range held.endings {
		hasCause := slices.ContainsFunc(possible, func(other *Op) bool { return other.Call < op.Return }) ||
			held.Kind == Timer && !op.Ended.Before(held.due(held.Op))
		if op.Outcome == Refused && !op.Unavailable && !hasCause {
			c.report(FalseRefusal, "%+v at %v: %s", held.Request, op.Ended, op.Remark)
		}
	}
	acknowledged := where(possible, func(op *Op) bool { return op.Outcome == OK })
	if len(acknowledged) == 0 {
		return possible
	}
	if len(acknowledged) > 1 {
		c.report(TwoOutcomes, "%+v", held.Request)
	}
	if slices.ContainsFunc(held.checks, func(check *Op) bool { return Tick(check.Request.Value) > acknowledged[0].Return }) {
		c.report(AskedTooLate, "%+v", held.Request)
	}
	return acknowledged[:1]
}

func (c *heldChecker) checkCount(held *hold, winners []*Op) {
	commits := len(where(winners, isConfirm))
	stored := held.Outcome == OK || len(held.checks) > 0
	may, must := commits > 0, stored && commits == len(winners)
	if held.Kind != Half {
		may = len(winners) == 0 || winners[0].Outcome != OK
	}
	switch copies := len(held.copies); {
	case copies > 1:
		c.report(DeliveredTwice, "%+v and %+v", held.copies[0].Copy, held.copies[1].Copy)
	case held.Outcome == Refused && copies+len(held.checks) > 0:
		c.report(RefusedYetKept, "%+v", held.Request)
	case copies == 1 && !may:
		c.report(Unwanted, "%+v", held.copies[0].Copy)
	case held.Kind == Half && stored && len(winners) == 0:
		c.report(NeverAsked, "%+v", held.Request)
	case copies == 0 && must:
		c.report(NeverDelivered, "%+v, sent at %v, and then%s", held.Request, held.Started, held.describeFate())
	}
}

func (held *hold) describeFate() string {
	var text strings.Builder
	for _, op := range slices.Concat(held.checks, held.endings) {
		fmt.Fprintf(&text, " [kind %d at %s: outcome %d %q]", op.Kind, op.Started.Format(time.StampMilli), op.Outcome, op.Remark)
	}
	return text.String()
}

// due counts the delay from a request. The broker's times are whole milliseconds.
func (held *hold) due(from *Op) time.Time {
	return from.Started.Add(held.Delay).Truncate(time.Millisecond)
}

func (c *heldChecker) checkTime(held *hold, winners []*Op) {
	due := held.due(held.Op)
	if commits := where(winners, isConfirm); len(commits) > 0 {
		due = held.due(commits[0])
	}
	for _, seen := range held.copies {
		if seen.Stored.Before(due) || seen.pull.Ended.Before(due) {
			c.report(Early, "%+v was read at %v and due at %v", seen.Copy, seen.pull.Ended, due)
		}
	}
}

// checkKept holds every later pull to a copy that has been read.
func (c *heldChecker) checkKept(seen sighting, outlivesRetention bool) {
	for _, pull := range c.pulls {
		if pull.Call < seen.pull.Return || pull.Topic != seen.Topic || pull.Queue != seen.Queue {
			continue
		}
		switch {
		case seen.Offset >= pull.Max:
			c.report(LostTail, "%+v", seen.Copy)
		case seen.Offset < pull.Min:
			if outlivesRetention || pull.Ended.Sub(seen.Stored) < c.retention {
				c.report(ExpiredEarly, "%+v at %v", seen.Copy, pull.Ended)
			}
		case pull.Request.Value <= seen.Offset && seen.Offset < pull.Reply.Value && !slices.Contains(pull.Copies, seen.Copy):
			c.report(Skipped, "%+v", seen.Copy)
		}
	}
}

func isConfirm(op *Op) bool { return op.Kind == Confirm }

func where(ops []*Op, wanted func(*Op) bool) []*Op {
	return slices.DeleteFunc(slices.Clone(ops), func(op *Op) bool { return !wanted(op) })
}
