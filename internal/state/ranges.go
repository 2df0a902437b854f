package state

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"
)

// Range is the keys from one up to another.
type Range struct{ From, End Key }

// RangeOf returns the keys that start with prefix.
func RangeOf(prefix Key) Range { return Range{prefix, prefix.end()} }

// ScanRanges visits the rows of ranges that are in order. Most of many may be empty:
// those that lie before the row at hand cost nothing.
func (d *DB) ScanRanges(ranges []Range, visit Visit) error {
	if len(ranges) == 0 {
		return nil
	}
	return d.iterate(ranges[0].From, ranges[len(ranges)-1].End, func(rows *pebble.Iterator) {
		ok := rows.First()
		for _, r := range ranges {
			if ok && bytes.Compare(rows.Key(), r.From) < 0 {
				ok = rows.SeekGE(r.From)
			}
			for ok && bytes.Compare(rows.Key(), r.End) < 0 {
				ok = visit(rows.Key(), rows.Value()) && rows.Next()
			}
		}
	})
}
