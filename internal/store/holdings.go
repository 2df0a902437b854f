package store

import (
	"encoding/binary"

	"github.com/apogeemq/apogee/internal/state"
)

var holdingsKey = state.NewKey('b') // One row: Holdings.

// Holdings sums up the held messages.
type Holdings struct {
	Bytes int64
	Count [reasons]int64
}

func (sum *Holdings) add(h Held, times int64) {
	sum.Bytes += times * int64(h.Size)
	sum.Count[h.Reason] += times
}

func (sum *Holdings) decode(row []byte) error {
	_, err := binary.Decode(row, le, sum)
	return err
}

// HeldBytes returns the size of all held messages.
func (d *Draft) HeldBytes() int64 { return d.holdings.Bytes }

// saveHoldings runs once for each entry, as it closes.
func (d *Draft) saveHoldings() {
	if d.holdings != d.savedHoldings {
		d.savedHoldings = d.holdings
		d.changeRow(kindPut, holdingsKey, pack(&d.holdings))
	}
}

// Holdings returns the sums as they are applied.
func (s *Store) Holdings() (sum Holdings, err error) {
	row, err := s.state.Get(holdingsKey)
	if row != nil {
		err = sum.decode(row)
	}
	return sum, err
}
