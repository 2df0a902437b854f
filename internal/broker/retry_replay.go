package broker

import (
	"errors"
	"fmt"
	"slices"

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
