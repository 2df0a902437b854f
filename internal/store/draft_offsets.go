package store

import (
	"strconv"

	"github.com/apogeemq/apogee/internal/state"
)

// SwapOffset sets a row of Offsets and returns its former value. Nearly every pull
// does so, hence one read for both and no detour through package json.
func (d *Draft) SwapOffset(key state.Key, offset int64) (former int64, found bool, err error) {
	row, err := d.row(key)
	if found = row != nil; found {
		former, err = strconv.ParseInt(string(row), 10, 64)
	}
	if err == nil && (!found || former != offset) {
		d.changeRow(kindPut, key, strconv.AppendInt(nil, offset, 10))
	}
	return former, found, err
}

// SetOffset is Offsets.Put for a caller that knows that the offset has changed.
func SetOffset(d *Draft, key state.Key, offset int64) { d.Set(key, strconv.AppendInt(nil, offset, 10)) }
