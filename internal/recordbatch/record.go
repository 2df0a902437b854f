package recordbatch

import (
	"encoding/binary"
	"math"
)

// Record is one record of a batch. A nil key or value is null, which is not empty.
type Record struct {
	Timestamp  int64
	Key, Value []byte
	Headers    Headers
}

// Size returns about how many bytes the record has in an inflated batch.
func (r *Record) Size() int { return 1 + len(r.Key) + len(r.Value) + len(r.Headers.Encoded) }

// Headers are a record's headers as it holds them, in order and with their repeats.
type Headers struct {
	Count   int
	Encoded []byte
}

// Add appends a header. A nil value is null.
func (h *Headers) Add(name, value []byte) {
	h.Count++
	h.Encoded = appendField(append(binary.AppendVarint(h.Encoded, int64(len(name))), name...), value)
}

// All yields each header.
func (h Headers) All(yield func(name, value []byte) bool) {
	for at, left := 0, h.Count; left > 0; left-- {
		var name, value []byte
		name, at = field(h.Encoded, at)
		if value, at = field(h.Encoded, at); at == malformed || !yield(name, value) {
			return
		}
	}
}

// The functions that read return where they ended, or malformed, which they also pass on.
const malformed = math.MaxInt

// number reads a zigzag varint of 32 bits.
func number(b []byte, at int) (value int64, next int) {
	if uint(at) < uint(len(b)) && b[at] < 0x80 {
		return int64(b[at]>>1) ^ -int64(b[at]&1), at + 1
	}
	return longerNumber(b, at)
}

func longerNumber(b []byte, at int) (value int64, next int) {
	if uint(at) < uint(max(len(b)-1, 0)) && b[at+1] < 0x80 {
		n := int64(b[at]&0x7F) | int64(b[at+1])<<7
		return n>>1 ^ -(n & 1), at + 2
	}
	value, next = wideNumber(b, at)
	if next-at > binary.MaxVarintLen32 || value != int64(int32(value)) {
		return 0, malformed
	}
	return value, next
}

func wideNumber(b []byte, at int) (value int64, next int) {
	if at >= len(b) {
		return 0, malformed
	}
	value, size := binary.Varint(b[at:])
	if size <= 0 {
		return 0, malformed
	}
	return value, at + size
}

// field reads bytes behind their length, which is -1 for null.
func field(b []byte, at int) (content []byte, next int) {
	size, at := number(b, at)
	if size == -1 {
		return nil, at
	}
	if size < 0 || size > int64(len(b)-at) {
		return nil, malformed
	}
	return b[at : at+int(size) : at+int(size)], at + int(size)
}

func appendField(dst, content []byte) []byte {
	if content == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(content))), content...)
}

// read fills r in from a record without its length. It does not look into the headers.
func (r *Record) read(b []byte, baseTimestamp int64) (offsetDelta int64, ok bool) {
	const afterAttributes = 1
	delta, at := number(b, afterAttributes)
	if at == malformed {
		delta, at = wideNumber(b, afterAttributes)
	}
	r.Timestamp = baseTimestamp + delta
	offsetDelta, at = number(b, at)
	r.Key, at = field(b, at)
	r.Value, at = field(b, at)
	return offsetDelta, r.Headers.read(b, at)
}

func (h *Headers) read(b []byte, at int) (ok bool) {
	count, at := number(b, at)
	if at == malformed || count < 0 {
		return false
	}
	h.Count, h.Encoded = int(count), b[at:]
	return true
}

// addUp reports whether the headers are as many as they claim, and all have names.
func (h *Headers) addUp() bool {
	at := 0
	for range h.Count {
		var name []byte
		if name, at = field(h.Encoded, at); name == nil {
			return false
		}
		_, at = field(h.Encoded, at)
	}
	return at == len(h.Encoded)
}

func (h *Headers) appendTo(dst []byte) []byte {
	return append(binary.AppendVarint(dst, int64(h.Count)), h.Encoded...)
}
