package broker

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

const (
	// expiringWhenFull is the allowance of one trim while the disk is full.
	expiringWhenFull = 256

	maxStrayKeys       = 8
	maxStrayProperties = 4 << 10
	strayRowSize       = 512
)

// stub is a message without its body. The history keeps one, as a stray, for a
// message that is not in the log but that somebody will look for.
type stub struct {
	Message message.Stored `json:"message"`
	Topic   uint32         `json:"topic"`
	Size    int            `json:"size"`

	// The rest is for strays.
	Status trace.Status `json:"status"`
	Step   trace.Step   `json:"step"`
	// Unread are the groups that had not finished an expired one.
	Unread []string `json:"unread,omitempty"`
}

func newStub(m message.Message, stamp *message.Stamp, topic uint32) stub {
	size := len(m.Body)
	m.Body = nil
	return stub{Message: message.Append(nil, &m, stamp), Topic: topic, Size: size}
}

func stubOf(found store.Found) stub {
	m := found.Message
	stamp := message.Stamp{Topic: string(m.Topic()), Queue: m.Queue(), QueueOffset: m.QueueOffset(), Position: m.Position(), StoreTime: m.StoreTime()}
	return newStub(m.Message(), &stamp, found.Topic)
}

func straySubject(key []byte) store.Subject {
	return store.Subject{Letter: straysByKey, Number: xxh3.Hash(key)}
}

// putStray files a stray under its id and keys, and reports whether the allowance had room.
func (b *Broker) putStray(d *store.Draft, s *stub, from *allowance) bool {
	var subjects []store.Subject
	for key := range s.Message.Properties().Labels().SearchKeys {
		if subject := straySubject(key); len(subjects) < maxStrayKeys && !slices.Contains(subjects, subject) {
			subjects = append(subjects, subject)
		}
	}
	if s.Status == trace.Expired {
		subjects = append(subjects, store.Subject{Letter: straysByPosition, Number: uint64(s.Message.Position())})
	}
	if !from.take(len(subjects) * (1 + (len(s.Message)+len(s.Unread)*32)/strayRowSize)) {
		return false
	}
	s.Step.Time = trace.TimeOf(d.Now())
	b.putHistory(d, s, subjects...)
	return true
}

// keepOut records a message that was not stored. The stamp is that of the one that stands for it, if any.
func (b *Broker) keepOut(d *store.Draft, m message.Message, stamp message.Stamp, status trace.Status, step trace.Step) bool {
	if len(m.Properties) > maxStrayProperties {
		m.Properties = message.Properties(nil).WithDefault(message.PropertyUniqueID, string(m.Properties.Get(message.PropertyUniqueID)))
	}
	stamp.StoreTime = d.Now()
	s := newStub(m, &stamp, 0)
	s.Status, s.Step = status, step
	return b.mayRecord(d) && b.putStray(d, &s, &b.history.keptOut)
}

func duplicateStep(t *store.DraftTopic, p message.Properties, original int64) trace.Step {
	return trace.Step{Kind: trace.StepDuplicate, Detail: fmt.Sprintf("%s=%.255s", t.Dedup.Property, businessKey(t, p)), Place: trace.Place{Position: original}}
}

func (b *Broker) noteDuplicate(d *store.Draft, t *store.DraftTopic, m message.Message, original *store.KeyUse) {
	stamp := message.Stamp{Topic: t.Name, Queue: original.Queue, QueueOffset: original.Offset, Position: original.Position}
	if original.Due != 0 {
		stamp.QueueOffset = message.NotQueued
	}
	recorded := b.keepOut(d, m, stamp, trace.Duplicate, duplicateStep(t, m.Properties, original.Position))
	b.checkHistory(d.NoteDuplicate(recorded))
}

func (b *Broker) noteResent(d *store.Draft, s *Send, positions []int64) {
	b.config.Metrics.Duplicate(s.Topic, len(positions))
	for i := 0; i < len(positions) && b.history.keptOut.take(1); i++ {
		b.note(d, positions[i], trace.Step{Kind: trace.StepResent, Who: s.Messages[0].BornHost.String()})
	}
}

func isWorthNoting(topic string, refusal error) bool {
	return !errors.Is(refusal, ErrUnavailable) && !errors.Is(refusal, ErrDiskFull) && checkTopicName(topic) == nil
}

func (b *Broker) noteRefusal(s *Send, refusal error) {
	if !isWorthNoting(s.Topic, refusal) {
		return
	}
	step := trace.Step{Kind: trace.StepRefused, Detail: fmt.Sprintf("%.500s", refusal)}
	_, _ = b.store.Change(func(d *store.Draft) error { // The sender has its answer anyway.
		for _, m := range s.Messages[:min(len(s.Messages), saveStep)] {
			if !b.keepOut(d, m, message.Stamp{Topic: s.Topic}, trace.Refused, step) {
				break
			}
		}
		return nil
	})
}

// noteExpiring records the messages in the segments before keep that a group has not
// finished, as far as the allowance goes. Their index is about to go with them.
func (b *Broker) noteExpiring(keep uint64) {
	end, kept := b.store.SegmentStart(keep)
	if !kept || b.config.Trace.NoHistory {
		return
	}
	room := &b.history.expiring
	if b.config.Disk.Full() {
		room = new(allowance)
		room.take(burst - expiringWhenFull)
	}
	behind, err := b.groupsBehind()
	for _, name := range slices.SortedFunc(maps.Keys(behind), QueueName.Compare) {
		if err == nil {
			err = b.noteExpiringIn(name, behind[name], end, room)
		}
	}
	if err != nil && !errors.Is(err, ErrUnavailable) {
		b.warnings.Do(func() { b.config.Log.Warn("messages that expire unread cannot be recorded", "error", err) })
	}
}

// groupsBehind returns, for each queue, the offsets of the groups that have a backlog there.
func (b *Broker) groupsBehind() (map[QueueName]map[string]int64, error) {
	const lagsPerRow = 8 // By their cost.
	behind := map[QueueName]map[string]int64{}
	for _, g := range b.store.Groups() {
		lags, err := b.Lag(g.Name)
		if err != nil || !b.history.expiring.take(1+len(lags)/lagsPerRow) {
			return nil, err
		}
		for _, lag := range lags {
			// Unread dead letters are held past retention.
			if name := (QueueName{Topic: lag.Topic, Queue: lag.Queue}); lag.Behind() > 0 && !isDeadLetterTopic(lag.Topic) {
				if behind[name] == nil {
					behind[name] = map[string]int64{}
				}
				behind[name][g.Name] = lag.Offset
			}
		}
	}
	return behind, nil
}

func (b *Broker) noteExpiringIn(name QueueName, offsets map[string]int64, end int64, room *allowance) error {
	q, groups := b.store.Queue(name.Topic, name.Queue), slices.Sorted(maps.Keys(offsets))
	out := Messages{MaxCount: 1}
	for next := max(slices.Min(slices.Collect(maps.Values(offsets))), q.Min); next < q.Max && room.isLeft(); next++ {
		out.Data, out.Count = out.Data[:0], 0
		if _, err := b.store.Read(&out, q, next, nil); err != nil || out.Count == 0 || message.Stored(out.Data).Position() >= end {
			return err
		}
		s := stubOf(store.Found{Message: out.Data, Topic: q.Topic.ID})
		s.Status, s.Step = trace.Expired, trace.Step{Kind: trace.StepExpired}
		s.Unread = slices.DeleteFunc(slices.Clone(groups), func(g string) bool { return offsets[g] > next })
		_, err := b.store.Change(func(d *store.Draft) error {
			b.putStray(d, &s, room)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
