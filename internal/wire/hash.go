package wire

import "unicode/utf16"

// JavaHash is Java's String.hashCode, by which clients name tags and choose queues.
func JavaHash(s string) (hash int32) {
	var units [2]uint16
	for _, r := range s {
		for _, unit := range utf16.AppendRune(units[:0], r) {
			hash = 31*hash + int32(unit)
		}
	}
	return hash
}
