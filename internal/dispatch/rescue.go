package dispatch

import (
	"errors"
	"net/netip"

	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/store"
)

// One step of a rescue is short, so that it takes turns with sends.
const (
	rescueCount = 256
	rescueBytes = 1 << 20
)

// Rescue makes retries of the messages, stored up to a time, that have been delivered
// and not acknowledged. Like a classic consumer's, those outlast retention. What stands
// in the way is only logged, since retention may be what makes room.
func (p *Dispatcher) Rescue(until int64) error {
	feeds, err := p.storedFeeds(store.AllFeeds())
	for _, stored := range feeds {
		if err := p.rescueFeed(stored, until); errors.Is(err, store.ErrReadOnly) {
			return err
		} else if err != nil {
			p.warnings.Do(func() {
				p.config.Log.Warn("unacknowledged messages cannot be kept past retention", "group", stored.Group, "error", err)
			})
		}
	}
	return err
}

func (p *Dispatcher) rescueFeed(stored store.Feed, until int64) error {
	var topic string
	var queues []int32
	err := p.withFeed(stored, func(_ *store.Draft, f *feed) error {
		topic, queues = f.topic.Name, f.OpenQueues()
		return nil
	})
	if naming.IsDeadLetterTopic(topic) {
		return err // Those that are unread are held already.
	}
	for _, queue := range queues {
		before, err := store.WithQueue(p.store, topic, queue, func(q store.Queue) (int64, error) { return p.store.OffsetAt(q, until+1) })
		for more := true; more && err == nil; {
			more, err = p.rescueSome(stored, topic, queue, before)
		}
		if err != nil {
			return err
		}
	}
	return err
}

func (p *Dispatcher) rescueSome(stored store.Feed, topic string, queue int32, before int64) (more bool, err error) {
	var tried []pop.Entry
	err = p.withFeed(stored, func(_ *store.Draft, f *feed) error {
		tried = f.Tried(queue, before, rescueCount)
		return nil
	})
	if len(tried) == 0 || p.config.DiskFull() {
		return false, err
	}
	var read []revisit
	for size := 0; len(read) < len(tried) && size < rescueBytes; {
		v := revisit{Entry: tried[len(read)]}
		if p.reread(&v, topic, netip.AddrPort{}); v.err != nil {
			return false, v.err
		}
		read, size = append(read, v), size+len(v.message)
	}
	return true, p.withFeed(stored, func(d *store.Draft, f *feed) (err error) {
		for i := 0; i < len(read) && err == nil; i++ {
			if f.Has(read[i].Receipt) {
				err = p.retryLater(d, f, &read[i])
			}
		}
		return err
	})
}

func (p *Dispatcher) retryLater(d *store.Draft, f *feed, v *revisit) error {
	if v.message == nil {
		return f.drop(d, v)
	}
	if v.Attempts > p.host.Settings(f.group.name).MaxRetries {
		return p.giveUp(d, f, v)
	}
	due := max(v.Until, d.Now())
	if v.Holder != nil && v.Holder.Renews {
		due = min(due, p.config.Clock().Add(obstacleRetry).UnixMilli())
	}
	if err := p.host.Retry(d, f.group.name, f.failedCopy(v), due); err != nil {
		return err
	}
	return f.Finish(d, v.Receipt)
}
