package client

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/sim/history"
)

const (
	// LongestDelay is how far ahead the held workload times a message.
	LongestDelay       = 25 * time.Second
	longestAfterCommit = 5 * time.Second
)

// HeldWorkload is a sender of timers, two producers of transactions and a consumer
// that fails. They act at the same time, in rounds.
type HeldWorkload struct {
	Rounds, Steps int
	Gap           time.Duration // Between rounds. Nobody reads then, so it must be well within retention.
	MaxBody       int
}

// Run returns only breaches of the protocol; all else is for CheckHeld.
func (w HeldWorkload) Run(target Target, rng *rand.Rand) error {
	roles := []func(*holder, int) error{(*holder).time, (*holder).transact, (*holder).transact, (*holder).fail}
	holders, errs := make([]*holder, len(roles)), make([]error, len(roles))
	for i := range holders {
		h, err := target.newHolder(rng)
		if err != nil {
			return err
		}
		defer h.client.Close()
		h.maxBody, holders[i] = w.MaxBody, h
	}
	for round := 0; round < w.Rounds && errors.Join(errs...) == nil; round++ {
		if round > 0 {
			time.Sleep(w.Gap)
		}
		var actors sync.WaitGroup
		for i, act := range roles {
			actors.Go(func() {
				for step := 0; step < w.Steps && errs[i] == nil; step++ {
					errs[i] = act(holders[i], round*w.Steps+step)
				}
			})
		}
		actors.Wait()
	}
	return errors.Join(errs...)
}

// A holder is one connection that deals in held messages.
type holder struct {
	Target
	client  *Client
	rng     *rand.Rand
	maxBody int

	next     map[Queue]int64
	unfailed []history.Copy    // Read, and not sent back.
	asked    []history.Message // Checked, and not answered.
	previous int64             // When the previous exchange began.
}

func (t Target) newHolder(rng *rand.Rand) (*holder, error) {
	c, err := t.Connect()
	return &holder{Target: t, client: c, rng: rand.New(rand.NewPCG(rng.Uint64(), 0)), next: map[Queue]int64{}, previous: t.History.NewID()}, err
}

// do returns the first call's result, and records the check-backs that came meanwhile.
func (h *holder) do(calls ...Call) (Result, error) {
	began := h.History.NewID()
	results, err := h.client.Pipeline(calls...)
	for _, half := range h.client.asked {
		// Had it been sent before the previous request, it would have come before that reply.
		request := about(history.Asked, half)[0]
		request.Value = h.previous
		h.History.Begin(request)(history.Reply{Outcome: history.OK})
	}
	h.asked, h.client.asked, h.previous = append(h.asked, h.client.asked...), nil, began
	return results[0], err
}

func oneOf[T any](h *holder, from ...T) T { return from[h.rng.IntN(len(from))] }

func (h *holder) bodySize() int { return 1 + h.rng.IntN(h.maxBody) }

func (h *holder) delayUpTo(longest time.Duration) time.Duration {
	return time.Duration(1+h.rng.Int64N(longest.Milliseconds())) * time.Millisecond
}

// sleepUntilAbout ends just before, at or just after a time.
func (h *holder) sleepUntilAbout(t time.Time) {
	time.Sleep(t.Sub(h.History.Now()) + oneOf(h, -time.Millisecond, 0, time.Millisecond))
}

// anyEarlier returns the reply to an acknowledged request of a kind, from any client.
// Half of the time it is among the oldest, whose segment expires first.
func (h *holder) anyEarlier(kind history.Kind) (history.Reply, bool) {
	ops := slices.DeleteFunc(h.History.Ops(), func(op history.Op) bool { return op.Kind != kind || op.Outcome != history.OK })
	if len(ops) == 0 {
		return history.Reply{}, false
	}
	return oneOf(h, ops[:oneOf(h, len(ops), min(len(ops), 4))]...).Reply, true
}

// The roles take their cases in turn, so that every seed has them all.
func (h *holder) time(step int) error {
	switch step % 4 {
	case 0:
		_, err := h.do(h.Timer(h.bodySize(), LongestDelay), h.Timer(h.bodySize(), LongestDelay), h.Timer(h.bodySize(), h.delayUpTo(LongestDelay)))
		return err
	case 1: // The first wakes the broker just before the second is due.
		const delay = 30 * time.Millisecond
		_, err := h.do(h.Timer(h.bodySize(), delay), h.Timer(h.bodySize(), delay+time.Millisecond))
		return err
	case 2:
		const delay = 10 * time.Millisecond
		due := h.History.Now().Add(delay)
		sent, err := h.do(h.Timer(h.bodySize(), delay))
		if sent.Outcome == history.OK {
			h.sleepUntilAbout(due)
			_, err = h.do(RecallOf(sent.Reply))
		}
		return err
	}
	sent, found := h.anyEarlier(history.Timer)
	if !found {
		return nil
	}
	_, err := h.do(RecallOf(sent), RecallOf(sent))
	return err
}

func (h *holder) transact(step int) error {
	delay := oneOf(h, 0, 0, 5*time.Millisecond, h.delayUpTo(longestAfterCommit))
	switch step % 4 {
	case 0: // It stays open for now.
		_, err := h.do(h.half(h.bodySize(), oneOf(h, time.Second, LongestDelay), delay))
		return err
	case 1: // The outcome races the first check-back.
		immunity := oneOf(h, 0, time.Second)
		check := h.History.Now().Add(immunity)
		sent, err := h.do(h.half(h.bodySize(), immunity, delay))
		if sent.Outcome != history.OK {
			return err
		}
		h.sleepUntilAbout(check)
		return h.decide(sent.Messages[0])
	case 2: // It may be late, or race the other producer's.
		if sent, found := h.anyEarlier(history.Half); found {
			return h.decide(sent.Messages[0])
		}
		return nil
	}
	h.asked = slices.DeleteFunc(h.asked, func(history.Message) bool { return h.rng.IntN(3) > 0 })
	return h.answerChecks()
}

// decide gives one to three outcomes, which may contradict each other. All but the last may be one-way.
func (h *holder) decide(half history.Message) error {
	outcome := func() Call { return settle(half, oneOf(h, true, true, false)) }
	var calls []Call
	for range h.rng.IntN(3) {
		calls = append(calls, oneOf(h, outcome(), outcome().OneWay()))
	}
	_, err := h.do(append(calls, outcome())...)
	return err
}

func (h *holder) answerChecks() (err error) {
	for len(h.asked) > 0 && err == nil {
		half := h.asked[0]
		h.asked = h.asked[1:]
		err = h.decide(half)
	}
	return err
}

// fail sends back the copy with the most retries, so that some reach the limit.
func (h *holder) fail(step int) error {
	time.Sleep(50 * time.Millisecond)
	if err := h.readOn(); err != nil || len(h.unfailed) == 0 {
		return err
	}
	failed := slices.MaxFunc(h.unfailed, func(a, b history.Copy) int { return int(a.Retries - b.Retries) })
	h.unfailed = slices.DeleteFunc(h.unfailed, func(c history.Copy) bool { return c == failed })
	road, level := oneOf(h, sendBack, sendToRetry), defaultLevel
	switch step % 8 {
	case 3:
		road, level = sendBack, giveUpLevel
	case 7:
		level = 1 + slices.Index(DelayLevels, LongestDelay)
	}
	_, err := h.do(road(failed, level))
	return err
}

// readOn reads each queue to its end.
func (h *holder) readOn() error {
	for _, q := range append([]Queue{retryQueue, deadQueue}, heldQueues...) {
		for more := true; more; {
			result, err := h.do(Pull(q, h.next[q], PullOptions{}))
			if err != nil {
				return err
			}
			if result.Outcome != history.OK {
				return refusal(result)
			}
			if q != deadQueue {
				h.unfailed = append(h.unfailed, result.Copies...)
			}
			if more = result.Value < result.Max; more && result.Value == h.next[q] {
				return errors.New("a pull stands still before the end of " + q.Topic)
			}
			h.next[q] = result.Value
		}
	}
	return nil
}
