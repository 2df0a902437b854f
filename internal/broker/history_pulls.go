package broker

import (
	"net/netip"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

// served says how a pull's messages were chosen.
type served int

const (
	_ served = iota // Nothing was read.
	// servedByFilter is recorded as one range with its filter, whatever that selects.
	servedByFilter
	// servedOneByOne is recorded as the very offsets, since more than a filter had a say.
	servedOneByOne
)

func (b *Broker) actOf(p *Pull, kind trace.Kind) trace.Act {
	return trace.Act{Topic: p.TopicID, Queue: p.Queue.Queue, Group: p.Group, Kind: kind, Who: b.nameOf(p.Client, p.Group)}
}

// Answered takes note that the outcome of a pull is on its way to the client.
func (b *Broker) Answered(p *Pull, result *Pulled, out *Messages) {
	if out.Count > 0 {
		b.config.Metrics.Delivered(p.Group, p.Topic, out.Count, len(out.Data))
	}
	switch {
	case b.config.Trace.NoHistory:
	case result.served == servedByFilter && result.Next > p.Offset:
		act := b.actOf(p, trace.StepDelivered)
		if p.Filter != nil {
			act.Language, act.Filter = string(p.Expression.Language), p.Expression.Text
		}
		b.history.Record(&act, p.Offset, result.Next)
	case result.served == servedOneByOne && out.Count > 0:
		act, now := b.actOf(p, trace.StepDelivered), b.clock()
		for m := range out.All {
			b.history.RecordAt(&act, m.QueueOffset(), m.QueueOffset()+1, now)
		}
	}
}

// readSelected is Store.Read for a pull that is served one by one. It records what f leaves out.
func (b *Broker) readSelected(p *Pull, out *Messages, result *Pulled, from int64, f filter.Filter) (next int64, err error) {
	result.served = servedOneByOne
	if next, err = b.store.Read(out, result.seen, from, f); f == nil || next-from == int64(out.Count) {
		return next, err
	}
	act, now := b.actOf(p, trace.StepFiltered), b.clock()
	act.Filter = p.Expression.Text
	for m := range out.All {
		b.history.RecordAt(&act, from, m.QueueOffset(), now)
		from = m.QueueOffset() + 1
	}
	b.history.RecordAt(&act, from, next, now)
	return next, err
}

// storeCommit stores the offset that a client has committed, and records the move.
func (b *Broker) storeCommit(d *store.Draft, group string, t *store.DraftTopic, queue int32, offset int64, who func() string) error {
	former, found, err := d.SwapOffset(bookmark.Key(group, t.ID, queue), offset)
	if err != nil || found && former == offset || b.config.Trace.NoHistory {
		return err
	}
	act := trace.Act{Topic: t.ID, Queue: queue, Group: group, Who: who()}
	b.history.RecordCommit(act, t, former, offset, found)
	return nil
}

// nameOf returns a client's id or, without a heartbeat, its address.
func (b *Broker) nameOf(client Client, group string) string {
	if id, isMember := b.members.ClientID(client, group); isMember {
		return id
	}
	if remote, tells := client.(interface{ Address() netip.AddrPort }); tells {
		return remote.Address().String()
	}
	return ""
}
