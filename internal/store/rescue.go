package store

import (
	"errors"
	"slices"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/state"
)

// Messages that are still held when their segment is to go are copied into the
// state, under the same position. Each replica does so for itself.
var (
	rescuedKey     = state.NewKey('B') // By position: the topic's id and the message.
	rescuedKeysKey = state.NewKey('K') // By key hash and position: the topic's id.
	rescuedUpToKey = state.NewKey('U') // One row: the position that copying has reached.
)

// One step of a rescue is small enough not to hold up apply.
const (
	rescueCount = 512
	rescueBytes = 1 << 20
)

// Rescue copies the held messages out of the closed segments before keep. Applying
// a trim does so too; a leader calls it first, so that sends do not wait for it.
func (s *Store) Rescue(keep uint64) error {
	s.rescuing.Lock()
	defer s.rescuing.Unlock()
	kept, ok := s.segment(keep)
	for ok && s.rescuedUpTo < kept.FirstPosition {
		if err := s.rescueSome(kept.FirstPosition); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) rescueSome(end int64) error {
	var positions []int64
	from, size := s.rescuedUpTo, 0
	err := s.ScanHeld(from, end, func(h Held) bool {
		if len(positions) == rescueCount || size >= rescueBytes {
			end = h.Position
			return false
		}
		positions, size = append(positions, h.Position), size+int(h.Size)
		return true
	})
	if err == nil && len(positions) > 0 {
		// The disk's reserve has room for the copies of one segment only.
		err = s.deleteTrimmed()
	}
	if err != nil {
		return err
	}
	copies := make(map[int64]Found, len(positions))
	for _, position := range positions {
		found, err := s.fromLog(position)
		if env.IsPermanent(err) {
			s.config.Log.Error("a held message is lost with its segment", "position", position, "error", err)
		} else if err != nil {
			return err
		}
		copies[position] = found
	}

	// Apply deletes a copy with its hold, so look again while it cannot run.
	s.writing.Lock()
	defer s.writing.Unlock()
	batch := s.state.NewBatch()
	err = s.ScanHeld(from, end, func(h Held) bool {
		if found := copies[h.Position]; found.Message != nil {
			batch.Put(rescuedKey.Number(uint64(h.Position)), append(le.AppendUint32(nil, found.Topic), found.Message...))
			eachKeyRow(found.Message, func(key state.Key) { batch.Put(key, le.AppendUint32(nil, found.Topic)) })
		}
		return true
	})
	if err == nil {
		s.rescuedUpTo = end
		batch.Put(rescuedUpToKey, le.AppendUint64(nil, uint64(end)))
	}
	return errors.Join(err, batch.Commit())
}

func eachKeyRow(m message.Stored, visit func(state.Key)) {
	for key := range m.Properties().Labels().SearchKeys {
		visit(rescuedKeysKey.Number(uint64(message.Hash(key))).Number(uint64(m.Position())))
	}
}

func (s *Store) fromState(position int64) (Found, error) {
	value, err := s.state.Get(rescuedKey.Number(uint64(position)))
	if value == nil {
		return Found{}, err
	}
	return Found{value[4:], le.Uint32(value)}, nil
}

// forgetRescued deletes the copy of a message whose hold has ended.
func (s *Store) forgetRescued(position int64) error {
	if position >= s.rescuedUpTo {
		return nil
	}
	found, err := s.fromState(position)
	if found.Message != nil {
		s.stateBatch().Delete(rescuedKey.Number(uint64(position)))
		eachKeyRow(found.Message, s.stateBatch().Delete)
	}
	return err
}

// findRescuedByKey goes on where the search of the segments ends, and reports whether it left some out.
func (s *Store) findRescuedByKey(out *Messages, search *KeySearch, before int64) (cut bool, err error) {
	var positions []int64
	prefix := rescuedKeysKey.Number(uint64(message.Hash(search.Key)))
	err = s.state.ScanRange(prefix, prefix.Number(uint64(before)), func(key state.Key, topic []byte) bool {
		if search.wanted(le.Uint32(topic)) {
			positions = append(positions, int64(key.NumberAt(len(prefix))))
		}
		return len(positions) < maxSearchReads
	})
	for _, position := range slices.Backward(positions) {
		if err != nil || out.Full() {
			break
		}
		var found Found
		if found, err = s.fromState(position); found.Message != nil && search.matches(found.Message, found.Topic) {
			out.Add(found.Message)
		}
	}
	return len(positions) == maxSearchReads, err
}
