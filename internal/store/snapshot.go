package store

import (
	"io"
	"slices"

	"github.com/apogeemq/apogee/internal/frame"
	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/state"
)

const (
	copyVersion = 1
	maxPinned   = 16
)

// manifest opens a copy of a store. The segments that are not skipped follow it, and then the state.
type manifest struct {
	Version uint32
	Group   uint64
	// Segments end with the part of the active one that is applied.
	Segments []Segment
	Skipped  Span
}

// Span is the closed segments from First up to End.
type Span struct{ First, End uint64 }

func (s Span) has(number uint64) bool { return s.First <= number && number < s.End }

// Snapshot is a store as of one entry. The segments that it has yet to send outlast
// retention, up to maxPinned of them, and the last one until it is released.
type Snapshot struct {
	store    *Store
	rows     *state.Snapshot
	first    uint64
	segments []Segment
}

// Snapshot must be called between two applies. The result must be sent once and then released.
func (s *Store) Snapshot() *Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	active := s.active
	active.Size = max(active.Size, log.EmptySize())
	snapshot := &Snapshot{s, s.state.Snapshot(), s.firstSegment(), append(slices.Clone(s.closed), active)}
	s.pins[snapshot] = true
	return snapshot
}

// Send writes a copy for Receive, without the closed segments that the receiver has.
func (s *Snapshot) Send(w io.Writer, has Span) error {
	defer s.rows.Close()
	has.End = min(has.End, s.segments[len(s.segments)-1].Number)
	if err := frame.WriteJSON(w, manifest{copyVersion, s.store.log.Group(), s.segments, has}); err != nil {
		return err
	}
	for _, segment := range s.segments {
		if s.pin(segment.Number); has.has(segment.Number) {
			continue
		}
		if err := s.sendSegment(w, segment); err != nil {
			return err
		}
	}
	return s.rows.Send(w)
}

func (s *Snapshot) pin(first uint64) {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	s.first = first
	nap.Wake(s.store.keeper.trimmed)
}

// sendSegment looks for damage first, since only this end can have it mended.
func (s *Snapshot) sendSegment(w io.Writer, segment Segment) error {
	l := s.store.log
	if segment != s.segments[len(s.segments)-1] {
		if err := l.Scan(segment.Number, nil); err != nil {
			l.Suspect(segment.Number)
			return err
		}
	}
	return l.Send(w, segment.Number, segment.Size)
}

// Release lets retention go on.
func (s *Snapshot) Release() {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	delete(s.store.pins, s)
	nap.Wake(s.store.keeper.trimmed)
}
