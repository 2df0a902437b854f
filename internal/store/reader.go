package store

import (
	"net/netip"
	"slices"
	"sync"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/recordbatch"
)

// maxRecordSize is above any record that a draft makes. It keeps a damaged
// length from asking for gigabytes.
const maxRecordSize = 32 << 20

// Messages gathers stored messages back to back, as a pull's reply carries them.
type Messages struct {
	Data  []byte
	Count int

	// Host is the broker's address as the reader knows it.
	Host netip.AddrPort
	// Stamp is added to the properties of each message.
	Stamp message.Properties
	// The first message is taken whatever its size.
	MaxCount, MaxBytes int
	full               bool
}

// Full reports whether a limit has been reached.
func (m *Messages) Full() bool { return m.full || m.Count >= m.MaxCount }

// Add copies a message in, and reports whether there was room.
func (m *Messages) Add(stored message.Stored) bool {
	room := m.room(len(stored))
	if room != nil {
		copy(room, stored)
		m.take(room)
	}
	return room != nil
}

// room returns the place of the next message, or nil if it does not fit.
func (m *Messages) room(size int) []byte {
	start := len(m.Data)
	if m.full = m.Count > 0 && start+size > m.MaxBytes; m.full {
		return nil
	}
	m.Data = slices.Grow(m.Data, size)
	return m.Data[start : start+size]
}

// All yields the messages.
func (m *Messages) All(yield func(message.Stored) bool) {
	for stored, rest, err := message.Cut(m.Data); err == nil && yield(stored); {
		stored, rest, err = message.Cut(rest)
	}
}

// Keep takes out the messages that keep, which sees each once and in order, rejects.
func (m *Messages) Keep(keep func(message.Stored) bool) {
	kept := m.Data[:0]
	for stored := range m.All {
		if keep(stored) {
			kept = append(kept, stored...)
		} else {
			m.Count--
		}
	}
	m.Data = kept
}

// maxRows is how many rows of an index are read at a time.
const maxRows = 256

// reader copies verified messages out of segments.
type reader struct {
	store   *Store
	segment uint64
	file    *log.Segment
	header  [recordHeaderSize]byte
	rows    [maxRows]index.Row
	offsets [maxRows]int64
	// offset is where header was read.
	offset uint32

	spare    *openedBatch
	expander recordbatch.Expander
	topic    string // Of the last batch, to spare the next a conversion.
}

var readers = sync.Pool{New: func() any { return new(reader) }}

func (s *Store) newReader() *reader {
	r := readers.Get().(*reader)
	r.store = s
	return r
}

func (r *reader) close() {
	r.leaveSegment()
	r.store = nil
	readers.Put(r)
}

func (r *reader) leaveSegment() {
	if r.file != nil {
		r.file.Release()
		r.file = nil
	}
}

func (r *reader) enter(segment uint64) (err error) {
	if r.file == nil || r.segment != segment {
		r.leaveSegment()
		r.segment = segment
		if r.file, err = r.store.log.Segment(segment); err != nil {
			return r.store.unlessExpired(segment, err)
		}
	}
	return nil
}

// prefetch prepares to read the rows that fit in room, if they are as large as the first.
// A queue's messages lie scattered, and waiting for memory is a third of a pull.
func (r *reader) prefetch(q Queue, rows []index.Row, room int) {
	const (
		streamed = 2 << 10 // Further into a record, the processor reads ahead by itself.
		// Records that lie further apart are not worth all that is between them.
		widestGap = 512 << 10
	)
	file, canPrefetch := r.file.File.(env.Prefetcher)
	if !canPrefetch || len(rows) < 2 {
		return
	}
	if _, err := r.seek(rows[0].Offset); err != nil {
		return // The read finds the same.
	}
	offsets := r.offsets[:max(min(len(rows), room/r.size()), 1)]
	for i := range offsets {
		offsets[i] = int64(rows[i].Offset)
	}
	stride := int(rows[len(rows)-1].Offset-rows[0].Offset) / (len(rows) - 1)
	if r.segment != q.active && stride-r.size() <= widestGap {
		file.ReadAhead(offsets, recordHeaderSize+r.size())
	}
	file.Prefetch(offsets, min(recordHeaderSize+r.size(), streamed))
}

// seek reads the header of the record at a file offset, and reports whether that is a batch.
func (r *reader) seek(offset uint32) (isBatch bool, err error) {
	r.offset = offset
	if _, err := r.file.File.ReadAt(r.header[:], int64(offset)); err != nil {
		return false, env.Unreadable(r.store.log.Path(r.segment), int64(offset), err)
	}
	if size := r.size(); size <= 0 || size > maxRecordSize {
		return false, r.damaged("a message has an impossible size")
	}
	return r.kind() == kindBatch, nil
}

func (r *reader) size() int { return int(le.Uint32(r.header[:])) - recordHeaderSize }

func (r *reader) kind() recordKind { return recordKind(r.header[recordChecked]) }

func (r *reader) topicID() uint32 { return le.Uint32(r.header[recordChecked+1:]) }

const failsChecksum = "a message fails its checksum"

// fill reads and verifies the payload of the record that seek found.
func (r *reader) fill(payload []byte) error {
	if _, err := r.file.File.ReadAt(payload, int64(r.offset)+recordHeaderSize); err != nil {
		return env.Unreadable(r.store.log.Path(r.segment), int64(r.offset), err)
	}
	if recordChecksum(r.header[:], payload) != le.Uint32(r.header[4:]) {
		return r.damaged(failsChecksum)
	}
	return nil
}

// load reads the message that seek found into the spare room of out, for take to
// add it. It returns nil if out has no room.
func (r *reader) load(out *Messages) (message.Stored, error) {
	payload := out.room(r.size())
	if payload == nil {
		return nil, nil
	}
	if err := r.fill(payload); err != nil {
		return nil, err
	}
	m, _, err := message.Cut(payload)
	if err != nil || r.kind() != kindMessage {
		return nil, r.damaged(failsChecksum)
	}
	return m, nil
}

// loadQueued is load for the message that a queue should have at an offset.
func (r *reader) loadQueued(out *Messages, q Queue, offset int64) (message.Stored, error) {
	m, err := r.load(out)
	if m != nil && (index.QueueOf(r.topicID(), m.Queue()) != q.queue.id || m.QueueOffset() != offset) {
		return nil, r.damaged(misplaced)
	}
	return m, err
}

// take adds the message that was loaded last.
func (m *Messages) take(loaded message.Stored) {
	start := len(m.Data)
	m.Data = message.SetStoreHost(m.Data[:start+len(loaded)], start, m.Host)
	if len(m.Stamp) > 0 {
		m.Data = message.AddProperties(m.Data, start, m.Stamp)
	}
	m.Count++
}

const misplaced = "a whole message lies where another should"

func (r *reader) damaged(reason string) error {
	r.store.log.Suspect(r.segment)
	return env.Damaged(r.store.log.Path(r.segment), int64(r.offset), "%s", reason)
}
