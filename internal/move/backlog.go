package move

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/caller"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/wire"
)

// Kind is a reason for which a broker cannot be stopped yet.
type Kind string

// The kinds.
const (
	// Open counts the topics that routes still offer to producers.
	Open        Kind = "open-topics"
	Unread      Kind = "unread"
	Retries     Kind = "retries"
	DeadLetters Kind = "dead-letters"
	// NoReader counts the messages of a topic in which no group has an offset.
	NoReader Kind = "no-reader"
	// Delayed messages have a delay level, as retries do until they are due.
	Delayed Kind = "delayed"
	Timed   Kind = "timed"
	// Transactions counts the half messages that the broker's check has not passed, settled or not.
	Transactions Kind = "transactions"
	// Unresolved transactions are no longer checked.
	Unresolved Kind = "unresolved"
)

// Unseen is what no count includes, since RocketMQ's brokers do not tell.
var Unseen = []string{
	"how far broadcast consumers have read, or others that keep their own offsets",
	"a group that has committed nothing yet in a topic that others read",
	"messages that POP or gRPC consumers have received and not yet acknowledged",
	"a broker that is down, since the name servers forget it",
}

// Item is something that a master still holds.
type Item struct {
	Broker string `json:"broker"`
	Kind   Kind   `json:"kind"`
	Topic  string `json:"topic,omitempty"`
	Group  string `json:"group,omitempty"`
	Count  int64  `json:"count"`
}

// Scope says what to count.
type Scope struct {
	// Topics, if any, are all that counts. What is held back then does not, since RocketMQ counts it for the whole broker.
	Topics                     []string
	IgnoreTopics, IgnoreGroups []string
}

// Backlog is what a cluster still holds.
type Backlog struct {
	Brokers []string `json:"brokers"`
	Left    []Item   `json:"left"`
}

// Backlog counts what is left on all masters. While consumers run, a count errs upward,
// since offsets are read before the ends of queues.
func (s *Source) Backlog(ctx context.Context, scope Scope) (*Backlog, error) {
	b, missing := &Backlog{Left: []Item{}}, slices.Clone(scope.Topics)
	err := s.eachMaster(ctx, func(m *master) error {
		missing = slices.DeleteFunc(missing, func(name string) bool { _, has := m.topics[name]; return has })
		t := tally{master: m, Scope: scope}
		err := t.countAll()
		b.Brokers, b.Left = append(b.Brokers, m.name), append(b.Left, t.items...)
		return err
	})
	if err == nil && len(missing) > 0 {
		err = fmt.Errorf("--topic names %s, and RocketMQ has no such topic", strings.Join(missing, ", "))
	}
	return b, err
}

// tally is the count of one master.
type tally struct {
	*master
	Scope
	items []Item
}

func (t *tally) add(kind Kind, topic, group string, count int64) {
	if count > 0 && !among(t.IgnoreTopics, topic) && !among(t.IgnoreGroups, group) {
		t.items = append(t.items, Item{t.name, kind, topic, group, count})
	}
}

func among(names []string, name string) bool { return name != "" && slices.Contains(names, name) }

func (t *tally) covers(topic string) bool {
	return !t.isSystemTopic(topic) && !slices.Contains(t.IgnoreTopics, topic) && (len(t.Topics) == 0 || slices.Contains(t.Topics, topic))
}

// countAll goes the way that messages do, so that one which falls due meanwhile is met again.
func (t *tally) countAll() error {
	var open int64
	for name, config := range t.topics {
		if t.covers(name) && !naming.IsGroupTopic(name) && t.offers(config) {
			open++
		}
	}
	t.add(Open, "", "", open)
	if len(t.Topics) == 0 {
		for _, setting := range []string{"timerRocksDBEnable", "transRocksDBEnable"} {
			if t.settings[setting] == "true" {
				return fmt.Errorf("with %s, it holds messages back where they cannot be counted; count its topics with --topic, and wait out the latest timer and transaction", setting)
			}
		}
		for _, count := range []func() error{t.countTransactions, t.countTimed, t.countDelayed} {
			if err := count(); err != nil {
				return err
			}
		}
	}
	for _, name := range sortedNames(t.topics) {
		if t.covers(name) {
			if err := t.countQueues(name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tally) countQueues(topic string) error {
	spans, err := t.spans(topic)
	behind := func(offsets map[int32]int64) (count int64) {
		for queue, s := range spans {
			count += s.after(offsets[queue])
		}
		return count
	}
	kind, owner := Unread, ""
	if group, is := strings.CutPrefix(topic, naming.RetryTopic("")); is {
		kind, owner = Retries, group
	} else if group, is := strings.CutPrefix(topic, naming.DeadLetterTopic("")); is {
		kind, owner = DeadLetters, group
	}
	if among(t.IgnoreGroups, owner) {
		return err
	}
	readers := slices.DeleteFunc(sortedNames(t.offsets[topic]), isSystemGroup)
	for _, group := range readers {
		t.add(kind, topic, group, behind(t.offsets[topic][group]))
	}
	if len(readers) == 0 {
		if kind == Unread {
			kind = NoReader
		}
		t.add(kind, topic, owner, behind(nil))
	}
	return err
}

func (t *tally) countTransactions() error {
	halves, halvesErr := t.span(halfTopic, 0)
	unresolved, err := t.span(unresolvedTopic, 0)
	t.add(Transactions, halfTopic, "", halves.after(t.offsets[halfTopic][halfGroup][0]))
	t.add(Unresolved, unresolvedTopic, "", unresolved.after(0))
	return cmp.Or(halvesErr, err)
}

func (t *tally) countTimed() error {
	if t.settings["timerWheelEnable"] != "true" {
		return nil
	}
	status, err := caller.Get[struct {
		Table map[string]string `json:"table"`
	}](t.conn, wire.GetBrokerStatus, nil)
	// Those on their way into the wheel, and those in it.
	arriving, arrivingErr := strconv.ParseInt(status.Table["timerOffsetBehind"], 10, 64)
	waiting, waitingErr := strconv.ParseInt(status.Table["timerCongestNum"], 10, 64)
	if err := cmp.Or(err, arrivingErr, waitingErr); err != nil {
		return fmt.Errorf("count the timed messages: %w", err)
	}
	t.add(Timed, "", "", max(arriving, 0)+max(waiting, 0))
	return nil
}

// countDelayed asks for each level, since the broker's status leaves out one that has delivered nothing yet.
func (t *tally) countDelayed() error {
	delivered, err := caller.Get[offsetTable[int32, int64]](t.conn, wire.GetAllDelayOffsets, nil)
	if err != nil {
		return fmt.Errorf("count the delayed messages: %w", err)
	}
	var count int64
	for queue := range int32(max(len(strings.Fields(t.settings["messageDelayLevel"])), len(broker.DefaultDelayLevels()))) {
		s, err := t.span(delayTopic, queue)
		if err != nil {
			return err
		}
		count += s.after(delivered.Rows[queue+1])
	}
	t.add(Delayed, delayTopic, "", count)
	return nil
}
