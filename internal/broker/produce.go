package broker

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"net/netip"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/history"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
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
	Gaps *Gaps

	checked recordbatch.Checked
	send    Send
}

// Produce stores a batch, unless it repeats an earlier one, and returns the offset of its
// first record. Besides the errors of a send it has those of recordbatch.
func (b *Broker) Produce(p *Produce) (offset int64, commit *Commit, err error) {
	defer p.checked.Release()
	if err := b.store.Decoder().Check(p.Batch, &p.checked); err != nil {
		return 0, nil, err
	}
	p.send.Caller, p.send.Topic = p.Caller, p.Topic
	b.noteSender(&p.send, p.Host, p.Client[:min(len(p.Client), naming.MaxClientIDSize)])
	commit, err = b.changeMessages(func(d *store.Draft) (err error) {
		offset, err = b.storeBatch(d, p)
		return err
	})
	// A producer sends a batch that is out of sequence again by itself.
	if err != nil && !errors.Is(err, ErrOutOfSequence) && isWorthNoting(p.Topic, err) {
		b.noteRefusedBatch(p, err)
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
		if first, err := p.firstAttempt(known); err != nil {
			return 0, err
		} else if first != nil {
			b.noteResentBatch(d, p, first)
			return first.Offset, nil
		}
	}
	offset = t.End(p.Queue)
	d.AppendBatch(t, p.Queue, &p.checked, p.Host)
	b.config.Metrics.Sent(t.Name, p.checked.Count(), len(p.Batch))
	return offset, nil
}

// firstAttempt returns the batch that this one repeats, or nil if it is its producer's next.
func (p *Produce) firstAttempt(known *store.Sequence) (*store.Sequenced, error) {
	from, count := p.checked.Producer(), p.checked.Count()
	earlier, due := known.Batches(), int32(0)
	switch {
	case len(earlier) == 0: // It is new, or has been idle for so long that it is forgotten.
		var overtakes bool
		if due, overtakes = p.Gaps.before(p.Topic, p.Queue, from); !overtakes {
			return nil, nil
		}
	case from.Epoch < known.Epoch:
		return nil, fmt.Errorf("%w: producer %d has gone on from epoch %d to %d", ErrOldEpoch, from.ID, from.Epoch, known.Epoch)
	case from.Epoch == known.Epoch:
		for i, batch := range earlier {
			if batch.Sequence == from.Sequence && int(batch.Count) == count {
				return &earlier[i], nil
			}
			due = (batch.Sequence + batch.Count) & math.MaxInt32
		}
	}
	if from.Sequence != due {
		return nil, fmt.Errorf("%w: producer %d sent %d where %d is due; send the earlier batches first", ErrOutOfSequence, from.ID, from.Sequence, due)
	}
	return nil, nil
}

func (b *Broker) noteResentBatch(d *store.Draft, p *Produce, first *store.Sequenced) {
	b.config.Metrics.Duplicate(p.Topic, int(first.Count))
	for i := range min(int64(first.Count), history.MaxPerChange) {
		if !b.history.NoteResent(d, first.Position+i, p.Host) {
			return
		}
	}
}

// noteRefusedBatch lets the keys of a batch's first records tell why they are missing.
func (b *Broker) noteRefusedBatch(p *Produce, refusal error) {
	var records recordbatch.Opened
	var expander recordbatch.Expander
	if !b.history.TakesRefusals() || b.store.Decoder().Open(p.checked.Batch, &records) != nil {
		return
	}
	refused := Send{Topic: p.Topic}
	for delta := range min(p.checked.Count(), history.MaxPerChange) {
		if r := records.Record(delta); len(r.Key) > 0 {
			refused.Messages = append(refused.Messages, message.Message{
				Body: r.Value, Properties: bytes.Clone(expander.Properties(&r)), BornTime: max(r.Timestamp, 0), BornHost: p.Host,
			})
		}
	}
	b.noteRefusal(&refused, refusal)
}
