package dispatch

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

// Tick expires members, and forgets what is not in use.
func (p *Dispatcher) Tick() error {
	_, err := p.store.Change(func(d *store.Draft) error {
		for group, clientIDs := range p.members.Expire(time.Now()) {
			p.endRenewals(d, group, clientIDs)
		}
		groups := p.inMemory(d)
		for name, g := range groups {
			if d.Now()-g.used >= memory.Milliseconds() && p.members.Count(name) == 0 {
				delete(groups, name)
				continue
			}
			maps.DeleteFunc(g.wants, func(_ string, wants pop.Wants) bool { return wants.AreStale(d.Now()) })
		}
		p.open = p.countOpen(groups)
		return nil
	})
	return err
}

// Committed follows a classic consumer's commit. A feed that is not in memory does when it is loaded.
func (p *Dispatcher) Committed(d *store.Draft, group string, t *store.DraftTopic, queue int32, offset int64) error {
	if f := p.loaded(d, group, t); f != nil {
		return f.save(d, f.Committed(d, queue, min(offset, t.End(queue))))
	}
	return nil
}

// Reset makes the receipts of a queue stale, and all from an offset on new.
func (p *Dispatcher) Reset(d *store.Draft, group string, t *store.DraftTopic, queue int32, offset int64) error {
	f, err := p.knownFeed(d, group, t)
	if f == nil {
		return err
	}
	f.group.offer()
	return f.save(d, f.Reset(d, queue, offset))
}

// Delete removes all that a group has been given, as part of the change that deletes it.
func (p *Dispatcher) Delete(d *store.Draft, group string) (err error) {
	delete(p.inMemory(d), group)
	for _, prefix := range []state.Key{store.FeedsOf(group), store.LeasesOf(group), store.WantsOf(group)} {
		err = errors.Join(err, d.DeletePrefix(prefix))
	}
	return err
}

// Purge deletes the feeds of some deleted topics, which are sorted.
func (p *Dispatcher) Purge(topics []uint32) error {
	feeds, err := p.storedFeeds(store.AllFeeds())
	for _, f := range feeds {
		if _, deleted := slices.BinarySearch(topics, f.Topic); !deleted || err != nil {
			continue
		}
		_, err = p.change(func(d *store.Draft) error {
			if g := p.inMemory(d)[f.Group]; g != nil {
				delete(g.feeds, f.Topic)
			}
			d.Delete(store.FeedsOf(f.Group).Number(uint64(f.Topic)))
			return d.DeletePrefix(store.LeasesOf(f.Group).Number(uint64(f.Topic)))
		})
	}
	return err
}
