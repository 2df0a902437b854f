package recordbatch

import (
	"encoding/hex"

	"github.com/apogeemq/apogee/internal/message"
)

// A record's id is its batch's origin (8) and its position (8) in hex, so it is neither
// stored nor indexed. The mark lies where an offset id has zeros.
const (
	idSize   = 16
	atIDMark = 4
	idMark   = 0xCA
)

// AppendID appends the message id of the record with an offset delta.
func (s *Stored) AppendID(dst []byte, delta int) []byte {
	var id [idSize]byte
	copy(id[:], s.stamp[atOrigin:atTagged])
	id[atIDMark] = idMark
	be.PutUint64(id[8:], uint64(s.Position()+int64(delta)))
	return message.AppendHex(dst, id[:])
}

// PositionInID returns where the record with an id would be. Any other key may look just the same.
func PositionInID(key []byte) (position int64, mayBeID bool) {
	var id [idSize]byte
	if len(key) != hex.EncodedLen(idSize) {
		return 0, false
	}
	_, err := hex.Decode(id[:], key)
	return int64(be.Uint64(id[8:])), err == nil && id[atIDMark] == idMark
}
