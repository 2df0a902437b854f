package broker

import (
	"errors"
	"math"

	"github.com/apogeemq/apogee/internal/metrics"
	"github.com/apogeemq/apogee/internal/store"
)

// Metrics returns the server's counters, which may be nil.
func (b *Broker) Metrics() *metrics.Set { return b.config.Metrics }

// ReadLevels fills in what the broker knows. Only a leader tells of its groups.
func (b *Broker) ReadLevels(l *metrics.Levels) error {
	_, _, l.LogBytes = b.store.Oldest()
	l.Topics, l.Groups = len(b.store.Topics()), b.store.GroupCount()
	held, err := b.store.Holdings()
	l.HeldBytes, l.HeldQuota = held.Bytes, b.config.MaxHeld
	l.Held = map[string]int64{
		"timer": held.Count[store.HoldTimer], "transaction": held.Count[store.HoldTransaction],
		"unresolved": held.Count[store.HoldUnresolved], "dead-letter": held.Count[store.HoldUnread],
	}
	if err != nil || !l.Leads {
		return err
	}
	return errors.Join(b.readLags(l), b.readDeadLetters(l))
}

func (b *Broker) readLags(l *metrics.Levels) error {
	for _, g := range b.store.Groups() {
		queues, err := b.Lag(g.Name)
		if err != nil {
			return err
		}
		for i, q := range queues {
			if i == 0 || q.Topic != queues[i-1].Topic {
				l.Lags = append(l.Lags, metrics.Lag{Group: g.Name, Topic: q.Topic})
			}
			if err := b.addLag(&l.Lags[len(l.Lags)-1], q); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *Broker) addLag(sum *metrics.Lag, q QueueLag) error {
	if q.Behind() == 0 {
		return nil
	}
	sum.Messages, sum.InFlight = sum.Messages+q.Behind(), sum.InFlight+q.InFlight
	_, age, err := b.OldestBehind(q)
	sum.Age = max(sum.Age, age)
	return err
}

func (b *Broker) readDeadLetters(l *metrics.Levels) error {
	l.DeadLetters = map[string]int64{}
	for _, group := range b.DeadLetterGroups() {
		sum, err := b.DeadLetters(group, math.MaxInt64)
		if err != nil {
			return err
		}
		l.DeadLetters[group] = sum.Waiting
	}
	return nil
}
