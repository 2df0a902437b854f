package pop

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"
)

// ErrReceipt marks a receipt that is malformed, stale or was never given out.
var ErrReceipt = errors.New("invalid receipt")

// Receipt names one delivery of one message.
type Receipt struct {
	// Retry says that the message lies in its group's retry topic.
	Retry  bool
	Queue  int32
	Offset int64
	// Seal is drawn at random for each delivery. It is at least 1000, which keeps it
	// clear of the values that classic clients read a meaning into.
	Seal int32
}

const (
	receiptVersion = 1
	receiptChecked = 18
	receiptSize    = receiptChecked + 6
)

var be = binary.BigEndian

// String returns the receipt as a handle for clients.
func (r Receipt) String() string {
	raw := append(make([]byte, 0, receiptChecked+8), receiptVersion, 0)
	if r.Retry {
		raw[1] = 1
	}
	raw = be.AppendUint32(be.AppendUint64(be.AppendUint32(raw, uint32(r.Queue)), uint64(r.Offset)), uint32(r.Seal))
	return base64.RawURLEncoding.EncodeToString(be.AppendUint64(raw, xxh3.Hash(raw))[:receiptSize])
}

// ParseReceipt reads what String wrote, and nothing else.
func ParseReceipt(handle string) (Receipt, error) {
	var raw [receiptSize]byte
	if len(handle) == base64.RawURLEncoding.EncodedLen(receiptSize) {
		_, err := base64.RawURLEncoding.Decode(raw[:], []byte(handle))
		r := Receipt{Retry: raw[1] == 1, Queue: int32(be.Uint32(raw[2:])), Offset: int64(be.Uint64(raw[6:])), Seal: int32(be.Uint32(raw[14:]))}
		if err == nil && r.String() == handle {
			return r, nil
		}
	}
	return Receipt{}, fmt.Errorf("%w: %.60q is not a handle that this broker gave out; pass the message's own, unchanged", ErrReceipt, handle)
}
