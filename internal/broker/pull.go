package broker

import (
	"fmt"

	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/store"
)

// Pull asks for a queue's messages from an offset on.
type Pull struct {
	Group, Topic string
	Queue        int32
	Offset       int64
	Filter       filter.Filter
}

// Pulled is how a pull went, besides its messages.
type Pulled struct {
	// Next is the offset to ask for next. It passes messages that the filter left out.
	Next     int64
	Min, Max int64
	// Moved says that the offset lay outside the queue, and Next is where to go on.
	Moved bool

	seen store.Queue
}

// Pull adds messages to out. A topic that does not exist yet reads as empty.
func (b *Broker) Pull(p *Pull, out *Messages) (Pulled, error) {
	if err := checkGroupName(p.Group); err != nil {
		return Pulled{}, err
	}
	if !b.groupConfig(p.Group).MayConsume {
		return Pulled{}, fmt.Errorf("%w: group %s is switched off; set its consumeEnable", ErrForbidden, p.Group)
	}
	return withQueue(b, p.Topic, p.Queue, func(q store.Queue) (Pulled, error) {
		if err := b.checkReadable(p, q.Topic); err != nil {
			return Pulled{}, err
		}
		result := Pulled{Next: min(max(p.Offset, q.Min), q.Max), Min: q.Min, Max: q.Max, seen: q}
		if p.Offset > q.Max && q.Topic != nil && q.Topic.Reborn {
			result.Next = q.Min // The offset is from the name's earlier life, so all here is new to it.
		}
		if result.Moved = result.Next != p.Offset; result.Moved {
			return result, nil
		}
		var err error
		if result.Next, err = b.store.Read(out, q, p.Offset, p.Filter); out.Count > 0 {
			err = nil // The next pull starts at the trouble, and reports it.
		}
		return result, err
	})
}

func (b *Broker) checkReadable(p *Pull, topic *store.Topic) error {
	config, err := b.shape(p.Topic, topic)
	if err != nil {
		return err
	}
	if !config.Readable {
		return fmt.Errorf("%w: topic %s lacks the read permission", ErrForbidden, p.Topic)
	}
	return checkQueue(p.Topic, p.Queue, config.ReadQueues)
}

// Watch calls wake once, when the queue is no longer as the pull saw it. It
// returns nil, and never calls, if that is so already. wake must not block.
func (b *Broker) Watch(after Pulled, wake func()) *Watch { return b.store.Watch(after.seen, wake) }

// Unwatch ends a wait, and reports whether that came before its wake.
func (b *Broker) Unwatch(w *Watch) bool { return b.store.Unwatch(w) }

// StatedFilter returns the filter for a pull that states one. The Go client calls
// every expression a list of tags there, and tells the truth only in its heartbeat.
func (b *Broker) StatedFilter(group, topic string, stated filter.Expression) (filter.Filter, error) {
	s, _, err := store.Subscriptions.Get(b.store, subscriptionKey(group, topic))
	if err != nil {
		return nil, err
	}
	if s.Expression != "" && s.Expression == stated.Text {
		stated.Language = filter.Language(s.Language)
	}
	return filter.Compile(stated)
}

// MemberFilter returns the filter for a pull that states none, only the version of
// its subscription and perhaps its language.
func (b *Broker) MemberFilter(client Client, group, topic string, version int64, language filter.Language) (filter.Filter, error) {
	if s, found := b.members.Subscription(client, group, topic); found && s.Version >= version {
		if s.Broadcast && !b.groupConfig(group).MayBroadcast {
			return nil, fmt.Errorf("%w: group %s may not broadcast; set its consumeBroadcastEnable", ErrForbidden, group)
		}
		return s.Filter, s.Invalid
	}
	// The pull has outrun its heartbeat, which after a restart is up to 30 s away.
	s, known, err := store.Subscriptions.Get(b.store, subscriptionKey(group, topic))
	switch stored := filter.Language(s.Language); {
	case err != nil:
		return nil, err
	case !known:
		return nil, fmt.Errorf("%w: no heartbeat says what group %.127q wants of topic %.127q", ErrNoSubscription, group, topic)
	case stored == filter.Tags && language == filter.Tags:
		return nil, nil // Clients check tags again themselves, so sending everything is safe.
	case stored != filter.Tags && s.Version >= version:
		return filter.Compile(filter.Expression{Language: stored, Text: s.Expression})
	}
	return nil, ErrHeartbeatDue
}
