package broker

import (
	"math"

	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

func planDeadLetter(group string) plan {
	return plan{topic: naming.DeadLetterTopic(group), queue: anyQueue}
}

func expireDeadLetter(d *store.Draft, h store.Held, _ store.Found) { d.Release(h) }

// DeadLetters sums up those of a group's dead letters that are kept.
type DeadLetters struct {
	Waiting, Replayed int64
	// Oldest is the store time of the first that waits, or 0.
	Oldest int64
}

// DeadLetters counts the dead letters of a group that were stored before a time.
func (b *Broker) DeadLetters(group string, before int64) (sum DeadLetters, err error) {
	topic := b.store.Topic(naming.DeadLetterTopic(group))
	if topic == nil {
		return sum, nil
	}
	floors, err := replayed(b.store, group, topic)
	for queue, floor := range floors {
		sum, err = store.WithQueue(b.store, topic.Name, int32(queue), func(q store.Queue) (_ DeadLetters, err error) {
			first, end, sum := max(floor, q.Min), q.Max, sum
			if before != math.MaxInt64 {
				if end, err = b.store.OffsetAt(q, before); err != nil {
					return sum, err
				}
			}
			if sum.Replayed += min(first, end) - q.Min; first >= end {
				return sum, nil
			}
			oldest, err := b.store.StoreTime(q, first)
			if oldest == math.MaxInt64 {
				return sum, err // They were not held, and have expired.
			}
			sum.Waiting += end - first
			if sum.Oldest == 0 || oldest < sum.Oldest {
				sum.Oldest = oldest
			}
			return sum, err
		})
		if err != nil {
			break
		}
	}
	return sum, err
}

// DeadLetterGroups returns the groups that have ever had a dead letter, sorted.
func (b *Broker) DeadLetterGroups() (groups []string) {
	for _, topic := range b.store.Topics() {
		if group, dead := naming.GroupOf(topic); dead {
			groups = append(groups, group)
		}
	}
	return groups
}

// BrowseDeadLetters is Browse for a group's dead letters. It leaves out those that
// have been replayed, unless all are asked for.
func (b *Broker) BrowseDeadLetters(out *Messages, group string, all bool, ask Browse) (next *Place, err error) {
	topic := b.store.Topic(naming.DeadLetterTopic(group))
	if topic == nil {
		_, err := b.Group(group)
		return nil, err
	}
	if ask.Topic = topic.Name; !all {
		if ask.floors, err = replayed(b.store, group, topic); err != nil {
			return nil, err
		}
	}
	return b.Browse(out, ask)
}
