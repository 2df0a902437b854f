package client_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/client"
)

// orderWatch fails the test if two handlers share a queue or one skips an offset.
type orderWatch struct {
	mu   sync.Mutex
	next map[client.Queue]int64
}

func (w *orderWatch) around(s *scene, handler client.Handler) client.Handler {
	return func(ctx context.Context, m *client.Delivery) error {
		w.mu.Lock()
		s.equal(m.Offset, w.next[m.Queue])
		w.mu.Unlock()
		err := handler(ctx, m)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.next[m.Queue]++
		return err
	}
}

func TestNothingIsRepeatedOrLostHoweverMembersComeAndGo(t *testing.T) {
	type step struct {
		Leaver int // Of the members, or a newcomer if there is no such one.
		Sends  int
		Pause  time.Duration
	}
	type story struct {
		Queues  int32
		Ordered bool
		Work    time.Duration
		Steps   []step
	}
	millis := func(t *rapid.T, label string, limit int) time.Duration {
		return time.Duration(rapid.IntRange(0, limit).Draw(t, label)) * time.Millisecond
	}
	stories := rapid.Custom(func(t *rapid.T) story {
		steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
			return step{rapid.IntRange(0, 5).Draw(t, "leaver"), rapid.IntRange(10, 60).Draw(t, "sends"), millis(t, "pause", 400)}
		}), 6, 12)
		return story{rapid.Int32Range(1, 7).Draw(t, "queues"), rapid.Bool().Draw(t, "ordered"), 20*time.Millisecond + millis(t, "work", 200), steps.Draw(t, "steps")}
	})
	for seed := range 12 {
		story := stories.Example(seed)
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			playScene(t, story.Queues, func(s *scene) {
				var l ledger
				handler := func(ctx context.Context, m *client.Delivery) error {
					return l.after(story.Work*time.Duration(1+m.Offset%3)/3)(ctx, m) // So that they finish out of order.
				}
				if story.Ordered {
					handler = (&orderWatch{next: map[client.Queue]int64{}}).around(s, handler)
				}
				config := client.ConsumerConfig{Ordered: story.Ordered, Workers: 5}
				var members []*client.Consumer
				var leavers sync.WaitGroup
				for _, step := range story.Steps {
					if s.send(step.Sends); step.Leaver < len(members) {
						leaver := members[step.Leaver]
						members = slices.Delete(members, step.Leaver, step.Leaver+1)
						leavers.Go(func() { s.ok(leaver.Close(s.Context())) })
					} else {
						members = append(members, s.connect().consume(config, handler))
					}
					time.Sleep(step.Pause)
				}
				s.connect().consume(config, handler)
				leavers.Wait()
				for deadline := time.Now().Add(3 * time.Minute); len(l.seenAfter(time.Second)) < s.sent && time.Now().Before(deadline); {
				}
				s.equal(sorted(l.seenAfter(2*time.Second)), sorted(numbered(0, s.sent)))
			})
		})
	}
}

func queueIDs(queues []client.Queue) (ids []int) {
	for _, q := range queues {
		if q.Topic == sceneTopic {
			ids = append(ids, q.ID)
		}
	}
	return ids
}

func TestQueuesAreDividedAsStockClientsDo(t *testing.T) {
	playScene(t, 8, func(s *scene) {
		var members []*client.Consumer
		for range 3 {
			members = append(members, s.connect().consume(client.ConsumerConfig{}, new(ledger).handle))
		}
		time.Sleep(time.Second)
		var shares []string
		for _, m := range members {
			shares = append(shares, fmt.Sprint(queueIDs(m.Assigned())))
		}
		s.equal(sorted(shares), []string{"[0 1 2]", "[3 4 5]", "[6 7]"})
	})
}

func TestTheQueuesOfACrashedMemberMove(t *testing.T) {
	for name, c := range map[string]struct {
		ordered, successorComesLater bool
		after, within                time.Duration
	}{
		"to a survivor":                 {within: 3 * time.Second},
		"to a later member":             {successorComesLater: true, within: 3 * time.Second},
		"once an ordered lock has gone": {ordered: true, after: 45 * time.Second, within: 20 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			playScene(t, 2, func(s *scene) {
				config, victim := client.ConsumerConfig{Ordered: c.ordered}, s.connect()
				victim.consume(config, new(ledger).handle)
				var l ledger
				if !c.successorComesLater {
					s.connect().consume(config, l.handle)
				}
				time.Sleep(time.Second)
				victim.setCut(true)
				if s.send(10); c.successorComesLater {
					s.connect().consume(config, l.handle)
				}
				s.equal(len(l.seenAfter(c.after)) < 10, true)
				s.equal(sorted(l.seenAfter(c.within)), sorted(numbered(0, 10)))
			})
		})
	}
}

func TestAnOrderedMemberThatIsCutOffStopsBeforeItsLockEnds(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(100)
		var first, second ledger
		config, h := client.ConsumerConfig{Ordered: true}, s.connect()
		h.consume(config, first.after(time.Second))
		time.Sleep(2500 * time.Millisecond)
		h.setCut(true)
		successor := s.connect().consume(config, second.handle)
		stoppedAt := first.seenAfter(35 * time.Second)
		s.equal(len(second.seenAfter(0)), 0)
		s.equal(first.seenAfter(35*time.Second), stoppedAt)
		s.equal(slices.Contains(second.seenAfter(0), "99"), true)

		s.ok(successor.Close(s.Context()))
		h.setCut(false)
		s.equal(first.seenAfter(15*time.Second), stoppedAt) // It goes on from the other's offset, not from its own buffer.
		s.equal(s.committed(), 100)
	})
}

func TestAGroupRidesOutABrokerRestart(t *testing.T) {
	for _, outage := range []time.Duration{0, 5 * time.Second, 2 * time.Minute} {
		t.Run(outage.String(), func(t *testing.T) {
			playScene(t, 4, func(s *scene) {
				var l ledger
				for range 2 {
					s.connect().consume(client.ConsumerConfig{}, l.after(100*time.Millisecond))
				}
				time.Sleep(time.Second)
				s.send(100)
				time.Sleep(150 * time.Millisecond)
				s.broker.Stop()
				time.Sleep(outage)
				s.broker.Restart()
				s.send(20)
				s.equal(sorted(l.seenAfter(3*time.Second)), sorted(numbered(0, 120)))
				s.equal(len(l.seenAfter(15*time.Second)), 120)
				s.equal(s.committed(), 120)
			})
		})
	}
}

func TestCloseCancelsAHandlerThatOutlastsIt(t *testing.T) {
	for name, limits := range map[string][2]time.Duration{"its context": {5 * time.Second, time.Hour}, "HandOverTimeout": {time.Hour, 5 * time.Second}} {
		t.Run(name, func(t *testing.T) {
			playScene(t, 1, func(s *scene) {
				s.send(4)
				c := s.connect().consume(client.ConsumerConfig{HandOverTimeout: limits[1]}, func(ctx context.Context, m *client.Delivery) error {
					if m.Offset < 3 {
						return nil
					}
					<-ctx.Done()
					s.failsWith(context.Cause(ctx), client.ErrNotAssigned)
					return ctx.Err()
				})
				time.Sleep(time.Millisecond)
				ctx, cancel := context.WithTimeout(s.Context(), limits[0])
				defer cancel()
				began := time.Now()
				s.ok(c.Close(ctx))
				s.equal(time.Since(began).Round(time.Second), 5*time.Second)

				var l ledger
				s.connect().consume(client.ConsumerConfig{}, l.handle)
				s.equal(l.seenAfter(time.Minute), numbered(3, 4))
			})
		})
	}
}

func TestCloseSaysWhenItCouldNotCommit(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(1)
		h := s.connect()
		c := h.consume(client.ConsumerConfig{}, new(ledger).after(time.Second))
		time.Sleep(time.Millisecond)
		h.setCut(true)
		s.failsSaying(c.Close(s.Context()), "will see finished messages again")
	})
}

func TestAThousandQueuesMoveWithoutRepeats(t *testing.T) {
	playScene(t, 1000, func(s *scene) {
		s.send(2000)
		var l ledger
		first := s.connect().consume(client.ConsumerConfig{}, l.after(10*time.Millisecond))
		time.Sleep(100 * time.Millisecond)
		s.connect().consume(client.ConsumerConfig{}, l.after(10*time.Millisecond))
		time.Sleep(300 * time.Millisecond)
		s.ok(first.Close(s.Context()))
		s.equal(sorted(l.seenAfter(3*time.Second)), sorted(numbered(0, 2000)))
	})
}
