package broker

import (
	"errors"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

// handOverPace is how often deadlines are looked at while a group changes.
const handOverPace = 50 * time.Millisecond

// The types about members that front ends handle.
type (
	Origin            = group.Origin
	TopicSubscription = bookmark.Subscription
	Client            = group.Client
	Traits            = group.Traits
	QueueName         = group.Queue
	OffsetCommit      = group.Commit
)

// Consumer is what a heartbeat says about one of its client's groups.
type Consumer struct {
	Group string
	Traits
	Start  bookmark.Start
	Topics []TopicSubscription
}

// Heartbeat keeps a client in a group. The first one creates the group and its
// retry topic, and fixes the moment from which messages are new to it.
func (b *Broker) Heartbeat(client Client, origin Origin, c Consumer) (*Commit, error) {
	member, err := b.newMember(client, origin, c)
	if err != nil {
		return nil, err
	}
	_, err = b.changeMembers(func(d *store.Draft) error {
		if err := b.checkNoKafkaMembers(d, c.Group, cureForTwoKinds); err != nil {
			return err
		}
		if err := b.ensureGroup(d, c.Group); err != nil {
			return err
		}
		if retry := naming.RetryTopic(c.Group); d.Topic(retry) == nil {
			if _, err := b.putTopic(d, defaultTopic(retry)); err != nil {
				return err
			}
		}
		return b.subscribe(d, c)
	})
	if err != nil {
		return nil, err
	}
	b.members.Join(time.Now(), client, c.Group, member)
	return b.changeMembers(func(d *store.Draft) error {
		if census, due := b.members.Census(time.Now(), c.Group); due {
			return saveCensus(d, c.Group, census)
		}
		return nil
	})
}

// subscribe leaves out the topics that the group has no room to wait for. Refusing the heartbeat would stop
// its other topics too, and these may well exist on other brokers. A later one stores them once they exist here.
func (b *Broker) subscribe(d *store.Draft, c Consumer) error {
	allowance := bookmark.Allowance{Draft: d, Group: c.Group}
	for _, t := range c.Topics {
		err := allowance.Admit(t.Topic)
		if err == nil {
			err = bookmark.Subscribe(d, c.Group, t, c.Start)
		}
		if errors.Is(err, bookmark.ErrTooManyUnborn) {
			b.config.Metrics.Refused(bookmark.UnbornLabel)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (b *Broker) newMember(client Client, origin Origin, c Consumer) (group.Member, error) {
	m := group.Member{ClientID: origin.ClientID, Address: origin.Address, Release: origin.Release, Traits: c.Traits, Load: 1}
	if err := errors.Join(naming.CheckClientID(m.ClientID), naming.CheckGroup(c.Group)); err != nil {
		return m, err
	}
	for _, t := range c.Topics {
		m.Load += t.Expression.Weight()
	}
	if b.members.Load(client, c.Group)+m.Load > group.MaxLoad {
		return m, fmt.Errorf("%w: a connection holds %d groups and subscriptions at most, and fewer with long filters; use more clients", ErrLimit, group.MaxLoad)
	}
	m.Subscriptions = make(map[string]group.Subscription, len(c.Topics))
	for _, t := range c.Topics {
		if err := naming.CheckTopic(t.Topic); err != nil {
			return m, err
		}
		compiled, invalid := filter.Compile(t.Expression)
		m.Subscriptions[t.Topic] = group.Subscription{Expression: t.Expression.Canonical(), Version: t.Version, Filter: compiled, Invalid: invalid}
	}
	return m, nil
}

// changeMembers is Store.Change for what depends on a group's members.
func (b *Broker) changeMembers(decide func(*store.Draft) error) (*Commit, error) {
	return b.store.Change(func(d *store.Draft) error {
		if !b.expecting {
			if err := b.expectMembers(d); err != nil {
				return err
			}
		}
		return decide(d)
	})
}

// expectMembers tells the registry, once in an epoch, whom to expect.
func (b *Broker) expectMembers(d *store.Draft) error {
	rows, err := store.Censuses.All(b.store)
	if err != nil {
		return err
	}
	stored := make(map[string]group.Census, len(rows))
	for _, row := range rows {
		stored[row.Group] = group.Census{Members: row.Members, Mixed: row.Mixed, Ordered: row.Ordered}
	}
	b.members.Lead(time.Now(), stored)
	if err := b.resumeResets(d); err != nil {
		return err
	}
	b.expecting = true
	d.AtEpochEnd(func() { b.expecting, b.resets = false, nil })
	return nil
}

func (b *Broker) saveCensuses(d *store.Draft) (err error) {
	for name, census := range b.members.Censuses(time.Now()) {
		err = errors.Join(err, saveCensus(d, name, census))
	}
	return err
}

func saveCensus(d *store.Draft, name string, census group.Census) error {
	key := store.Censuses.Key().Text(name)
	if census.Members == 0 {
		d.Delete(key)
		return nil
	}
	return store.Censuses.Put(d, key, store.Census{Group: name, Members: census.Members, Mixed: census.Mixed, Ordered: census.Ordered})
}

// Identified takes a client's answer to Client.Identify.
func (b *Broker) Identified(client Client, name string, started int64, answered bool) {
	b.members.Identified(time.Now(), client, name, started, answered)
}

// Leave removes a client from a group.
func (b *Broker) Leave(client Client, name, clientID string) {
	b.members.Leave(time.Now(), client, name, clientID)
}

// Disconnect removes a connection from its groups. Its locks stay: the client
// may still be working on those queues.
func (b *Broker) Disconnect(client Client) { b.members.Disconnect(time.Now(), client) }

// Members returns the ids among which a client should divide a group's queues. Or it
// returns how long a request that came at a given time should wait, unless the
// client is told to recheck first.
func (b *Broker) Members(client Client, name string, came time.Time) (ids []string, wait time.Duration, commit *Commit, err error) {
	commit, err = b.changeMembers(func(*store.Draft) error {
		ids, wait = b.members.List(time.Now(), came, client, name)
		return nil
	})
	return ids, wait, commit, err
}

// OffsetWait is how long a client's query for an offset should wait for a hand-over,
// unless the client is told to recheck first.
func (b *Broker) OffsetWait(client Client, name string, queue QueueName, came time.Time) time.Duration {
	return b.members.QueryWait(time.Now(), came, client, name, queue)
}

// ClientID returns the id under which a connection is a member of a group.
func (b *Broker) ClientID(client Client, group string) (id string, isMember bool) {
	return b.members.ClientID(client, group)
}

// RenewVersions takes a member's word for the versions of its SQL subscriptions.
// Any other change needs a heartbeat.
func (b *Broker) RenewVersions(client Client, group string, topics []TopicSubscription) {
	for _, t := range topics {
		if t.Expression.Language != filter.Tags {
			b.members.RenewVersion(client, group, t.Topic, t.Expression.Canonical(), t.Version)
		}
	}
}
