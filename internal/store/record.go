package store

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/recordbatch"
	"github.com/apogeemq/apogee/internal/state"
)

var le = binary.LittleEndian

// An entry's data is a header and then records, which take effect together.
//
//	entry   version (1), flags (1), store time (8), trusted time (8), position of the first record (8)
//	record  size (4), checksum of the rest (4), kind (1), argument (4), payload
const (
	entryVersion      = 1
	entryHeaderSize   = 26
	flagStartsSegment = 1
	flagTrims         = 2

	recordHeaderSize = 13
	recordChecked    = 8 // Where the checksummed part starts.
)

type recordKind uint8

const (
	// The argument is the topic's id, and the payload a message.Stored.
	kindMessage recordKind = iota + 1
	// For these three the argument is the size of a key, which starts the payload.
	// A put's value follows it.
	kindPut
	kindDelete
	kindDeletePrefix
	// The payload is the number of the oldest segment to keep.
	kindTrim
	// The argument is the topic's id, and the payload a recordbatch.Stored.
	kindBatch
)

var errBadRecord = errors.New("a record is malformed")

type entry struct {
	startsSegment bool
	trims         bool
	time, trusted int64
	position      int64
	records       []byte
}

func (e *entry) putHeader(data []byte) {
	data[0], data[1] = entryVersion, 0
	if e.startsSegment {
		data[1] |= flagStartsSegment
	}
	if e.trims {
		data[1] |= flagTrims
	}
	le.PutUint64(data[2:], uint64(e.time))
	le.PutUint64(data[10:], uint64(e.trusted))
	le.PutUint64(data[18:], uint64(e.position))
}

// parseEntry reads Raft's own empty entries as having no records.
func parseEntry(data []byte) (entry, error) {
	if len(data) == 0 {
		return entry{}, nil
	}
	if len(data) < entryHeaderSize || data[0] != entryVersion {
		return entry{}, fmt.Errorf("an entry is not of format version %d; run the release that wrote it, or a later one", entryVersion)
	}
	return entry{
		startsSegment: data[1]&flagStartsSegment != 0, trims: data[1]&flagTrims != 0,
		time: int64(le.Uint64(data[2:])), trusted: int64(le.Uint64(data[10:])),
		position: int64(le.Uint64(data[18:])), records: data[entryHeaderSize:],
	}, nil
}

// record is a parsed record.
type record struct {
	kind recordKind
	at   int // Bytes of records before it in its entry.

	topic   uint32
	message message.Stored
	batch   recordbatch.Stored
	key     state.Key
	value   []byte
	keep    uint64
}

// each visits the records. It trusts the entry's checksum for their content.
func (e *entry) each(visit func(*record) error) error {
	var r record
	for at := 0; at < len(e.records); {
		b := e.records[at:]
		if len(b) < recordHeaderSize {
			return errBadRecord
		}
		size := int64(le.Uint32(b))
		if size < recordHeaderSize || size > int64(len(b)) {
			return errBadRecord
		}
		r.kind, r.at = recordKind(b[recordChecked]), at
		if err := r.parse(le.Uint32(b[recordChecked+1:]), b[recordHeaderSize:size]); err != nil {
			return err
		}
		if err := visit(&r); err != nil {
			return err
		}
		at += int(size)
	}
	return nil
}

func (r *record) parse(argument uint32, payload []byte) (err error) {
	switch r.kind {
	case kindMessage:
		r.topic = argument
		r.message, _, err = message.Cut(payload)
	case kindBatch:
		r.topic = argument
		err = r.batch.Parse(payload)
	case kindPut, kindDelete, kindDeletePrefix:
		if argument == 0 || int64(argument) > int64(len(payload)) {
			return errBadRecord
		}
		r.key, r.value = payload[:argument], payload[argument:]
	case kindTrim:
		if len(payload) != 8 {
			return errBadRecord
		}
		r.keep = le.Uint64(payload)
	default:
		return fmt.Errorf("this release does not know records of kind %d; run the release that wrote it, or a later one", r.kind)
	}
	return err
}

func (r *record) hasMessages() bool { return r.kind == kindMessage || r.kind == kindBatch }

func (r *record) topicName() []byte {
	if r.kind == kindBatch {
		return r.batch.Topic
	}
	return r.message.Topic()
}

// extent is the part of a queue that a record takes.
type extent struct {
	queue      index.Queue
	first, end int64 // The first may be message.NotQueued.
	storeTime  int64
}

func (r *record) extent() extent {
	if b := &r.batch; r.kind == kindBatch {
		return extent{index.QueueOf(r.topic, b.Queue()), b.BaseOffset(), b.End(), b.StoreTime()}
	}
	m := r.message
	return extent{index.QueueOf(r.topic, m.Queue()), m.QueueOffset(), m.QueueOffset() + 1, m.StoreTime()}
}

// beginRecord appends a header, for endRecord to complete once the payload follows.
func beginRecord(dst []byte, kind recordKind, argument uint32) []byte {
	return le.AppendUint32(append(le.AppendUint64(dst, 0), byte(kind)), argument)
}

func endRecord(record []byte) {
	le.PutUint32(record, uint32(len(record)))
	le.PutUint32(record[4:], recordChecksum(record, record[recordHeaderSize:]))
}

// recordChecksum is checked at every delivery. At the size of a message, XXH3 takes
// half the time of CRC-32C.
func recordChecksum(header, payload []byte) uint32 {
	return uint32(xxh3.Hash(payload)) + uint32(header[recordChecked]) + le.Uint32(header[recordChecked+1:])*0x9E3779B1
}
