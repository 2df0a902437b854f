package recordbatch

// skim checks the commonest record, one under 8 KiB without headers, with no call for
// each number. It calls all others malformed, which leaves them to Record.read.
func skim(b []byte, at int, offsetDelta int64) (end int, timestampDelta int64, key []byte) {
	size, at := shortNumber(b, at)
	if size <= 0 || size > len(b)-at {
		return malformed, 0, nil
	}
	b = b[:at+size]
	delta, at := shortNumber(b, at+1)
	offset, at := shortNumber(b, at)
	size, at = shortNumber(b, at)
	if int64(offset) != offsetDelta || size < -1 || max(size, 0) > len(b)-at {
		return malformed, 0, nil
	}
	key = b[at : at+max(size, 0)]
	size, at = shortNumber(b, at+len(key))
	if last := len(b) - 1; size < -1 || max(size, 0) != last-at || b[last] != 0 {
		return malformed, 0, nil
	}
	return len(b), int64(delta), key
}

// shortNumber reads a zigzag varint of one or two bytes that does not end b.
func shortNumber(b []byte, at int) (value, next int) {
	if at >= len(b)-1 {
		return 0, malformed
	}
	n := int(b[at])
	if n >= 0x80 {
		at++
		if n += int(b[at])<<7 - 0x80; n >= 1<<14 {
			return 0, malformed
		}
	}
	return n>>1 ^ -(n & 1), at + 1
}
