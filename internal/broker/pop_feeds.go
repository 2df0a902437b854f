package broker

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/store"
)

// popMemory is how long a group's feeds stay in memory after their last use.
const popMemory = 10 * time.Minute

// pops is the state of per-message consumption, which RocketMQ calls POP.
type pops struct {
	members pop.Members
	turns   turns
	routes  atomic.Pointer[Routes]

	// The draft's lock guards the rest.
	epoch  uint64
	groups map[string]*popGroup
	open   openCounts
}

// popGroup is what is in memory of one group.
type popGroup struct {
	name  string
	feeds map[uint32]*feed     // By topic id.
	wants map[string]pop.Wants // By topic name, since consumers may come before their topic.
	used  int64
	// offered is closed when a waiting receive may find something. It is nil while none waits.
	offered chan struct{}
}

// feed is a group's state in one topic.
type feed struct {
	*pop.Feed
	group *popGroup
	topic *store.DraftTopic
	// firstQueue is where the next receive begins to look, so that all queues get their turn.
	firstQueue int32
	// messageSize is the mean of those that were last read.
	messageSize int
}

func (g *popGroup) offer() {
	if g.offered != nil {
		close(g.offered)
		g.offered = nil
	}
}

func (g *popGroup) nextOffer() <-chan struct{} {
	if g.offered == nil {
		g.offered = make(chan struct{})
	}
	return g.offered
}

// of returns the groups that are in memory for the draft's epoch.
func (p *pops) of(d *store.Draft) map[string]*popGroup {
	if p.epoch != d.Epoch() {
		p.epoch, p.groups, p.open = d.Epoch(), map[string]*popGroup{}, openCounts{}
	}
	return p.groups
}

func (p *pops) group(d *store.Draft, name string) *popGroup {
	g := p.of(d)[name]
	if g == nil {
		g = &popGroup{name: name, feeds: map[uint32]*feed{}, wants: map[string]pop.Wants{}}
		p.groups[name] = g
	}
	g.used = d.Now()
	return g
}

// loaded returns a feed if it is in memory.
func (p *pops) loaded(d *store.Draft, group string, t *store.DraftTopic) *feed {
	if g := p.of(d)[group]; g != nil && t != nil {
		g.used = d.Now()
		return g.feeds[t.ID]
	}
	return nil
}

// changePops is Store.Change for what must be logged. A slave that stands in could
// only keep it in memory, and acknowledged messages would come back.
func (b *Broker) changePops(decide func(*store.Draft) error) (*Commit, error) {
	return b.store.Change(func(d *store.Draft) error {
		if !d.Leads() {
			return ErrUnavailable
		}
		return decide(d)
	})
}

// knownFeed returns nil if the group has never received from the topic, or there is no topic.
func (b *Broker) knownFeed(d *store.Draft, group string, t *store.DraftTopic) (*feed, error) {
	if f := b.pops.loaded(d, group, t); f != nil || t == nil {
		return f, nil
	}
	if _, known, err := store.Feeds.Get(d, store.FeedsOf(group).Number(uint64(t.ID))); !known || err != nil {
		return nil, err
	}
	return b.openFeed(d, group, t)
}

func (b *Broker) openFeed(d *store.Draft, group string, t *store.DraftTopic) (*feed, error) {
	if f := b.pops.loaded(d, group, t); f != nil {
		return f, nil
	}
	loaded, err := pop.Load(d, store.LeasesOf(group).Number(uint64(t.ID)))
	if err != nil {
		return nil, err
	}
	f := &feed{Feed: loaded, group: b.pops.group(d, group), topic: t}
	err = store.Feeds.Put(d, store.FeedsOf(group).Number(uint64(t.ID)), store.Feed{Group: group, Topic: t.ID})
	// Classic consumers may have read on since.
	for queue := int32(0); queue < t.Queues && err == nil; queue++ {
		var offset int64
		var committed bool
		if offset, committed, err = store.Offsets.Get(d, offsetKey(group, t, queue)); committed && err == nil {
			err = f.Committed(d, queue, min(offset, t.End(queue)))
		}
	}
	if err := f.save(d, err); err != nil {
		return nil, err
	}
	f.group.feeds[t.ID] = f
	return f, nil
}

// save ends a change to a feed, which has had the given outcome. The group's offset
// follows its first unfinished message, so that classic consumers can take over.
func (f *feed) save(d *store.Draft, outcome error) error {
	offered, err := f.Save(d, func(queue int32, offset int64) error {
		if naming.IsDeadLetterTopic(f.topic.Name) {
			if err := dealtWith(d, f.group.name, f.topic, queue, offset); err != nil {
				return err
			}
		}
		store.SetOffset(d, offsetKey(f.group.name, f.topic, queue), offset)
		return nil
	})
	if offered {
		f.group.offer()
	}
	return cmp.Or(outcome, err)
}

func (f *feed) isRetry() bool { return f.topic.Name == naming.RetryTopic(f.group.name) }

// stateWant notes that a consumer has a filter on a topic, and reports whether that
// has changed the group's. The first fixes the moment from which messages are new to the group.
func (b *Broker) stateWant(d *store.Draft, group, topic string, w pop.Want, start Start) (changed bool, err error) {
	if err := b.ensureGroup(d, group); err != nil {
		return false, err
	}
	g := b.pops.group(d, group)
	wants, loaded := g.wants[topic]
	if !loaded {
		if wants, err = loadWants(d, group, topic); err != nil {
			return false, err
		}
		if _, known, err := store.Subscriptions.Get(d, subscriptionKey(group, topic)); !known || err != nil {
			if err := cmp.Or(err, subscribe(d, group, TopicSubscription{Topic: topic, Expression: w.Expression}, start)); err != nil {
				return false, err
			}
		}
	}
	wants, changed, room := wants.State(d.Now(), w)
	if g.wants[topic] = wants; !room {
		return false, fmt.Errorf("%w: group %s has had %d different filters on topic %s in the last two minutes; give its consumers the same one, or groups of their own",
			ErrLimit, group, pop.MaxWants, topic)
	}
	if !changed {
		return false, nil
	}
	g.offer()
	return true, store.Wants.Put(d, store.WantsOf(group).Text(topic), wants.Expressions())
}

// loadWants gives the consumers of the last leader's time a while to come back.
func loadWants(d *store.Draft, group, topic string) (wants pop.Wants, err error) {
	var stored []filter.Expression
	stored, _, err = store.Wants.Get(d, store.WantsOf(group).Text(topic))
	for _, e := range stored {
		w, invalid := pop.NewWant(e)
		if invalid == nil {
			wants, _, _ = wants.State(d.Now(), w)
		}
	}
	return wants, err
}
