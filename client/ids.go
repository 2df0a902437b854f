package client

import (
	"crypto/rand"
	"encoding/binary"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/message"
)

// idSource makes message ids of Java's shape, 16 bytes in hex: ten that name the
// sender, the milliseconds since the month began, and a counter. Tools read the
// time to narrow a search. Here the counter has four more bytes, in the sender's
// part, so that ids differ whatever the clock does.
type idSource struct {
	sender [10]byte
	count  atomic.Uint64
	month  atomic.Pointer[[2]time.Time] // Its start and end.
}

func (s *idSource) init() {
	_, _ = rand.Read(s.sender[:]) // It never fails.
	s.month.Store(new([2]time.Time))
}

func (s *idSource) next(now time.Time) string {
	month := s.month.Load()
	if now.Before(month[0]) || !now.Before(month[1]) {
		start := time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, now.Location())
		month = &[2]time.Time{start, start.AddDate(0, 1, 0)}
		s.month.Store(month)
	}
	var raw [16]byte
	be, count := binary.BigEndian, s.count.Add(1)
	copy(raw[:], s.sender[:])
	be.PutUint32(raw[6:], be.Uint32(raw[6:])+uint32(count>>16))
	be.PutUint32(raw[10:], uint32(now.Sub(month[0]).Milliseconds()))
	be.PutUint16(raw[14:], uint16(count))
	var text [2 * len(raw)]byte
	return string(message.AppendHex(text[:0], raw[:]))
}
