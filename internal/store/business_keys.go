package store

import (
	"context"
	"errors"

	"github.com/zeebo/xxh3"

	"github.com/apogeemq/apogee/internal/state"
)

// The rows of topics that have Dedup.
var keyUsesKey = state.NewKey('v') // By topic id and the Digest of a key: KeyUse.

// KeyLedgers has a row for each topic that may have keys, by its id.
const KeyLedgers Table[KeyLedger] = 'w'

// KeyLedger counts the messages that a topic's Dedup has kept out.
type KeyLedger struct {
	Topic   uint32 `json:"topic"`
	Repeats int64  `json:"repeats"`
	Refused int64  `json:"refused"`
}

// KeyLedgerKey names a topic's row in KeyLedgers.
func KeyLedgerKey(topic uint32) state.Key { return KeyLedgers.Key().Number(uint64(topic)) }

// Digest stands for a key or a body of any size. It is stored, so it cannot change.
type Digest [16]byte

// DigestOf returns the digest of a key or a body.
func DigestOf(content []byte) Digest { return xxh3.Hash128(content).Bytes() }

// KeyUse is the first message with a business key, and what its producer was told.
type KeyUse struct {
	Time int64
	Body Digest

	Position, Offset, Due int64
	Queue                 int32
	// UniqueID is kept for a timed message, which is recalled by it.
	UniqueID []byte
}

func (u *KeyUse) encode() []byte {
	b := append(le.AppendUint64(make([]byte, 0, 52+len(u.UniqueID)), uint64(u.Time)), u.Body[:]...)
	b = le.AppendUint64(le.AppendUint64(le.AppendUint64(b, uint64(u.Position)), uint64(u.Offset)), uint64(u.Due))
	return append(le.AppendUint32(b, uint32(u.Queue)), u.UniqueID...)
}

func decodeKeyUse(b []byte) KeyUse {
	return KeyUse{
		Time: int64(le.Uint64(b)), Body: Digest(b[8:]),
		Position: int64(le.Uint64(b[24:])), Offset: int64(le.Uint64(b[32:])), Due: int64(le.Uint64(b[40:])),
		Queue: int32(le.Uint32(b[48:])), UniqueID: b[52:],
	}
}

func topicKeys(topic uint32) state.Key { return keyUsesKey.Number(uint64(topic)) }

func keyUseRow(t *DraftTopic, key Digest) state.Key { return append(topicKeys(t.ID), key[:]...) }

// KeyUse returns the use of a key within its topic's window, or nil.
func (d *Draft) KeyUse(t *DraftTopic, key Digest) (*KeyUse, error) {
	row, err := d.row(keyUseRow(t, key))
	if row == nil {
		return nil, err
	}
	if use := decodeKeyUse(row); d.now-use.Time < t.Dedup.Window.Milliseconds() {
		return &use, nil
	}
	return nil, nil
}

// PutKeyUse starts a key's window.
func (d *Draft) PutKeyUse(t *DraftTopic, key Digest, use *KeyUse) {
	d.changeRow(kindPut, keyUseRow(t, key), use.encode())
}

// DeleteKeyUse frees a key.
func (d *Draft) DeleteKeyUse(t *DraftTopic, key Digest) { d.Delete(keyUseRow(t, key)) }

// SetDedup changes a topic's setting. Keys and counts last as long as the property stays the same.
func (d *Draft) SetDedup(t *DraftTopic, dedup Dedup) error {
	if dedup.Property != t.Dedup.Property {
		err := d.DropKeys(t.ID)
		if err == nil && dedup.Property != "" {
			err = KeyLedgers.Put(d, KeyLedgerKey(t.ID), KeyLedger{Topic: t.ID})
		}
		if err != nil {
			return err
		}
	}
	changed := t.Topic
	changed.Dedup = dedup
	if err := topics.Put(d, topics.Key().Text(t.Name), changed); err != nil {
		return err
	}
	t.Topic = changed
	return nil
}

// DropKeys deletes a topic's keys and its ledger.
func (d *Draft) DropKeys(topic uint32) error {
	return errors.Join(d.DeletePrefix(topicKeys(topic)), d.DeletePrefix(KeyLedgerKey(topic)))
}

// SweepKeys deletes the keys of a topic that were used at or before a time.
func (s *Store) SweepKeys(ctx context.Context, topic uint32, until int64) error {
	return s.sweep(ctx, topicKeys(topic), func(_ Rows, row []byte) (bool, error) { return decodeKeyUse(row).Time <= until, nil })
}
