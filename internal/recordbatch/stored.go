package recordbatch

import (
	"errors"
	"net/netip"
	"slices"
)

// In the log a batch is followed by what the broker adds:
//
//	queue (4), position (8), store time (8), origin (8), tagged (1), sender's port (2),
//	sender's address and topic, each behind its size (1), key hashes behind their size (4), padding
//
// The padding gives each record a byte, and so a position, however well they compress.
const (
	atQueue     = 0
	atPosition  = 4
	atStoreTime = 12
	atOrigin    = 20
	atTagged    = 28
	atPort      = 29
	atAddress   = 31

	hashSize = 4
)

// Stamp is what the broker adds to a batch.
type Stamp struct {
	Topic       string
	Queue       int32
	QueueOffset int64
	Position    int64
	StoreTime   int64
	// Origin tells the batch from one that another log, or a restored one, has at its position.
	Origin   uint64
	BornHost netip.AddrPort
}

// AppendStored encodes the batch for the log.
func (c *Checked) AppendStored(dst []byte, stamp *Stamp) []byte {
	start := len(dst)
	if cap(dst)-start < len(c.Batch) {
		// By append's steps of a quarter, an entry of megabytes would be copied five times over.
		dst = slices.Grow(dst, start+len(c.Batch))
	}
	dst = append(dst, c.Batch...)
	be.PutUint64(dst[start+atBaseOffset:], uint64(stamp.QueueOffset))
	be.PutUint32(dst[start+atLeaderEpoch:], noLeaderEpoch)
	dst = be.AppendUint64(be.AppendUint32(dst, uint32(stamp.Queue)), uint64(stamp.Position))
	dst = append(be.AppendUint64(be.AppendUint64(dst, uint64(stamp.StoreTime)), stamp.Origin), 0)
	if c.tagged {
		dst[len(dst)-1] = 1
	}
	ip := stamp.BornHost.Addr().Unmap()
	address, size := ip.As16(), ip.BitLen()/8
	dst = append(append(be.AppendUint16(dst, stamp.BornHost.Port()), byte(size)), address[len(address)-size:]...)
	dst = append(append(dst, byte(len(stamp.Topic))), stamp.Topic...)
	dst = append(be.AppendUint32(dst, uint32(len(c.keyHashes))), c.keyHashes...)
	return append(dst, make([]byte, max(c.Count()-(len(dst)-start), 0))...)
}

// Stored is a batch in the log. Its nth record has the nth position from its own.
type Stored struct {
	Batch
	Topic                     []byte
	stamp, address, keyHashes []byte
}

var errNotStored = errors.New("the lengths of a stored record batch do not add up")

// Parse reads what AppendStored wrote, and keeps pointing into it.
func (s *Stored) Parse(b []byte) error {
	var ok bool
	if s.Batch, s.stamp, ok = Cut(b); !ok || len(s.stamp) < atAddress || s.Count() < 1 || s.Count() > len(b) {
		return errNotStored
	}
	s.address, b = cutShort(s.stamp[atAddress:])
	s.Topic, b = cutShort(b)
	if len(b) < 4 || int64(be.Uint32(b)) > int64(len(b)-4) {
		return errNotStored
	}
	s.keyHashes = b[4:][:be.Uint32(b)/hashSize*hashSize]
	return nil
}

func cutShort(b []byte) (content, rest []byte) {
	if len(b) == 0 || int(b[0]) >= len(b) {
		return nil, nil
	}
	return b[1 : 1+int(b[0])], b[1+int(b[0]):]
}

// Queue returns the number of the batch's queue.
func (s *Stored) Queue() int32 { return int32(be.Uint32(s.stamp[atQueue:])) }

// Position returns the position of the first record.
func (s *Stored) Position() int64 { return int64(be.Uint64(s.stamp[atPosition:])) }

// StoreTime returns when the broker took the batch, in Unix milliseconds.
func (s *Stored) StoreTime() int64 { return int64(be.Uint64(s.stamp[atStoreTime:])) }

// Tagged reports whether any record has a tag.
func (s *Stored) Tagged() bool { return s.stamp[atTagged] != 0 }

// KeyHashes yields the hash of each key that finds a record, at least once.
func (s *Stored) KeyHashes(yield func(uint32) bool) {
	for hash := range slices.Chunk(s.keyHashes, hashSize) {
		if !yield(be.Uint32(hash)) {
			return
		}
	}
}

func (s *Stored) bornHost() netip.AddrPort {
	ip, _ := netip.AddrFromSlice(s.address)
	return netip.AddrPortFrom(ip, be.Uint16(s.stamp[atPort:]))
}
