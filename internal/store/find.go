package store

import (
	"errors"
	"math"
	"sort"

	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/message"
)

// Found is a message that the caller owns.
type Found struct {
	// Message is nil if there is none.
	Message message.Stored
	Topic   uint32 // The id, which may be of a deleted topic.
}

// End returns the position of the record after the message, in the same entry.
func (f Found) End() int64 { return f.Message.Position() + recordHeaderSize + int64(len(f.Message)) }

// FindAt returns the message that starts exactly at a position. Only the index is
// believed, since a body can imitate a record.
func (s *Store) FindAt(position int64) (Found, error) {
	found, err := s.fromLog(position)
	if errors.Is(err, ErrExpired) {
		return s.fromState(position)
	}
	return found, err
}

func (s *Store) fromLog(position int64) (found Found, err error) {
	s.mu.RLock()
	segment := s.active
	if after := sort.Search(len(s.closed), func(i int) bool { return s.closed[i].FirstPosition > position }); position < segment.FirstPosition && after > 0 {
		segment = s.closed[after-1]
	}
	s.mu.RUnlock()
	if position < segment.FirstPosition {
		return found, ErrExpired
	}
	distance := position - segment.FirstPosition
	if distance > math.MaxUint32 {
		return found, nil
	}

	var offset, before uint32
	var exists bool
	err = s.withIndex(segment.Number, func(ix index.Index) (err error) {
		offset, before, exists, err = ix.AtPosition(uint32(distance))
		return err
	})
	if !exists || err != nil {
		return found, err
	}
	r := s.newReader()
	defer r.close()
	if err := r.enter(segment.Number); err != nil {
		return found, err
	}
	isBatch, err := r.seek(offset)
	switch found.Topic = r.topicID(); {
	case err != nil:
	case isBatch:
		found.Message, err = r.loadFromBatch(int(before))
	case before == 0:
		found.Message, err = r.load(&Messages{})
	}
	if found.Message == nil {
		return Found{}, err
	}
	if found.Message.Position() != position {
		return Found{}, r.damaged(misplaced)
	}
	return found, nil
}

// SegmentStart returns the first position of a segment, if that is kept.
func (s *Store) SegmentStart(number uint64) (position int64, kept bool) {
	segment, kept := s.segment(number)
	return segment.FirstPosition, kept
}
