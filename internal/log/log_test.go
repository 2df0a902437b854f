package log_test

import (
	"bytes"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/sim/disk"
)

const dir = "/log"

// model is a log beside the entries that it should hold.
type model struct {
	disk    *disk.Disk
	log     *log.Log
	entries []log.Entry // From index 1, dropped ones too.
	term    uint64
}

func open(t *rapid.T, d *disk.Disk) *log.Log {
	l, err := log.Open(d, dir, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func same(a, b log.Entry) bool {
	return a.Index == b.Index && a.Term == b.Term && a.Type == b.Type && a.At == b.At && bytes.Equal(a.Data, b.Data)
}

func readAll(t *rapid.T, l *log.Log) (entries []log.Entry) {
	for index := l.FirstIndex(); index <= l.LastIndex(); index++ {
		e, err := l.Read(index)
		if err != nil {
			t.Fatal(err)
		}
		entries = append(entries, e)
	}
	return entries
}

// appendFrom also cuts the power at some of the append's file operations. What
// is left must be a prefix of the old log or of the new one, never a mix.
func (m *model) appendFrom(t *rapid.T, index uint64) {
	batch := make([]log.Entry, rapid.IntRange(1, 3).Draw(t, "count"))
	for i := range batch {
		size := rapid.SampledFrom([]int{0, 1, 700, 5000, 700, 5000, 70_000}).Draw(t, "size")
		batch[i] = log.Entry{Index: index + uint64(i), Term: m.term, Type: uint8(i), Data: bytes.Repeat([]byte{byte(m.term + index)}, size)}
		batch[i].StartsSegment = batch[i].Index > m.log.FirstIndex() && rapid.IntRange(0, 3).Draw(t, "roll") == 0
	}
	rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	if rapid.Bool().Draw(t, "direct") {
		m.log.AssumeUnreadFlood()
	}
	var cuts []*disk.Disk
	stop := m.disk.Intercept(func(disk.Op) error {
		if rng.IntN(4) == 0 {
			cuts = append(cuts, m.disk.PowerCut(rng))
		}
		return nil
	})
	if err := errors.Join(m.log.Write(batch), m.log.Sync()); err != nil {
		t.Fatal(err)
	}
	stop()
	old := m.entries
	m.entries = slices.Concat(old[:index-1], batch)

	for _, cut := range cuts {
		l := open(t, cut)
		got, first := readAll(t, l), l.FirstIndex()-1
		isPrefixOf := func(all []log.Entry) bool {
			return int(l.LastIndex()) <= len(all) && slices.EqualFunc(got, all[first:l.LastIndex()], same)
		}
		if l.LastIndex() < index-1 || !isPrefixOf(old) && !isPrefixOf(m.entries) {
			t.Fatalf("a power cut left entries up to %d that are neither the old nor the new ones", l.LastIndex())
		}
		l.Close()
	}
}

func (m *model) check(t *rapid.T) {
	first := m.log.FirstIndex()
	if !slices.EqualFunc(readAll(t, m.log), m.entries[first-1:], same) {
		t.Fatalf("the log has other entries from %d to %d", first, m.log.LastIndex())
	}
	for _, e := range m.entries {
		term, err := m.log.Term(e.Index)
		if e.Index < first-1 && !errors.Is(err, log.ErrDropped) || e.Index >= first-1 && term != e.Term {
			t.Fatalf("entry %d has term %d, want %d: %v", e.Index, term, e.Term, err)
		}
	}
	if _, err := log.Check(m.disk, dir, nil); err != nil {
		t.Fatal(err)
	}
}

func TestLogKeepsItsEntriesThroughOverwritesDropsAndPowerCuts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{disk: disk.New(), term: 1}
		m.log = open(t, m.disk)
		m.appendFrom(t, 1)
		t.Repeat(map[string]func(*rapid.T){
			"":       m.check,
			"append": func(t *rapid.T) { m.appendFrom(t, m.log.LastIndex()+1) },
			"overwrite": func(t *rapid.T) {
				m.term++
				m.appendFrom(t, rapid.Uint64Range(m.log.FirstIndex()+1, m.log.LastIndex()+1).Draw(t, "index"))
			},
			"drop": func(t *rapid.T) {
				keep := rapid.SampledFrom(m.entries).Draw(t, "entry").At.Segment
				if err := errors.Join(m.log.DropBefore(keep), m.log.MarkSynced(0)); err != nil {
					t.Fatal(err)
				}
			},
			"restart": func(t *rapid.T) {
				vote := log.Vote{Term: m.term, For: 1}
				if err := m.log.SaveVote(vote); err != nil {
					t.Fatal(err)
				}
				m.disk = m.disk.PowerCut(rand.New(rand.NewPCG(m.term, 0)))
				if m.log = open(t, m.disk); m.log.Vote() != vote {
					t.Fatalf("the vote is %+v", m.log.Vote())
				}
			},
		})
	})
}

// A log with any bytes changed must open with the entries that were written, or not at all.
func FuzzRecovery(f *testing.F) {
	f.Add(uint16(60), []byte{0xFF})
	f.Add(uint16(100), make([]byte, 512))
	f.Fuzz(func(t *testing.T, offset uint16, garbage []byte) {
		d, logger := disk.New(), slog.New(slog.DiscardHandler)
		l, err := log.Open(d, dir, logger)
		if err != nil {
			t.Fatal(err)
		}
		written := []log.Entry{{Index: 1, Term: 1, Data: []byte("first")}, {Index: 2, Term: 1, Data: []byte("second")}}
		if err := errors.Join(l.Write(written), l.Sync(), l.MarkSynced(0), l.Close()); err != nil {
			t.Fatal(err)
		}
		if d.Overwrite(l.Path(1), int64(offset), garbage) != nil {
			return
		}
		if l, err = log.Open(d, dir, logger); err != nil {
			return
		}
		defer l.Close()
		for _, want := range written {
			if got, err := l.Read(want.Index); err != nil || !same(got, want) {
				t.Fatalf("entry %d became %+v: %v", want.Index, got, err)
			}
		}
	})
}
