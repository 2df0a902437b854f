package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

const (
	// These are sizes of the history's rows before they are compressed.
	defaultMaxHistory, minMaxHistory = 4 << 30, 1 << 20
	// historyMargin keeps deliveries on record while their segment waits to expire.
	historyMargin = 2 * time.Hour

	// Spans are saved every second. When there are more than this many for each
	// second, they gather for longer, so that the cost does not grow with the queues.
	spansPerSecond = 500
	slowestSave    = 15
	// saveStep is how many one change takes, while sends wait for the draft.
	saveStep = 128
)

// The subjects of the history's rows.
const (
	notesByPosition  = 'n'
	straysByKey      = 'k'
	straysByPosition = 'p'
	sendersByHost    = 'h'
)

// history is what the broker keeps in memory on the way to the store's history.
// Nothing waits for it, and no request fails because of it.
type history struct {
	acts    trace.Recorder
	senders senders
	rows    store.History // The draft's lock guards it.

	keptOut, expiring allowance

	stamping sync.Once
	stamp    message.Properties
}

func (b *Broker) historyLimits() store.HistoryLimits {
	return store.HistoryLimits{Millis: (b.config.Retention + historyMargin).Milliseconds(), Bytes: cmp.Or(b.config.Trace.MaxHistory, defaultMaxHistory)}
}

// Record notes, for messages' journeys, that an act covered the offsets from first
// up to end. It waits for nothing, and may be called inside a change.
func (b *Broker) Record(act *trace.Act, first, end int64) {
	if b.config.Trace.NoHistory {
		return
	}
	short := *act
	short.Filter = shortFilter(act.Filter)
	b.history.acts.Add(&short, first, end, b.clock())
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

func (b *Broker) keepHistory(ctx context.Context) {
	h, seconds := &b.history, 0
	h.acts.Break(b.clock()) // The last leader may not have saved all.
	b.everySecond(ctx, nil, func() error {
		h.keptOut.refill()
		h.expiring.refill()
		spans, crowded := h.acts.Waiting()
		if seconds++; !crowded && spans > seconds*spansPerSecond && seconds < slowestSave {
			return nil
		}
		seconds = 0
		_, err := b.saveHistory()
		return err
	})
}

// SaveHistory logs the acts that are only in memory. It is for a leader that is about to stop.
func (b *Broker) SaveHistory() {
	const patience = time.Second
	commit, err := b.saveHistory()
	if err != nil {
		return // Only a leader has anything to save.
	}
	done := make(chan struct{})
	commit.Then(func(error) { close(done) })
	select {
	case <-done:
	case <-time.After(patience):
	}
}

func (b *Broker) saveHistory() (*Commit, error) {
	for left, _ := b.history.acts.Waiting(); left > 0; left -= saveStep {
		_, err := b.store.Change(func(d *store.Draft) error {
			b.saveSpans(d, b.history.acts.Take(saveStep))
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return b.store.Change(func(d *store.Draft) error {
		if !d.Leads() {
			return nil
		}
		b.saveSenders(d)
		return b.history.rows.Trim(d, b.historyLimits())
	})
}

// mayRecord leaves the last room on a disk to offsets.
func (b *Broker) mayRecord(d *store.Draft) bool {
	return d.Leads() && !b.config.Disk.Full() && !b.config.Trace.NoHistory
}

func (b *Broker) saveSpans(d *store.Draft, spans []*trace.Span) {
	if len(spans) > 0 && !b.mayRecord(d) {
		b.history.acts.Break(b.clock())
		return
	}
	b.putSpans(d, spans)
}

func (b *Broker) putSpans(d *store.Draft, spans []*trace.Span) {
	var row []byte
	for _, s := range spans {
		first, end := s.Bounds()
		row = s.Append(row[:0])
		b.checkHistory(b.history.rows.PutSpan(d, b.historyLimits(), s.Topic, s.Queue, first, end, row))
	}
}

func (b *Broker) checkHistory(err error) {
	if err != nil {
		b.history.acts.Break(b.clock())
		b.warnings.Do(func() { b.config.Log.Error("the history of messages cannot be written", "error", err) })
	}
}

// putHistory adds a row, as part of a change that goes on without it.
func (b *Broker) putHistory(d *store.Draft, value any, subjects ...store.Subject) {
	if !d.Leads() || b.config.Trace.NoHistory {
		return
	}
	row, err := json.Marshal(value)
	for i := 0; i < len(subjects) && err == nil; i++ {
		err = b.history.rows.Put(d, b.historyLimits(), subjects[i], row)
	}
	b.checkHistory(err)
}

// note records a step that leaves no message behind, in the same entry as the step itself.
func (b *Broker) note(d *store.Draft, position int64, step trace.Step) {
	step.Time = trace.TimeOf(d.Now())
	b.putHistory(d, step, store.Subject{Letter: notesByPosition, Number: uint64(position)})
}

// allowance bounds the rate of rows that only clients' faults cause. Its zero value is full.
type allowance struct{ spent atomic.Int64 }

// An allowance counts rows of about 500 bytes. At this rate they do not crowd out the deliveries.
const burst, rowsPerSecond = 32 << 10, 100

func (a *allowance) isLeft() bool { return a.spent.Load() < burst }

func (a *allowance) take(cost int) bool {
	left := a.isLeft()
	if left {
		a.spent.Add(int64(cost))
	}
	return left
}

func (a *allowance) refill() { a.spent.Add(-min(rowsPerSecond, a.spent.Load())) }
