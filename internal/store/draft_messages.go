package store

import (
	"net/netip"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/recordbatch"
)

// Append adds a message to the end of a queue and returns its position.
func (d *Draft) Append(t *DraftTopic, queue int32, m *message.Message) int64 {
	t.ends[queue]++
	return d.appendMessage(t, queue, t.ends[queue]-1, m)
}

func (d *Draft) appendMessage(t *DraftTopic, queue int32, offset int64, m *message.Message) int64 {
	b, start := d.beginRecord(kindMessage, t.ID)
	stamp := message.Stamp{Topic: t.Name, Queue: queue, QueueOffset: offset, Position: b.positionAt(start), StoreTime: d.now}
	b.data = message.Append(b.data, m, &stamp)
	endRecord(b.data[start:])
	d.lastStamped, b.hasMessages = d.now, true
	return stamp.Position
}

// AppendBatch adds a batch's records to the end of a queue, as one record of the log.
// If its producer is idempotent, Sequence must have been asked in this change.
func (d *Draft) AppendBatch(t *DraftTopic, queue int32, records *recordbatch.Checked, from netip.AddrPort) {
	b, start := d.beginRecord(kindBatch, t.ID)
	stamp := recordbatch.Stamp{
		Topic: t.Name, Queue: queue, QueueOffset: t.ends[queue], Position: b.positionAt(start), StoreTime: d.now,
		Origin: d.store.log.Group() ^ uint64(d.now)*0x9E3779B97F4A7C15, BornHost: from,
	}
	b.data = records.AppendStored(b.data, &stamp)
	endRecord(b.data[start:])
	t.ends[queue] += int64(records.Count())
	d.lastStamped, b.hasMessages = d.now, true
	if p := records.Producer(); p.ID >= 0 {
		d.sequences[keyOf(t.ID, queue, p)].add(p.Epoch, Sequenced{p.Sequence, int32(records.Count()), stamp.QueueOffset, stamp.Position})
	}
}

func (b *batch) positionAt(start int) int64 { return b.position + int64(start-entryHeaderSize) }
