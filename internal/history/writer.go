// Package history writes down what happens to messages: deliveries as ranges, who
// sent from where, and what is known of messages that are not in the log. Nothing
// waits for it, and no request fails because of it.
package history

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

const (
	// MinSize and the default are sizes of the rows before they are compressed.
	MinSize, defaultSize = 1 << 20, 4 << 30
	// retentionMargin keeps deliveries on record while their segment waits to expire.
	retentionMargin = 2 * time.Hour

	// Spans are saved every second. When there are more than this many for each
	// second, they gather for longer, so that the cost does not grow with the queues.
	spansPerSecond = 500
	slowestSave    = 15
	// MaxPerChange is how many one change takes, while sends wait for the draft.
	MaxPerChange = 128
)

// The subjects of the history's rows.
const (
	notesByPosition  = 'n'
	straysByKey      = 'k'
	straysByPosition = 'p'
	sendersByHost    = 'h'
)

// Config holds the settings, and what a writer needs of the broker.
type Config struct {
	Off bool
	// MaxSize is in bytes, and 0 means the default. Retention is that of the messages.
	MaxSize   int64
	Retention time.Duration

	DiskFull func() bool
	Clock    env.Clock
	Log      *slog.Logger
}

// Writer gathers in memory what is on the way to the store's history.
type Writer struct {
	config Config
	limits store.HistoryLimits
	store  *store.Store

	acts    trace.Recorder
	senders senders
	rows    store.History // The draft's lock guards it.
	unsaved int           // Seconds since Tick has saved.

	keptOut, expiring allowance
	warnings          rate.Sometimes
}

// NewWriter returns a writer. A leader must call Begin, and then Tick.
func NewWriter(s *store.Store, config Config) *Writer {
	limits := store.HistoryLimits{Millis: (config.Retention + retentionMargin).Milliseconds(), Bytes: cmp.Or(config.MaxSize, defaultSize)}
	return &Writer{config: config, limits: limits, store: s, warnings: rate.Sometimes{First: 10, Interval: time.Minute}}
}

// IsOff reports whether nothing is recorded.
func (w *Writer) IsOff() bool { return w.config.Off }

func (w *Writer) clock() int64 { return w.config.Clock().UnixMilli() }

// Begin marks a gap, since the last leader may not have saved all.
func (w *Writer) Begin() { w.acts.Break(w.clock()) }

// Tick must be called once a second.
func (w *Writer) Tick() error {
	w.keptOut.refill()
	w.expiring.refill()
	spans, crowded := w.acts.Waiting()
	if w.unsaved++; !crowded && spans > w.unsaved*spansPerSecond && w.unsaved < slowestSave {
		return nil
	}
	w.unsaved = 0
	_, err := w.save()
	return err
}

// SaveQueues saves the senders and what has happened in some queues, for a reader to find.
// Its success also proves that no other leader knows more.
func (w *Writer) SaveQueues(queues map[index.Queue]bool) error {
	return w.store.ChangeAndWait(func(d *store.Draft) error {
		w.saveSenders(d)
		w.saveSpans(d, w.acts.TakeOf(func(act *trace.Act) bool { return queues[index.QueueOf(act.Topic, act.Queue)] }))
		return nil
	})
}

// Save logs the acts that are only in memory. It is for a leader that is about to stop.
func (w *Writer) Save() {
	const patience = time.Second
	commit, err := w.save()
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

func (w *Writer) save() (*store.Commit, error) {
	for left, _ := w.acts.Waiting(); left > 0; left -= MaxPerChange {
		_, err := w.store.Change(func(d *store.Draft) error {
			w.saveSpans(d, w.acts.Take(MaxPerChange))
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return w.store.Change(func(d *store.Draft) error {
		if !d.Leads() {
			return nil
		}
		w.saveSenders(d)
		return w.rows.Trim(d, w.limits)
	})
}

// mayRecord leaves the last room on a disk to offsets.
func (w *Writer) mayRecord(d *store.Draft) bool {
	return d.Leads() && !w.config.DiskFull() && !w.config.Off
}

func (w *Writer) saveSpans(d *store.Draft, spans []*trace.Span) {
	if len(spans) > 0 && !w.mayRecord(d) {
		w.acts.Break(w.clock())
		return
	}
	w.putSpans(d, spans)
}

func (w *Writer) putSpans(d *store.Draft, spans []*trace.Span) {
	var row []byte
	for _, s := range spans {
		first, end := s.Bounds()
		row = s.Append(row[:0])
		w.check(w.rows.PutSpan(d, w.limits, s.Topic, s.Queue, first, end, row))
	}
}

func (w *Writer) check(err error) {
	if err != nil {
		w.acts.Break(w.clock())
		w.warnings.Do(func() { w.config.Log.Error("the history of messages cannot be written", "error", err) })
	}
}

// put adds a row, as part of a change that goes on without it.
func (w *Writer) put(d *store.Draft, value any, subjects ...store.Subject) {
	if !d.Leads() || w.config.Off {
		return
	}
	row, err := json.Marshal(value)
	for i := 0; i < len(subjects) && err == nil; i++ {
		err = w.rows.Put(d, w.limits, subjects[i], row)
	}
	w.check(err)
}

// Note records a step that leaves no message behind, in the same entry as the step itself.
func (w *Writer) Note(d *store.Draft, position int64, step trace.Step) {
	step.Time = trace.TimeOf(d.Now())
	w.put(d, step, store.Subject{Letter: notesByPosition, Number: uint64(position)})
}
