package broker

import (
	"errors"
	"maps"
	"slices"

	"github.com/apogeemq/apogee/internal/history"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

// noteExpiring records the messages in the segments before keep that a group has not
// finished, as far as the allowance goes. Their index is about to go with them.
func (b *Broker) noteExpiring(keep uint64) {
	end, kept := b.store.SegmentStart(keep)
	if !kept || b.history.IsOff() {
		return
	}
	expiry := b.history.BeginExpiry()
	behind, err := b.groupsBehind(expiry)
	for _, name := range slices.SortedFunc(maps.Keys(behind), QueueName.Compare) {
		if err == nil {
			err = b.noteExpiringIn(name, behind[name], end, expiry)
		}
	}
	if err != nil && !errors.Is(err, ErrUnavailable) {
		b.warnings.Do(func() { b.config.Log.Warn("messages that expire unread cannot be recorded", "error", err) })
	}
}

// groupsBehind returns, for each queue, the offsets of the groups that have a backlog there.
func (b *Broker) groupsBehind(expiry history.Expiry) (map[QueueName]map[string]int64, error) {
	const lagsPerRow = 8 // By their cost.
	behind := map[QueueName]map[string]int64{}
	for _, g := range b.store.Groups() {
		lags, err := b.Lag(g.Name)
		if err != nil || !expiry.Charge(1+len(lags)/lagsPerRow) {
			return nil, err
		}
		for _, lag := range lags {
			// Unread dead letters are held past retention.
			if name := (QueueName{Topic: lag.Topic, Queue: lag.Queue}); lag.Behind() > 0 && !naming.IsDeadLetterTopic(lag.Topic) {
				if behind[name] == nil {
					behind[name] = map[string]int64{}
				}
				behind[name][g.Name] = lag.Offset
			}
		}
	}
	return behind, nil
}

func (b *Broker) noteExpiringIn(name QueueName, offsets map[string]int64, end int64, expiry history.Expiry) error {
	q, groups := b.store.Queue(name.Topic, name.Queue), slices.Sorted(maps.Keys(offsets))
	out := Messages{MaxCount: 1}
	for next := max(slices.Min(slices.Collect(maps.Values(offsets))), q.Min); next < q.Max && expiry.HasRoom(); next++ {
		out.Data, out.Count = out.Data[:0], 0
		if _, err := b.store.Read(&out, q, next, nil); err != nil || out.Count == 0 || message.Stored(out.Data).Position() >= end {
			return err
		}
		unread := slices.DeleteFunc(slices.Clone(groups), func(g string) bool { return offsets[g] > next })
		if err := expiry.Note(store.Found{Message: out.Data, Topic: q.Topic.ID}, unread); err != nil {
			return err
		}
	}
	return nil
}
