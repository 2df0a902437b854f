package broker

import (
	"bytes"
	"fmt"
	"net/netip"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/history"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/recent"
	"github.com/apogeemq/apogee/internal/recordbatch"
	"github.com/apogeemq/apogee/internal/store"
)

// Produce asks to store a record batch whole. One that is used again allocates nothing.
type Produce struct {
	// Caller has been allowed the batch already, and is only recorded, like Host and Client.
	Caller *auth.Caller
	Host   netip.AddrPort
	Client string
	Topic  string
	Queue  int32
	// Batch is as it was sent. It may be changed, and is not kept.
	Batch []byte
	// Gaps are those of the connection, if there is one.
	Gaps *recent.Gaps

	checked recordbatch.Checked
	noted   history.LastSender
}

// Produce stores a batch, unless it repeats an earlier one, and returns the offset of its
// first record. Besides the errors of a send it has those of recordbatch.
func (b *Broker) Produce(p *Produce) (offset int64, commit *Commit, err error) {
	defer p.checked.Release()
	if err := b.store.Decoder().Check(p.Batch, &p.checked); err != nil {
		return 0, nil, err
	}
	if !b.history.Knows(&p.noted, p.Host, "") {
		clientID := p.Client[:min(len(p.Client), naming.MaxClientIDSize)]
		b.history.NoteSender(p.Host, "", b.Accounts().NameOf(p.Caller), func() string { return clientID })
	}
	commit, err = b.changeMessages(func(d *store.Draft) (err error) {
		offset, err = b.storeBatch(d, p)
		return err
	})
	if err != nil {
		b.noteRefusal(p.Topic, err, func() []message.Message { return b.keyedRecords(p) })
	}
	return offset, commit, err
}

func (b *Broker) storeBatch(d *store.Draft, p *Produce) (offset int64, err error) {
	if !d.Leads() {
		return 0, ErrUnavailable
	}
	if naming.IsGroupTopic(p.Topic) || naming.IsSharedTraceTopic(p.Topic) {
		return 0, fmt.Errorf("%w: topic %.127s is for retries, dead letters or traces, and takes no record batches", ErrForbidden, p.Topic)
	}
	if p.Queue < 0 {
		return 0, fmt.Errorf("%w: a record batch must name its queue, and %d is none", ErrNoQueue, p.Queue)
	}
	t, err := b.sendTarget(d, p.Topic, &p.Queue)
	if err != nil {
		return 0, err
	}
	if t.Dedup.Property != "" {
		return 0, fmt.Errorf("%w: topic %s stores one message for each %s, and a record batch is stored whole; switch its dedup off, or use another topic",
			ErrIllegalMessage, t.Name, t.Dedup.Property)
	}
	if from := p.checked.Producer(); from.ID >= 0 {
		known, err := d.Sequence(t, p.Queue, from)
		if err != nil {
			return 0, err
		}
		if first, err := p.Gaps.FirstAttempt(known, p.Topic, p.Queue, from, p.checked.Count()); err != nil {
			return 0, err
		} else if first != nil {
			b.noteResent(d, p.Topic, p.Host, int(first.Count), firstPositions(first))
			return first.Offset, nil
		}
	}
	offset = t.End(p.Queue)
	d.AppendBatch(t, p.Queue, &p.checked, p.Host)
	b.config.Metrics.Sent(t.Name, p.checked.Count(), len(p.Batch))
	return offset, nil
}

// keyedRecords returns, as messages, those of a batch's first records that somebody could look for.
func (b *Broker) keyedRecords(p *Produce) (messages []message.Message) {
	var records recordbatch.Opened
	var expander recordbatch.Expander
	if b.store.Decoder().Open(p.checked.Batch, &records) != nil {
		return nil
	}
	for delta := range min(p.checked.Count(), history.MaxPerChange) {
		if r := records.Record(delta); len(r.Key) > 0 {
			messages = append(messages, message.Message{
				Body: r.Value, Properties: bytes.Clone(expander.Properties(&r)), BornTime: max(r.Timestamp, 0), BornHost: p.Host,
			})
		}
	}
	return messages
}

func firstPositions(batch *store.Sequenced) []int64 {
	positions := make([]int64, min(batch.Count, history.MaxPerChange))
	for i := range positions {
		positions[i] = batch.Position + int64(i)
	}
	return positions
}
