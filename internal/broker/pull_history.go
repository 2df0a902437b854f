package broker

import (
	"cmp"
	"net/netip"

	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/metrics"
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
	case b.history.IsOff():
	case result.served == servedByFilter && result.Next > p.Offset:
		act := b.actOf(p, trace.StepDelivered)
		if p.Filter != nil {
			act.Language, act.Filter = string(p.Expression.Language), p.Expression.Text
		}
		b.history.Record(&act, p.Offset, result.Next)
	case result.served == servedOneByOne && out.Count > 0:
		act, now := b.actOf(p, trace.StepDelivered), b.Now()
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
	act, now := b.actOf(p, trace.StepFiltered), b.Now()
	act.Filter = p.Expression.Text
	for m := range out.All {
		b.history.RecordAt(&act, from, m.QueueOffset(), now)
		from = m.QueueOffset() + 1
	}
	b.history.RecordAt(&act, from, next, now)
	return next, err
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

// Fetched takes note that the offsets from first up to end are on their way to a Kafka
// client. The group is empty if it is not known.
func (b *Broker) Fetched(group, who string, q QueueName, first, end int64, bytes int) {
	b.config.Metrics.Delivered(cmp.Or(group, metrics.NoGroup), q.Topic, int(end-first), bytes)
	if t := b.store.Topic(q.Topic); t != nil && group != "" {
		b.history.Record(&trace.Act{Topic: t.ID, Queue: q.Queue, Group: group, Kind: trace.StepDelivered, Who: who}, first, end)
	}
}
