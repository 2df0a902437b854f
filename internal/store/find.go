package store

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/message"
)

// A search by key opens and reads no more than this.
const (
	maxSearchSegments = 16 << 10
	maxSearchReads    = 64 << 10
)

// ErrSearchTooWide says that a search ran out of budget before it found anything.
var ErrSearchTooWide = errors.New("the search covers too many messages; narrow its time range")

// Found is a message that the caller owns.
type Found struct {
	// Message is nil if there is none.
	Message message.Stored
	Topic   uint32 // The id, which may be of a deleted topic.
}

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

	var offset uint32
	var exists bool
	err = s.withIndex(segment.Number, func(ix index.Index) (err error) {
		offset, exists, err = ix.AtPosition(uint32(distance))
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
	if found.Message, found.Topic, err = r.load(&Messages{}, offset); err == nil && found.Message.Position() != position {
		return Found{}, r.damaged(offset, misplaced)
	}
	return found, err
}

// KeySearch asks for a topic's messages with a key, stored from one time to another.
type KeySearch struct {
	Topic    *Topic
	Key      []byte
	From, To int64
	// UniqueID restricts the key to the messages' own ids.
	UniqueID bool
	// Accept has the last word on each match.
	Accept func(message.Stored) bool
}

// FindByKey adds the matching messages to out, newest first.
func (s *Store) FindByKey(out *Messages, search KeySearch) error {
	s.mu.RLock()
	newest := s.active.Number
	s.mu.RUnlock()
	hash, segments, reads := message.Hash(search.Key), 0, 0
	searchedFrom := int64(math.MaxInt64)
	for number := newest; !out.Full(); number-- {
		segment, kept := s.segment(number)
		if !kept {
			return s.findRescuedByKey(out, &search, searchedFrom)
		}
		if segment.LastTime != 0 && segment.LastTime < search.From {
			return nil
		}
		if segment.LastTime == 0 || segment.FirstTime > search.To {
			continue
		}
		offsets, err := s.candidates(number, search.Topic.ID, hash, maxSearchReads-reads)
		if err == nil {
			err = s.collect(out, number, offsets, search.matches)
		}
		if errors.Is(err, ErrExpired) {
			continue
		}
		if err != nil {
			return err
		}
		searchedFrom = segment.FirstPosition
		if segments, reads = segments+1, reads+len(offsets); segments == maxSearchSegments || reads >= maxSearchReads {
			if out.Count == 0 {
				return ErrSearchTooWide
			}
			break
		}
	}
	return nil
}

func (s *Store) candidates(segment uint64, topic, hash uint32, limit int) (offsets []uint32, err error) {
	err = s.withIndex(segment, func(ix index.Index) error {
		if has, err := ix.HasTopic(topic); !has || err != nil {
			return err
		}
		offsets = nil
		return ix.WithKey(hash, func(offset uint32) bool {
			// A message may carry one key twice.
			if len(offsets) == 0 || offsets[len(offsets)-1] != offset {
				offsets = append(offsets, offset)
			}
			return len(offsets) < limit
		})
	})
	return offsets, err
}

func (search *KeySearch) matches(m message.Stored, topic uint32) bool {
	if topic != search.Topic.ID || m.StoreTime() < search.From || m.StoreTime() > search.To {
		return false
	}
	labels := m.Properties().Labels()
	if search.UniqueID {
		labels.Keys = nil
	}
	return slices.ContainsFunc(slices.Collect(labels.SearchKeys), func(key []byte) bool { return bytes.Equal(key, search.Key) }) && search.Accept(m)
}

// collect adds to out the accepted messages among those at some offsets of a segment.
func (s *Store) collect(out *Messages, segment uint64, offsets []uint32, accept func(m message.Stored, topic uint32) bool) error {
	r := s.newReader()
	defer r.close()
	for _, offset := range offsets {
		if err := r.enter(segment); err != nil || out.Full() {
			return err
		}
		m, topic, err := r.load(out, offset)
		if m == nil {
			return err
		}
		if accept(m, topic) {
			out.take(m)
		}
	}
	return nil
}
