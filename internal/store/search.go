package store

import (
	"errors"
	"math"

	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/recordbatch"
)

// A search by key opens and reads no more than this.
const (
	maxSearchSegments = 16 << 10
	maxSearchReads    = 64 << 10
)

// ErrSearchTooWide says that a search ran out of budget before it found anything.
var ErrSearchTooWide = errors.New("the search covers too many messages; narrow its time range")

// KeySearch asks for a topic's messages with a key, stored from one time to another.
type KeySearch struct {
	Topic    *Topic
	Key      []byte
	From, To int64
	// UniqueID restricts the key to the messages' own ids.
	UniqueID bool
	// Accept has the last word on each match.
	Accept func(message.Stored) bool

	// These take the place of Topic and Accept, until visit has had enough.
	wanted func(topic uint32) bool
	visit  func(Found) (more bool)
	enough bool
	// reads is how much of the budget is spent.
	reads int
}

// Reach says how far back a search has come.
type Reach struct {
	// Since is the store time from which it has seen every message. It is 0 if it has
	// seen all that there have ever been.
	Since int64
	// Cut says that there are older messages still.
	Cut bool
}

// FindByKey adds the matching messages to out, newest first.
func (s *Store) FindByKey(out *Messages, search KeySearch) error {
	search.wanted = func(topic uint32) bool { return topic == search.Topic.ID }
	reach, err := s.search(out, &search)
	// RocketMQ's tools guess a time from an id, and that of a record has none.
	if position, mayBeID := recordbatch.PositionInID(search.Key); err == nil && mayBeID && search.UniqueID && out.Count == 0 {
		search.From = 0
		err = s.collectRecord(out, position, &search)
	}
	if err == nil && reach.Cut && out.Count == 0 {
		return ErrSearchTooWide
	}
	return err
}

// EachWithKey visits the messages that have a key, newest first. They are valid during the
// visit only. It asks wanted before it reads one, and the others cost none of the budget.
func (s *Store) EachWithKey(key []byte, wanted func(topic uint32) bool, visit func(Found) (more bool)) (Reach, error) {
	return s.search(&Messages{MaxCount: 1}, &KeySearch{Key: key, To: math.MaxInt64, wanted: wanted, visit: visit})
}

func (s *Store) search(out *Messages, search *KeySearch) (reach Reach, err error) {
	s.mu.RLock()
	newest := s.active.Number
	s.mu.RUnlock()
	hash, segments := message.Hash(search.Key), 0
	searchedFrom := int64(math.MaxInt64)
	reach.Since = s.config.Clock().UnixMilli()
	for number := newest; !out.Full(); number-- {
		segment, kept := s.segment(number)
		if !kept {
			if number < log.FirstSegment {
				reach.Since = 0
			}
			cut, err := s.findRescuedByKey(out, search, searchedFrom)
			return Reach{reach.Since, cut || search.enough}, err
		}
		if segment.LastTime != 0 && segment.LastTime < search.From {
			break
		}
		if segment.LastTime == 0 || segment.FirstTime > search.To {
			continue
		}
		offsets, err := s.candidates(number, search, hash, maxSearchReads-search.reads)
		if err == nil {
			err = s.collect(out, number, offsets, search)
		}
		if position, mayBeID := recordbatch.PositionInID(search.Key); err == nil && mayBeID && segment.FirstPosition <= position && position < searchedFrom {
			err = s.collectRecord(out, position, search)
		}
		if errors.Is(err, ErrExpired) {
			continue
		}
		if err != nil {
			return reach, err
		}
		if segments++; segments == maxSearchSegments || search.reads >= maxSearchReads || search.enough {
			return Reach{segment.LastTime, true}, nil
		}
		searchedFrom, reach.Since = segment.FirstPosition, segment.FirstTime
	}
	return reach, nil
}

func (s *Store) candidates(segment uint64, search *KeySearch, hash uint32, limit int) (offsets []uint32, err error) {
	if s.lacksKey(segment, hash) {
		return nil, nil
	}
	err = s.withIndex(segment, func(ix index.Index) error {
		if search.Topic != nil {
			if has, err := ix.HasTopic(search.Topic.ID); !has || err != nil {
				return err
			}
		}
		offsets = nil
		return ix.WithKey(hash, func(topic, offset uint32) bool {
			// A message may carry one key twice.
			if (len(offsets) == 0 || offsets[len(offsets)-1] != offset) && search.wanted(topic) {
				offsets = append(offsets, offset)
			}
			return len(offsets) < limit
		})
	})
	return offsets, err
}

// lacksKey spares most segments a place among the open indexes, which consumers need.
// A file with a fault is left to withIndex, which mends it.
func (s *Store) lacksKey(segment uint64, hash uint32) bool {
	s.mu.RLock()
	inMemory := s.builders[segment] != nil
	s.mu.RUnlock()
	if inMemory {
		return false
	}
	found, err := index.HasKey(s.config.FS, indexPath(s.config.Dir, segment), index.Identity{Group: s.log.Group(), Segment: segment}, hash)
	return !found && err == nil
}

func (search *KeySearch) matches(m message.Stored, topic uint32) bool {
	if search.enough || m.StoreTime() < search.From || m.StoreTime() > search.To || !search.hasKey(m) {
		return false
	}
	if search.visit != nil {
		search.enough = !search.visit(Found{m, topic})
		return false
	}
	return search.Accept(m)
}

func (search *KeySearch) hasKey(m message.Stored) bool {
	labels := m.Properties().Labels()
	if search.UniqueID {
		labels.Keys = nil
	}
	return labels.Has(search.Key)
}

// collect adds to out the matching messages among those at some offsets of a segment.
func (s *Store) collect(out *Messages, segment uint64, offsets []uint32, search *KeySearch) error {
	r := s.newReader()
	defer r.close()
	for _, offset := range offsets {
		if err := r.enter(segment); err != nil || search.isOver(out) {
			return err
		}
		search.reads++
		isBatch, err := r.seek(offset)
		if isBatch {
			err = r.searchBatch(out, search)
		} else if err == nil {
			var m message.Stored
			if m, err = r.load(out); m != nil && search.matches(m, r.topicID()) {
				out.take(m)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (search *KeySearch) isOver(out *Messages) bool {
	return out.Full() || search.enough || search.reads >= maxSearchReads
}

// collectRecord adds the record of a batch that the key is the id of. Only its copies are indexed under that.
func (s *Store) collectRecord(out *Messages, position int64, search *KeySearch) error {
	found, err := s.FindAt(position)
	if found.Message == nil || out.Full() || !search.wanted(found.Topic) {
		return err
	}
	if search.matches(found.Message, found.Topic) {
		out.Add(found.Message)
	}
	return nil
}
