package doctor

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/message"
)

func (g *examination) skipCommand(q broker.QueueName, offset int64) string {
	return command("group skip", []string{"--queue", fmt.Sprint(q.Queue), "--offset", fmt.Sprint(offset), "--broker", g.broker.Name()}, g.name, q.Topic)
}

func (g *examination) findHeldQueues() {
	for _, q := range g.Queues {
		if !q.HeldSince.IsZero() {
			g.report(Finding{
				Kind: HeldQueue, Topic: q.Topic, Queue: &q.Queue.Queue, Offset: &q.HeldAt,
				Problem: fmt.Sprintf("The queue has been held at offset %d for %s. Its reader does not want that message and another member does, and passing it would break the order.",
					q.HeldAt, roughly(time.Since(q.HeldSince))),
				Cure: "Give all members the same filter. To make the message a dead letter instead: " + g.skipCommand(q.Queue, q.HeldAt),
			})
		}
	}
}

// isHalted reports whether an operator has stopped the group.
func (g *examination) isHalted() bool {
	config, err := g.broker.Group(g.name)
	return err == nil && (config.Paused || !config.MayConsume)
}

func (g *examination) findStuckQueues() error {
	if g.isHalted() {
		return nil
	}
	queues, locks := map[broker.QueueName]group.QueueReport{}, map[broker.QueueName]broker.LockReport{}
	for _, q := range g.Queues {
		queues[q.Queue] = q
	}
	for _, lock := range g.Locks {
		locks[lock.QueueName] = lock
	}
	for _, lag := range g.lags {
		name := broker.QueueName{Topic: lag.Topic, Queue: lag.Queue}
		lock, locked := locks[name]
		// Zero for a queue that nobody has pulled, which makes it still for ever.
		still := time.Since(queues[name].StillSince)
		if !locked || lag.Behind() == 0 || still < g.stuckAfter || !queues[name].HeldSince.IsZero() {
			continue
		}
		blocker, err := g.broker.BlockerAt(g.name, lag)
		if errors.Is(err, broker.ErrNoMessage) {
			continue
		}
		if err != nil {
			return err
		}
		if still = min(still, g.age(blocker.StoreTime())); still >= g.stuckAfter {
			g.reportStuck(lock, blocker, lag.Max, still)
		}
	}
	return nil
}

func (g *examination) reportStuck(lock broker.LockReport, blocker message.Stored, end int64, still time.Duration) {
	offset, holder := blocker.QueueOffset(), lock.ClientID+", which is offline"
	cure := "Start that consumer again, or wait: its lock lapses a minute after it was last renewed."
	if at := slices.IndexFunc(g.Members, func(m group.MemberReport) bool { return m.ClientID == lock.ClientID }); at >= 0 {
		// Of twins, the one that pulls the queue.
		at = max(at, slices.IndexFunc(g.Members, func(m group.MemberReport) bool {
			return m.ClientID == lock.ClientID && slices.Contains(m.Queues, lock.QueueName)
		}))
		holder = lock.ClientID + " at " + g.Members[at].Address
		cure = "See in the holder's log why its handler fails or hangs. To make the message a dead letter and move on: " + g.skipCommand(lock.QueueName, offset)
	}
	g.report(Finding{
		Kind: StuckQueue, Topic: lock.Topic, Queue: &lock.Queue, Offset: &offset, Clients: []string{lock.ClientID},
		Problem: fmt.Sprintf("The ordered queue has stood at offset %d (id %.64q) for %s, with %d more behind it. Its holder is %s.",
			offset, blocker.Properties().Get(message.PropertyUniqueID), roughly(still), end-offset-1, holder),
		Cure: cure,
	})
}
