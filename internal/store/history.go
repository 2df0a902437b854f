package store

import (
	"encoding/binary"
	"math/bits"

	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/state"
)

// The history is rows that are written once, and deleted a chapter at a time. Each
// key is the chapter's number, what the row is about, and the row's position in the log.
var historyKey = state.NewKey('i')

// be spells numbers as Key.Number does, without its copy of the key.
var be = binary.BigEndian

// chapters has a row for each chapter that is kept, by its number.
const chapters Table[chapter] = 'j'

type chapter struct {
	Number uint64 `json:"number"`
	Began  int64  `json:"began"`
	Bytes  int64  `json:"bytes"`
}

const (
	// maxChapters bounds the places that a lookup has to try.
	maxChapters = 32
	// A chapter's size is saved this many times as it fills.
	sizeSteps = 64

	// A span is filed by its first offset, among those of about its length. So a lookup
	// passes over at most 1<<levelBits spans of one reader on each level.
	spansLetter = 's'
	levelBits   = 4
	levels      = 14
)

// Subject is what a row of the history is about.
type Subject struct {
	// Letter names the kind of row. It is not 's'.
	Letter byte
	Number uint64
}

func chapterKey(number uint64) state.Key { return chapters.Key().Number(number) }

func (s Subject) in(c chapter) state.Key {
	const longestKey = 35
	key := append(make(state.Key, 0, longestKey), historyKey...)
	return be.AppendUint64(append(be.AppendUint64(key, c.Number), s.Letter), s.Number)
}

// HistoryLimits bound the history. Its oldest chapter goes when either is passed.
type HistoryLimits struct{ Millis, Bytes int64 }

// chapterMillis is such that the count of chapters never ends the history before its time.
func (l HistoryLimits) chapterMillis() int64 { return l.Millis / (maxChapters - 2) }

// History writes the history for a leader. The draft's lock guards it.
type History struct {
	epoch     uint64
	chapters  []chapter // Oldest first.
	savedSize int64
}

// Put adds a row about a subject.
func (h *History) Put(d *Draft, limits HistoryLimits, about Subject, value []byte) error {
	return h.put(d, limits, value, about.in)
}

// PutSpan adds a row about a queue's offsets from first up to end.
func (h *History) PutSpan(d *Draft, limits HistoryLimits, topic uint32, queue int32, first, end int64, value []byte) error {
	level := min((bits.Len64(uint64(end-first-1))+levelBits-1)/levelBits, levels-1)
	return h.put(d, limits, value, func(c chapter) state.Key { return spanKey(c, index.QueueOf(topic, queue), level, first) })
}

func spanKey(c chapter, queue index.Queue, level int, first int64) state.Key {
	return be.AppendUint64(append(Subject{spansLetter, uint64(queue)}.in(c), byte(level)), uint64(first))
}

func (h *History) put(d *Draft, limits HistoryLimits, value []byte, keyIn func(chapter) state.Key) error {
	if err := h.load(d); err != nil {
		return err
	}
	if err := h.turn(d, limits); err != nil {
		return err
	}
	c, b := &h.chapters[len(h.chapters)-1], d.batch()
	key := be.AppendUint64(keyIn(*c), uint64(b.position)+uint64(len(b.data)-entryHeaderSize))
	// Nobody reads it from the draft, so it stays out of the overlay.
	d.appendRowRecord(kindPut, key, value)
	if c.Bytes += int64(len(key) + len(value)); c.Bytes-h.savedSize < limits.Bytes/maxChapters/sizeSteps {
		return nil
	}
	h.savedSize = c.Bytes
	return chapters.Put(d, chapterKey(c.Number), *c)
}

func (h *History) load(d *Draft) error {
	if h.epoch == d.epoch {
		return nil
	}
	all, err := chapters.All(d.store)
	if err == nil {
		*h = History{epoch: d.epoch, chapters: all}
	}
	return err
}

// turn begins a chapter if the last is full or old.
func (h *History) turn(d *Draft, limits HistoryLimits) error {
	next := chapter{Number: 1, Began: d.now}
	if count := len(h.chapters); count > 0 {
		last := h.chapters[count-1]
		if last.Bytes < limits.Bytes/maxChapters && d.now-last.Began < limits.chapterMillis() {
			return nil
		}
		next.Number = last.Number + 1
	}
	h.chapters, h.savedSize = append(h.chapters, next), 0
	if err := chapters.Put(d, chapterKey(next.Number), next); err != nil {
		return err
	}
	return h.Trim(d, limits)
}

// Trim deletes the chapters that are past the limits.
func (h *History) Trim(d *Draft, limits HistoryLimits) error {
	if err := h.load(d); err != nil {
		return err
	}
	horizon := d.store.trusted.Load() - limits.Millis
	for len(h.chapters) > maxChapters || len(h.chapters) > 1 && h.chapters[0].Began+limits.chapterMillis() < horizon {
		d.appendRowRecord(kindDeletePrefix, historyKey.Number(h.chapters[0].Number), nil)
		d.Delete(chapterKey(h.chapters[0].Number))
		h.chapters = h.chapters[1:]
	}
	return nil
}

// Chronicle reads the history as it was when it was opened, or later.
type Chronicle struct {
	store    *Store
	chapters []chapter
}

// Chronicle opens the applied history.
func (s *Store) Chronicle() (Chronicle, error) {
	all, err := chapters.All(s)
	return Chronicle{s, all}, err
}

// Since returns the time before which rows have been deleted, or 0 if none has.
func (c Chronicle) Since() int64 {
	if len(c.chapters) == 0 || c.chapters[0].Number == 1 {
		return 0
	}
	return c.chapters[0].Began
}

// HistoryVisit is called with a row that it may not keep, and a number that rises in
// the order in which rows were written.
type HistoryVisit func(order uint64, value []byte) (more bool)

// About visits the rows about a subject, oldest first.
func (c Chronicle) About(subject Subject, visit HistoryVisit) error {
	ranges := make([]state.Range, len(c.chapters))
	for i, chapter := range c.chapters {
		ranges[i] = state.RangeOf(subject.in(chapter))
	}
	return c.scan(ranges, visit)
}

// Spans visits the rows that cover an offset of a queue, and some that end before it.
func (c Chronicle) Spans(topic uint32, queue int32, offset int64, visit HistoryVisit) error {
	id, ranges := index.QueueOf(topic, queue), make([]state.Range, 0, len(c.chapters)*levels)
	for _, chapter := range c.chapters {
		for level := range levels {
			first := max(offset+1-1<<(level*levelBits), 0)
			ranges = append(ranges, state.Range{From: spanKey(chapter, id, level, first), End: spanKey(chapter, id, level, offset+1)})
		}
	}
	return c.scan(ranges, visit)
}

func (c Chronicle) scan(ranges []state.Range, visit HistoryVisit) error {
	return c.store.state.ScanRanges(ranges, func(key state.Key, value []byte) bool { return visit(key.NumberAt(len(key)-8), value) })
}
