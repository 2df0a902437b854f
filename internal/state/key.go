package state

import (
	"bytes"
	"encoding/binary"
)

// Key names a row, or all rows that it is a prefix of. Each method returns a
// longer key and leaves its receiver usable.
type Key []byte

// NewKey starts the key of a row in the given table.
func NewKey(table byte) Key { return Key{table} }

// Text adds a part. No text's key is a prefix of another's.
func (k Key) Text(part string) Key {
	return append(binary.AppendUvarint(k.grown(len(part)+2), uint64(len(part))), part...)
}

// Number adds a part that sorts by value.
func (k Key) Number(part uint64) Key { return binary.BigEndian.AppendUint64(k.grown(8), part) }

func (k Key) grown(by int) Key { return append(make(Key, 0, len(k)+by), k...) }

// NumberAt returns the number that was added to a key of that many bytes.
func (k Key) NumberAt(length int) uint64 { return binary.BigEndian.Uint64(k[length:]) }

// CutText splits a key that starts with a text.
func (k Key) CutText() (text string, rest Key) {
	length, size := binary.Uvarint(k)
	return string(k[size:][:length]), k[size:][length:]
}

// FirstText returns the part of a key that has one part, a text.
func (k Key) FirstText() string {
	_, size := binary.Uvarint(k[1:])
	return string(k[1+max(size, 0):])
}

// end returns the first key after all that start with k.
func (k Key) end() Key {
	end := bytes.Clone(k)
	for len(end) > 0 && end[len(end)-1] == 0xFF {
		end = end[:len(end)-1]
	}
	if len(end) == 0 {
		return nil
	}
	end[len(end)-1]++
	return end
}
