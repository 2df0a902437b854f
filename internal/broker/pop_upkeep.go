package broker

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

// tickPops expires members, and forgets what is not in use.
func (b *Broker) tickPops() error {
	_, err := b.store.Change(func(d *store.Draft) error {
		for group, clientIDs := range b.pops.members.Expire(time.Now()) {
			b.endRenewals(d, group, clientIDs)
		}
		groups := b.pops.of(d)
		for name, g := range groups {
			if d.Now()-g.used >= popMemory.Milliseconds() && b.pops.members.Count(name) == 0 {
				delete(groups, name)
				continue
			}
			maps.DeleteFunc(g.wants, func(_ string, wants pop.Wants) bool { return wants.AreStale(d.Now()) })
		}
		b.pops.open = b.countOpen(groups)
		return nil
	})
	return err
}

// popsCommitted follows a classic consumer's commit. A feed that is not in memory does when it is loaded.
func (b *Broker) popsCommitted(d *store.Draft, group string, t *store.DraftTopic, queue int32, offset int64) error {
	if f := b.pops.loaded(d, group, t); f != nil {
		return f.save(d, f.Committed(d, queue, min(offset, t.End(queue))))
	}
	return nil
}

// resetPops makes the receipts of a queue stale, and all from an offset on new.
func (b *Broker) resetPops(d *store.Draft, group string, t *store.DraftTopic, queue int32, offset int64) error {
	f, err := b.knownFeed(d, group, t)
	if f == nil {
		return err
	}
	f.group.offer()
	return f.save(d, f.Reset(d, queue, offset))
}

func (b *Broker) deletePops(d *store.Draft, group string) (err error) {
	delete(b.pops.of(d), group)
	for _, prefix := range []state.Key{store.FeedsOf(group), store.LeasesOf(group), store.WantsOf(group), store.PopModesOf(group)} {
		err = errors.Join(err, d.DeletePrefix(prefix))
	}
	return err
}

func (b *Broker) storedFeeds(prefix state.Key) (feeds []store.Feed, err error) {
	err = store.Feeds.Each(b.store, prefix, func(_ state.Key, f store.Feed) { feeds = append(feeds, f) })
	return feeds, err
}

// purgePops deletes the feeds of some deleted topics, which are sorted.
func (b *Broker) purgePops(topics []uint32) error {
	feeds, err := b.storedFeeds(store.AllFeeds())
	for _, f := range feeds {
		if _, deleted := slices.BinarySearch(topics, f.Topic); !deleted || err != nil {
			continue
		}
		_, err = b.changePops(func(d *store.Draft) error {
			if g := b.pops.of(d)[f.Group]; g != nil {
				delete(g.feeds, f.Topic)
			}
			d.Delete(store.FeedsOf(f.Group).Number(uint64(f.Topic)))
			return d.DeletePrefix(store.LeasesOf(f.Group).Number(uint64(f.Topic)))
		})
	}
	return err
}

// eachFeed calls visit, in the draft, for each of a group's feeds once its counts are true.
// It does not touch the draft if there is none.
func (b *Broker) eachFeed(group string, visit func(*feed)) error {
	feeds, err := b.storedFeeds(store.FeedsOf(group))
	for _, stored := range feeds {
		for again := true; again && err == nil; {
			again = false
			err = b.withFeed(stored, func(d *store.Draft, f *feed) error {
				if again = !f.Lapse(d.Now()); !again {
					visit(f)
				}
				return nil
			})
		}
	}
	if errors.Is(err, ErrUnavailable) {
		return nil // Only a leader knows more than the offsets tell.
	}
	return err
}

// withFeed does nothing if the feed or its topic has been deleted.
func (b *Broker) withFeed(stored store.Feed, use func(*store.Draft, *feed) error) error {
	topic := b.store.TopicByID(stored.Topic)
	if topic == nil {
		return nil
	}
	_, err := b.changePops(func(d *store.Draft) error {
		f, err := b.knownFeed(d, stored.Group, d.Topic(topic.Name))
		if f == nil || f.topic.ID != stored.Topic {
			return err
		}
		return f.save(d, use(d, f))
	})
	return err
}

// rescuePops makes retries of the messages, stored up to a time, that have been delivered
// and not acknowledged. Like a classic consumer's, those outlast retention. What stands
// in the way is only logged, since retention may be what makes room.
func (b *Broker) rescuePops(until int64) error {
	feeds, err := b.storedFeeds(store.AllFeeds())
	for _, stored := range feeds {
		if err := b.rescueFeed(stored, until); errors.Is(err, ErrUnavailable) {
			return err
		} else if err != nil {
			b.warnings.Do(func() {
				b.config.Log.Warn("unacknowledged messages cannot be kept past retention", "group", stored.Group, "error", err)
			})
		}
	}
	return err
}

func (b *Broker) rescueFeed(stored store.Feed, until int64) error {
	var topic string
	var queues []int32
	err := b.withFeed(stored, func(_ *store.Draft, f *feed) error {
		topic, queues = f.topic.Name, f.OpenQueues()
		return nil
	})
	if naming.IsDeadLetterTopic(topic) {
		return err // Those that are unread are held already.
	}
	for _, queue := range queues {
		before, err := b.OffsetAt(topic, queue, until+1)
		for more := true; more && err == nil; {
			more, err = b.rescueSome(stored, topic, queue, before)
		}
		if err != nil {
			return err
		}
	}
	return err
}

func (b *Broker) rescueSome(stored store.Feed, topic string, queue int32, before int64) (more bool, err error) {
	var tried []pop.Entry
	err = b.withFeed(stored, func(_ *store.Draft, f *feed) error {
		tried = f.Tried(queue, before, roundCount)
		return nil
	})
	if len(tried) == 0 || b.config.Disk.Full() {
		return false, err
	}
	var read []revisit
	for size := 0; len(read) < len(tried) && size < roundBytes; {
		v := revisit{Entry: tried[len(read)]}
		if b.reread(&v, topic, netip.AddrPort{}); v.err != nil {
			return false, v.err
		}
		read, size = append(read, v), size+len(v.message)
	}
	return true, b.withFeed(stored, func(d *store.Draft, f *feed) (err error) {
		for i := 0; i < len(read) && err == nil; i++ {
			if f.Has(read[i].Receipt) {
				err = b.retryLater(d, f, &read[i])
			}
		}
		return err
	})
}

func (b *Broker) retryLater(d *store.Draft, f *feed, v *revisit) error {
	if v.message == nil {
		return f.drop(d, v)
	}
	if v.Attempts > b.groupConfig(f.group.name).MaxRetries {
		return b.giveUp(d, f, v)
	}
	due := max(v.Until, d.Now())
	if v.Holder != nil && v.Holder.Renews {
		due = min(due, b.after(obstacleRetry))
	}
	if err := b.copyOnce(d, plan{topic: naming.RetryTopic(f.group.name), queue: anyQueue, reason: store.HoldTimer, due: due}, f.failedCopy(v)); err != nil {
		return err
	}
	return f.Finish(d, v.Receipt)
}
