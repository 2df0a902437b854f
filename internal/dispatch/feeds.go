package dispatch

import (
	"cmp"
	"time"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

// memory is how long a group's feeds stay in memory after their last use.
const memory = 10 * time.Minute

// consumerGroup is what is in memory of one group.
type consumerGroup struct {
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
	group *consumerGroup
	topic *store.DraftTopic
	// firstQueue is where the next receive begins to look, so that all queues get their turn.
	firstQueue int32
	// messageSize is the mean of those that were last read.
	messageSize int
}

func (g *consumerGroup) offer() {
	if g.offered != nil {
		close(g.offered)
		g.offered = nil
	}
}

func (g *consumerGroup) nextOffer() <-chan struct{} {
	if g.offered == nil {
		g.offered = make(chan struct{})
	}
	return g.offered
}

// inMemory returns the groups that are loaded for the draft's epoch.
func (p *Dispatcher) inMemory(d *store.Draft) map[string]*consumerGroup {
	if p.groups == nil {
		p.groups = map[string]*consumerGroup{}
		d.AtEpochEnd(func() { p.groups, p.open = nil, openCounts{} })
	}
	return p.groups
}

func (p *Dispatcher) group(d *store.Draft, name string) *consumerGroup {
	g := p.inMemory(d)[name]
	if g == nil {
		g = &consumerGroup{name: name, feeds: map[uint32]*feed{}, wants: map[string]pop.Wants{}}
		p.groups[name] = g
	}
	g.used = d.Now()
	return g
}

// loaded returns a feed if it is in memory.
func (p *Dispatcher) loaded(d *store.Draft, group string, t *store.DraftTopic) *feed {
	if g := p.inMemory(d)[group]; g != nil && t != nil {
		g.used = d.Now()
		return g.feeds[t.ID]
	}
	return nil
}

// knownFeed returns nil if the group has never received from the topic, or there is no topic.
func (p *Dispatcher) knownFeed(d *store.Draft, group string, t *store.DraftTopic) (*feed, error) {
	if f := p.loaded(d, group, t); f != nil || t == nil {
		return f, nil
	}
	if _, known, err := store.Feeds.Get(d, store.FeedsOf(group).Number(uint64(t.ID))); !known || err != nil {
		return nil, err
	}
	return p.openFeed(d, group, t)
}

func (p *Dispatcher) openFeed(d *store.Draft, group string, t *store.DraftTopic) (*feed, error) {
	if f := p.loaded(d, group, t); f != nil {
		return f, nil
	}
	loaded, err := pop.Load(d, store.LeasesOf(group).Number(uint64(t.ID)))
	if err != nil {
		return nil, err
	}
	f := &feed{Feed: loaded, group: p.group(d, group), topic: t}
	err = store.Feeds.Put(d, store.FeedsOf(group).Number(uint64(t.ID)), store.Feed{Group: group, Topic: t.ID})
	// Classic consumers may have read on since.
	for queue := int32(0); queue < t.Queues && err == nil; queue++ {
		var offset int64
		var committed bool
		if offset, committed, err = bookmark.Committed(d, group, t.ID, queue); committed && err == nil {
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
		if err := bookmark.ReleaseRead(d, f.group.name, f.topic, queue, offset); err != nil {
			return err
		}
		d.SetOffset(bookmark.Key(f.group.name, f.topic.ID, queue), offset)
		return nil
	})
	if offered {
		f.group.offer()
	}
	return cmp.Or(outcome, err)
}

func (f *feed) isRetry() bool { return f.topic.Name == naming.RetryTopic(f.group.name) }

func (p *Dispatcher) storedFeeds(prefix state.Key) (feeds []store.Feed, err error) {
	err = store.Feeds.Each(p.store, prefix, func(_ state.Key, f store.Feed) { feeds = append(feeds, f) })
	return feeds, err
}

// withFeed does nothing if the feed or its topic has been deleted.
func (p *Dispatcher) withFeed(stored store.Feed, use func(*store.Draft, *feed) error) error {
	topic := p.store.TopicByID(stored.Topic)
	if topic == nil {
		return nil
	}
	_, err := p.change(func(d *store.Draft) error {
		f, err := p.knownFeed(d, stored.Group, d.Topic(topic.Name))
		if f == nil || f.topic.ID != stored.Topic {
			return err
		}
		return f.save(d, use(d, f))
	})
	return err
}
