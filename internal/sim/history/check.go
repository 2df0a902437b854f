package history

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Flaw names a way to break a promise. A message is stored once a client has
// been told where it is, by the reply to its send or by reading it.
type Flaw string

// The flaws that Check finds.
const (
	Hole            Flaw = "a stored message is missing below the end of its queue"
	LostTail        Flaw = "a stored message is missing from the end of its queue"
	Unreadable      Flaw = "a stored message can only be read with an error"
	ExpiredEarly    Flaw = "a message was deleted within the retention time"
	Invented        Flaw = "a message was read that nobody sent like that"
	RefusedYetKept  Flaw = "a refused send was stored"
	Resurrected     Flaw = "a message outlived its topic"
	OffsetReused    Flaw = "two messages have one offset or position"
	TwoPlaces       Flaw = "one message has two places"
	BatchBroken     Flaw = "a batch is stored in part or apart"
	Reordered       Flaw = "a send overtook one that had been acknowledged"
	Skipped         Flaw = "a pull did not return exactly the matching messages of its range"
	BoundsFell      Flaw = "a queue's minimum or maximum offset went back"
	FalseCorrection Flaw = "a valid offset was corrected"
	NotFound        Flaw = "a lookup missed a stored message"
	WrongOffset     Flaw = "a group's offset is not the one last committed"
	WrongTopic      Flaw = "a topic is not as it was last set"
	ProvesNothing   Flaw = "the run proves nothing"
)

// Violation is one case of a flaw.
type Violation struct {
	Flaw   Flaw
	Detail string
}

// Violations is the verdict on a history: none if it is sound.
type Violations []Violation

// Has reports whether any violation is one of the flaws.
func (v Violations) Has(flaws ...Flaw) bool { return len(v.Without(flaws...)) < len(v) }

// Without returns the violations of all other flaws.
func (v Violations) Without(flaws ...Flaw) Violations {
	return slices.DeleteFunc(slices.Clone(v), func(one Violation) bool { return slices.Contains(flaws, one.Flaw) })
}

// Err describes the first few violations, or is nil.
func (v Violations) Err() error {
	const shown = 8
	if len(v) == 0 {
		return nil
	}
	var text strings.Builder
	for _, one := range v[:min(len(v), shown)] {
		fmt.Fprintf(&text, "\n  %s: %s", one.Flaw, one.Detail)
	}
	return fmt.Errorf("%d violations:%s", len(v), &text)
}

// Floor is the least that must have happened for a run to count.
type Floor struct{ Sends, Commits, Faults int }

// Check judges the history, which must end in a final read.
func (h *History) Check(floor Floor) Violations {
	happened := Floor{Sends: h.Count(Send, OK), Commits: h.Count(Commit, OK)}
	h.mu.Lock()
	defer h.mu.Unlock()
	happened.Faults = len(h.faults)

	c := checker{retention: h.retention, finalRead: h.finalRead}
	if happened.Sends < floor.Sends || happened.Commits < floor.Commits || happened.Faults < floor.Faults {
		c.report(ProvesNothing, "it has %+v and needs %+v", happened, floor)
	}
	if h.finalRead == never {
		c.report(ProvesNothing, "it has no final read")
	}
	c.splitIntoLives(h.ops)
	c.placeMessages()
	c.checkBatches()
	for _, q := range c.queues {
		c.checkOrder(q)
		c.checkPulls(q)
		c.checkFinalRead(q)
	}
	c.checkLookups()
	c.checkRegisters()
	c.checkLocks()
	return c.found
}

type checker struct {
	retention time.Duration
	finalRead Tick
	verdict

	ops    []placedOp
	lives  map[string]int // The last life of each topic.
	sent   map[int64]*sentMessage
	queues []*queue
	byKey  map[queueKey]*queue
}

type verdict struct{ found Violations }

func (v *verdict) report(flaw Flaw, format string, args ...any) {
	v.found = append(v.found, Violation{flaw, fmt.Sprintf(format, args...)})
}

// A placedOp knows which life of its topic it belongs to. Each deletion ends one.
type placedOp struct {
	*Op
	life int
}

func (c *checker) splitIntoLives(ops []Op) {
	c.lives = map[string]int{}
	inDoubt := map[string]bool{}
	for i := range ops {
		op := &ops[i]
		switch {
		case op.Kind == DeleteTopic && op.Outcome == Unknown:
			inDoubt[op.Topic] = true
		case op.Outcome != OK:
		case op.Kind == DeleteTopic, op.Kind == DescribeTopic && op.Reply.Value == 0 && inDoubt[op.Topic]:
			c.lives[op.Topic]++
			inDoubt[op.Topic] = false
		case op.Kind == Send, op.Kind == SetTopic:
			// Only a later change settles it: a read may not see a deletion that has yet to commit.
			inDoubt[op.Topic] = false
		}
		c.ops = append(c.ops, placedOp{op, c.lives[op.Topic]})
	}
}
