package broker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/store"
)

// partingTime lets a consumer that is closing acknowledge what it was working on.
const partingTime = time.Second

// PopConsumer is what a client says about its place in a group.
type PopConsumer struct {
	Group string
	Origin
	Push bool
	// Topics that are nil stay as they were.
	Topics []TopicSubscription
}

// JoinPop keeps a client in a group. The first time creates the group, and fixes the
// moment from which messages are new to it.
func (b *Broker) JoinPop(c PopConsumer) (*Commit, error) {
	if err := errors.Join(naming.CheckGroup(c.Group), naming.CheckClientID(c.ClientID)); err != nil {
		return nil, err
	}
	member, load := pop.Member{ClientID: c.ClientID, Address: c.Address, Release: c.Release, Push: c.Push}, 0
	if c.Topics != nil {
		member.Subscriptions = map[string]filter.Expression{}
	}
	for _, t := range c.Topics {
		if load += t.Expression.Weight(); load > maxClientLoad {
			return nil, fmt.Errorf("%w: a consumer has %d subscriptions at most, and fewer with long filters; use more consumers", ErrLimit, maxClientLoad)
		}
		w, err := pop.NewWant(t.Expression)
		if err := cmp.Or(naming.CheckTopic(t.Topic), err); err != nil {
			return nil, err
		}
		member.Subscriptions[t.Topic] = w.Expression
	}
	if _, err := b.store.Change(func(d *store.Draft) error { return b.checkNoKafkaMembers(d, c.Group, cureForTwoKinds) }); err != nil {
		return nil, err
	}
	subscriptions := b.pops.members.Join(time.Now(), c.Group, b.sharerOf, member)
	if subscriptions == nil {
		return nil, b.refusePopMember()
	}
	wants := make(map[string]pop.Want, len(subscriptions))
	for topic, e := range subscriptions {
		w, err := pop.NewWant(e)
		if err != nil {
			return nil, err
		}
		wants[topic] = w
	}
	return b.changePops(func(d *store.Draft) error {
		for topic, w := range wants {
			if _, err := b.stateWant(d, c.Group, topic, w, StartLast); err != nil {
				return err
			}
		}
		return b.ensureGroup(d, c.Group)
	})
}

// LeavePop removes a client from a group. What was renewed for it goes to others in a moment.
func (b *Broker) LeavePop(group, clientID string) {
	if b.pops.members.Leave(group, clientID) {
		// It fails only without the lead, and the next leader renews nothing.
		_, _ = b.changePops(func(d *store.Draft) error {
			b.endRenewals(d, group, []string{clientID})
			return nil
		})
	}
}

// DisconnectPop has a client leave a group soon, unless it is heard again.
func (b *Broker) DisconnectPop(group, clientID string) {
	b.pops.members.Disconnect(time.Now(), group, clientID)
}

func (b *Broker) endRenewals(d *store.Draft, group string, clientIDs []string) {
	if g := b.pops.of(d)[group]; g != nil {
		for _, f := range g.feeds {
			f.EndRenewals(clientIDs, d.Now()+partingTime.Milliseconds())
		}
		g.offer()
	}
}

// PopRetryDelays returns a group's settings, and how long its push consumers should
// wait before each retry. The last delay is for all further ones.
func (b *Broker) PopRetryDelays(group string) (config GroupConfig, delays []time.Duration) {
	config = b.groupConfig(group)
	for _, ms := range config.RetryDelays {
		delays = append(delays, time.Duration(ms)*time.Millisecond)
	}
	if delays == nil {
		delays = slices.Clone(b.config.DelayLevels)
	}
	for i := range delays {
		delays[i] = min(delays[i], MaxInvisible)
	}
	return config, delays
}
