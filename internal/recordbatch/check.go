package recordbatch

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"

	"github.com/apogeemq/apogee/internal/inflate"
	"github.com/apogeemq/apogee/internal/message"
)

// Why a batch is refused.
var (
	ErrCorrupt       = errors.New("the record batch is corrupt")
	ErrInvalid       = errors.New("the record batch is invalid")
	ErrTooLarge      = errors.New("the record batch is too large")
	ErrTransactional = errors.New("transactions are not supported for Kafka clients; remove transactional.id")
)

// keptBuffer is the size beyond which scratch memory is let go.
const keptBuffer = 2 << 20

// Decoder checks and opens batches. It is safe for concurrent use.
type Decoder struct {
	decoders inflate.Decoders
	buffers  sync.Pool
	// turns bounds the memory that the compressed batches of many clients take.
	turns chan struct{}
}

// NewDecoder returns a decoder.
func NewDecoder() *Decoder {
	return &Decoder{buffers: sync.Pool{New: func() any { return new([]byte) }}, turns: make(chan struct{}, runtime.GOMAXPROCS(0))}
}

// Checked is a batch that every consumer can read, and all that an index needs of its
// records. One that is used again allocates nothing.
type Checked struct {
	Batch
	keyHashes []byte
	tagged    bool
}

// Check verifies what a producer has sent. Like Kafka, it corrects the largest timestamp, in place.
func (d *Decoder) Check(raw []byte, into *Checked) error {
	if err := checkHeader(raw); err != nil {
		return err
	}
	batch := Batch(raw)
	if batch.Codec() == Uncompressed {
		return into.checkRecords(batch, batch[HeaderSize:])
	}
	d.turns <- struct{}{}
	defer func() { <-d.turns }()
	buffer := d.buffers.Get().(*[]byte)
	defer d.buffers.Put(buffer)
	records, err := d.inflate(*buffer, batch)
	if err != nil {
		return err
	}
	if cap(records) <= keptBuffer {
		*buffer = records
	}
	return into.checkRecords(batch, records)
}

// Release lets go of the batch, and of memory that an unusual one has needed.
func (c *Checked) Release() {
	const keptHashes = 16 << 10
	if c.Batch = nil; cap(c.keyHashes) > keptHashes {
		c.keyHashes = nil
	}
}

func checkHeader(raw []byte) error {
	if len(raw) > MaxSize {
		return fmt.Errorf("%w: it has %d bytes and the limit is %d (4 MiB); lower batch.size, or split the record", ErrTooLarge, len(raw), MaxSize)
	}
	if len(raw) > atMagic && raw[atMagic] != magic {
		return fmt.Errorf("%w: its format is version %d, and only 2 is served; use a client for Kafka 0.11 or later", ErrInvalid, raw[atMagic])
	}
	b, rest, whole := Cut(raw)
	if !whole || len(rest) > 0 {
		return fmt.Errorf("%w: a partition takes exactly one batch in a request, and these %d bytes are not one", ErrInvalid, len(raw))
	}
	switch from := b.Producer(); {
	case b.checksum() != be.Uint32(b[atCRC:]):
		return fmt.Errorf("%w: it fails its checksum; send it again", ErrCorrupt)
	case b.attributes()&^(codecBits|transactionalBit) != 0 || b.Codec() > Zstd:
		return fmt.Errorf("%w: a producer may not set the attributes %#x", ErrInvalid, b.attributes())
	case b.attributes()&transactionalBit != 0:
		return ErrTransactional
	case b.Count() > MaxCount:
		return fmt.Errorf("%w: it has %d records and the limit is %d; lower batch.size", ErrTooLarge, b.Count(), MaxCount)
	case b.Count() < 1 || int(be.Uint32(b[atLastDelta:])) != b.Count()-1:
		return fmt.Errorf("%w: it claims %d records, and a last offset delta of %d", ErrInvalid, b.Count(), int32(be.Uint32(b[atLastDelta:])))
	case from.ID >= 0 && (from.Epoch < 0 || from.Sequence < 0):
		return fmt.Errorf("%w: it has a producer id, but no epoch or sequence", ErrInvalid)
	case b.Codec() == LZ4 && !hasIndependentBlocks(b[HeaderSize:]):
		return fmt.Errorf("%w: Java's consumers read lz4 only as a frame of independent blocks", ErrInvalid)
	}
	return nil
}

func hasIndependentBlocks(frame []byte) bool {
	const mark, independent = "\x04\x22\x4D\x18", 0x20
	return len(frame) > len(mark) && string(frame[:len(mark)]) == mark && frame[len(mark)]&independent != 0
}

var formats = [codecBits + 1]inflate.Format{Gzip: inflate.Gzip, LZ4: inflate.LZ4, Zstd: inflate.Zstd}

func (d *Decoder) inflate(buffer []byte, b Batch) (records []byte, err error) {
	if b.Codec() == Snappy {
		records, err = inflateSnappy(buffer[:0], b[HeaderSize:], MaxInflatedSize)
	} else {
		records, err = d.decoders.Inflate(buffer, b[HeaderSize:], formats[b.Codec()], MaxInflatedSize)
	}
	if errors.Is(err, inflate.ErrTooLarge) {
		return nil, fmt.Errorf("%w: %w (16 MiB); lower batch.size", ErrTooLarge, err)
	} else if err != nil {
		return nil, fmt.Errorf("%w: its records cannot be inflated: %w", ErrInvalid, err)
	}
	return records, nil
}

func (c *Checked) checkRecords(b Batch, records []byte) error {
	c.Batch, c.keyHashes, c.tagged = b, c.keyHashes[:0], false
	var r Record
	var keys keySet
	at, base, newest := 0, b.baseTimestamp(), int64(math.MinInt64)
	for i := range int64(b.Count()) {
		if end, delta, key := skim(records, at, i); end != malformed {
			if at, newest = end, max(newest, base+delta); len(key) > 0 {
				c.keyHashes = keys.appendNew(c.keyHashes, key)
			}
			continue
		}
		var encoded []byte
		encoded, at = field(records, at)
		if delta, ok := r.read(encoded, base); !ok || delta != i || !r.Headers.addUp() {
			return fmt.Errorf("%w: record %d of %d is malformed", ErrInvalid, i+1, b.Count())
		}
		if len(r.Value) > MaxSize {
			return fmt.Errorf("%w: a value has %d bytes and the limit is %d (4 MiB); split it", ErrTooLarge, len(r.Value), MaxSize)
		}
		if len(r.Key) > 0 {
			c.keyHashes = keys.appendNew(c.keyHashes, r.Key)
		}
		newest, c.tagged = max(newest, r.Timestamp), c.tagged || r.Headers.Count > 0 && r.Tag() != nil
	}
	if at != len(records) {
		return fmt.Errorf("%w: %d bytes follow its last record", ErrInvalid, len(records)-at)
	}
	if newest != b.MaxTimestamp() {
		be.PutUint64(b[atMaxTimestamp:], uint64(newest))
		be.PutUint32(b[atCRC:], b.checksum())
	}
	return nil
}

// keySet spares the index most repeats of a key within one batch.
type keySet struct {
	seen     [64]uint64 // A hash plus 1, by its low bits.
	spelling []byte
}

func (s *keySet) appendNew(hashes, key []byte) []byte {
	if key = keyText(&s.spelling, key); key == nil {
		return hashes
	}
	hash := message.Hash(key)
	slot := &s.seen[hash%uint32(len(s.seen))]
	if *slot == uint64(hash)+1 {
		return hashes
	}
	*slot = uint64(hash) + 1
	return be.AppendUint32(hashes, hash)
}
