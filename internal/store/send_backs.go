package store

import (
	"context"

	"github.com/apogeemq/apogee/internal/state"
)

// By the position of a message that was handed back and the id of the topic that took
// its copy: the copy's position (8), and when its hold should end (8).
var sendBacksKey = state.Key{'u', 'b'}

func sendBackRow(failed int64, to *DraftTopic) state.Key {
	return sendBacksKey.Number(uint64(failed)).Number(uint64(to.ID))
}

// NoteSendBack remembers the copy of a failed message, if that copy is held.
func (d *Draft) NoteSendBack(failed int64, to *DraftTopic, copied int64) error {
	h, held, err := HeldAt(d, copied)
	if held {
		d.changeRow(kindPut, sendBackRow(failed, to), le.AppendUint64(le.AppendUint64(nil, uint64(copied)), uint64(h.Due)))
	}
	return err
}

// HoldsCopy reports whether the copy that a send-back made in a topic is still held.
func (d *Draft) HoldsCopy(failed int64, in *DraftTopic) (bool, error) {
	row, err := d.row(sendBackRow(failed, in))
	if row == nil {
		return false, err
	}
	_, held, err := HeldAt(d, int64(le.Uint64(row)))
	return held, err
}

// SweepSendBacks forgets the copies that were due before a time and are no longer held.
func (s *Store) SweepSendBacks(ctx context.Context, before int64) error {
	return s.sweep(ctx, sendBacksKey, func(from Rows, row []byte) (bool, error) {
		if int64(le.Uint64(row[8:])) >= before {
			return false, nil
		}
		_, held, err := HeldAt(from, int64(le.Uint64(row)))
		return !held && err == nil, err
	})
}
