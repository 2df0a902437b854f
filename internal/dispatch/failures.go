package dispatch

import (
	"net/netip"

	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/store"
)

// revisit is an unfinished message that is read again.
type revisit struct {
	pop.Entry
	message message.Stored // Nil if it is no longer kept.
	kept    int64          // The first offset of its queue that is.
	err     error
}

func (p *Dispatcher) reread(v *revisit, topic string, host netip.AddrPort) {
	v.message, v.err = store.WithQueue(p.store, topic, v.Queue, func(q store.Queue) (message.Stored, error) {
		if v.kept = q.Min; v.Offset < q.Min || v.Offset >= q.Max {
			return nil, nil
		}
		out := store.Messages{Host: host, MaxCount: 1}
		if _, err := p.store.Read(&out, q, v.Offset, nil); out.Count == 0 || message.Stored(out.Data).QueueOffset() != v.Offset {
			return nil, err
		}
		return out.Data, nil
	})
}

// retryLimit stays below a classic client's default, at which it would acknowledge
// a message that it has failed, and so lose it.
func retryLimit(config store.Group, classic bool) int32 {
	if classic && config.MaxRetries == group.DefaultMaxRetries {
		return group.DefaultMaxRetries - 1
	}
	return config.MaxRetries
}

// giveUp makes a message that the feed has a dead letter.
func (p *Dispatcher) giveUp(d *store.Draft, f *feed, v *revisit) error {
	if err := p.host.DeadLetter(d, f.group.name, f.failedCopy(v)); err != nil {
		return err
	}
	return f.Finish(d, v.Receipt)
}

// failedCopy is as a classic consumer's send-back would make it.
func (f *feed) failedCopy(v *revisit) message.Message {
	m := group.FailedCopy(v.message)
	m.Reconsumes = v.Attempts
	if host := v.message.StoreHost(); host.Port() != 0 {
		group.LinkToOriginal(&m, host, v.message.Position())
	}
	// A copy returns to the consumers of the topic that it names, which another group's dead letter does not.
	if !f.isRetry() && string(m.Properties.Get(group.PropertyRetryTopic)) != f.topic.Name {
		if named := m.Properties.With(group.PropertyRetryTopic, f.topic.Name); len(named) <= message.MaxPropertiesSize {
			m.Properties = named
		}
	}
	return m
}

// drop ends a message that has expired, and those before it.
func (f *feed) drop(d *store.Draft, v *revisit) error {
	if err := f.Finish(d, v.Receipt); err != nil {
		return err
	}
	return f.Pass(d, v.Queue, v.kept)
}
