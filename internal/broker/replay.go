package broker

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

// replayBytes bounds the copies that one step of a replay makes.
const replayBytes = 2 << 20

func replayKey(group string, queue int32) state.Key {
	return store.Replays.Key().Text(group).Number(uint64(queue))
}

// replayed returns, by queue, the first of a group's dead letters that has not been replayed.
func replayed(from store.Rows, group string, topic *Topic) ([]int64, error) {
	offsets := make([]int64, topic.Queues)
	for queue := range topic.Queues {
		row, _, err := store.Replays.Get(from, replayKey(group, queue))
		if err != nil {
			return nil, err
		}
		if row.Topic == topic.ID {
			offsets[queue] = row.Offset
		}
	}
	return offsets, nil
}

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
		if group, found := strings.CutPrefix(topic, naming.DeadLetterPrefix); found {
			groups = append(groups, group)
		}
	}
	return groups
}

// BrowseDeadLetters is Browse for a group's dead letters. It leaves out those that
// have been replayed, unless all are asked for.
func (b *Broker) BrowseDeadLetters(out *Messages, group string, all bool, browse Browse) (next *Place, err error) {
	topic := b.store.Topic(naming.DeadLetterTopic(group))
	if topic == nil {
		_, err := b.Group(group)
		return nil, err
	}
	if browse.Topic = topic.Name; !all {
		if browse.floors, err = replayed(b.store, group, topic); err != nil {
			return nil, err
		}
	}
	return b.Browse(out, browse)
}

// Watershed returns a time that lies after every message so far, and not after any to come.
func (b *Broker) Watershed() (time int64, err error) {
	err = b.store.ChangeAndWait(func(d *store.Draft) error {
		time = d.Watershed()
		return nil
	})
	return time, err
}

var errOvertaken = fmt.Errorf("%w: another replay of these dead letters is running; let it finish", ErrTooLate)

// Replay gives a group its oldest waiting dead letters again, with all their
// retries ahead of them. No other group sees them, since they go to its retry topic.
// The copies and the mark that says how far the replay has got are one entry, so it
// may stop anywhere. Those that fail again are stored after the given time.
func (b *Broker) Replay(group string, limit int, before int64) (count int, commit *Commit, err error) {
	topic := b.store.Topic(naming.DeadLetterTopic(group))
	if topic == nil {
		_, err := b.Group(group)
		return 0, nil, err
	}
	floors, err := replayed(b.store, group, topic)
	if err != nil {
		return 0, nil, err
	}
	letters := Messages{MaxCount: limit, MaxBytes: replayBytes}
	if _, err := b.Browse(&letters, Browse{Topic: topic.Name, Queue: anyQueue, Before: before, floors: floors}); err != nil {
		return 0, nil, err
	}
	commit, err = b.changeMessages(func(d *store.Draft) error {
		current, err := replayed(d, group, topic)
		if err != nil {
			return err
		}
		if t := d.Topic(topic.Name); t == nil || t.ID != topic.ID || !slices.Equal(current, floors) {
			return errOvertaken
		}
		return b.copyToRetry(d, group, topic.ID, &letters)
	})
	return letters.Count, commit, err
}

func (b *Broker) copyToRetry(d *store.Draft, group string, topic uint32, letters *Messages) error {
	if letters.Count == 0 {
		return nil
	}
	copies, marks := make([]message.Message, 0, letters.Count), map[int32]int64{}
	for letter := range letters.All {
		m := letter.Copy()
		m.Reconsumes = 0
		copies, marks[letter.Queue()] = append(copies, m), letter.QueueOffset()+1
	}
	err := b.carryOut(d, planRetryAt(group, atOnce), copies, new(Receipt))
	if err != nil {
		return err
	}
	for queue, offset := range marks {
		err = errors.Join(err, store.Replays.Put(d, replayKey(group, queue), store.Replayed{Topic: topic, Offset: offset}))
	}
	return err
}
