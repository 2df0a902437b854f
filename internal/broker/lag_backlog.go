package broker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/store"
)

// BacklogKind says what messages are waiting for.
type BacklogKind string

// The kinds of backlog.
const (
	// BacklogUnread waits for a group.
	BacklogUnread BacklogKind = "unread"
	// BacklogUnclaimed is in a topic that no group reads.
	BacklogUnclaimed BacklogKind = "unclaimed"
	// BacklogHeld waits for its time, or for an operator's word on its transaction.
	BacklogHeld BacklogKind = "held"
	// BacklogUndecided waits for its producer to end its transaction.
	BacklogUndecided BacklogKind = "undecided"
)

// Backlog is messages of a topic that have yet to be consumed.
type Backlog struct {
	Topic string      `json:"topic"`
	Kind  BacklogKind `json:"kind"`
	Group string      `json:"group,omitempty"`
	// Messages and Age, which is the oldest one's, are known for those in queues.
	Messages int64         `json:"messages,omitempty"`
	Age      time.Duration `json:"age,omitempty"`
	// Stranded says that some are for queues that will not stay.
	Stranded bool `json:"stranded,omitempty"`
}

func (b Backlog) String() string {
	switch b.Kind {
	case BacklogUnread:
		return fmt.Sprintf("group %s has yet to read %d of the messages in topic %s", b.Group, b.Messages, b.Topic)
	case BacklogUnclaimed:
		return fmt.Sprintf("no group reads topic %s, which has %d messages", b.Topic, b.Messages)
	case BacklogHeld:
		return fmt.Sprintf("topic %s has timed, retried or unresolved messages still to come", b.Topic)
	default:
		return fmt.Sprintf("topic %s has open transactions", b.Topic)
	}
}

// Backlogs returns what is yet to be consumed in some topics, given how many of each
// one's queues will stay. Timers for those queues do not count.
func (b *Broker) Backlogs(staying map[string]int32) ([]Backlog, error) {
	if err := b.AwaitCurrent(); err != nil {
		return nil, err
	}
	// Held messages first, since they turn into unread ones.
	backlogs, err := b.heldBacklogs(staying)
	if err != nil {
		return nil, err
	}
	unclaimed := maps.Clone(staying)
	add := func(kind BacklogKind, group, topic string, r reading) error {
		delete(unclaimed, topic)
		backlog, err := b.queueBacklog(topic, r, staying[topic])
		if backlog.Kind, backlog.Group = kind, group; backlog.Messages > 0 {
			backlogs = append(backlogs, backlog)
		}
		return err
	}
	err = b.eachReading(func(group, topic string, r reading) error {
		if _, wanted := staying[topic]; !wanted {
			return nil
		}
		return add(BacklogUnread, group, topic, r)
	})
	for topic := range unclaimed {
		err = errors.Join(err, add(BacklogUnclaimed, "", topic, reading{}))
	}
	slices.SortFunc(backlogs, func(a, b Backlog) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group))
	})
	return backlogs, err
}

func (b *Broker) eachReading(visit func(group, topic string, r reading) error) error {
	for _, g := range b.store.Groups() {
		readings, err := b.readings(g.Name)
		if err != nil {
			return err
		}
		for topic, r := range readings {
			if err := visit(g.Name, topic, r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *Broker) queueBacklog(name string, r reading, staying int32) (Backlog, error) {
	backlog := Backlog{Topic: name}
	lags, err := b.appendLag(nil, name, r)
	if err != nil {
		return backlog, err
	}
	for _, lag := range lags {
		if lag.Behind() == 0 {
			continue
		}
		_, age, err := b.OldestBehind(lag)
		if err != nil {
			return backlog, err
		}
		backlog.Messages += lag.Behind()
		backlog.Age = max(backlog.Age, age)
		backlog.Stranded = backlog.Stranded || lag.Queue >= staying
	}
	return backlog, nil
}

func (b *Broker) heldBacklogs(staying map[string]int32) ([]Backlog, error) {
	topics := map[uint32]*Topic{}
	for name := range staying {
		if t := b.store.Topic(name); t != nil {
			topics[t.ID] = t
		}
	}
	found := map[Backlog]bool{}
	var readErr error
	err := b.store.ScanHeld(0, math.MaxInt64, func(h store.Held) bool {
		t := topics[h.Topic]
		if t == nil || h.Reason == store.HoldUnread {
			return true
		}
		stranded := Backlog{Topic: t.Name, Kind: BacklogHeld, Stranded: true}
		if h.Reason == store.HoldTransaction {
			stranded.Kind = BacklogUndecided
			found[Backlog{Topic: t.Name, Kind: BacklogUndecided}] = true
		}
		if found[stranded] || staying[t.Name] >= t.Queues {
			return true
		}
		m, err := b.existingAt(h.Position)
		if readErr = err; m != nil && m.Queue() >= staying[t.Name] {
			found[stranded] = true
		}
		return err == nil
	})
	for backlog := range found {
		if backlog.Stranded {
			backlog.Stranded = false
			delete(found, backlog)
		}
	}
	return slices.Collect(maps.Keys(found)), errors.Join(err, readErr)
}
