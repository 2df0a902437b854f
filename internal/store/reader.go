package store

import (
	"net/netip"
	"slices"
	"sync"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/message"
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

// reader copies verified messages out of segments.
type reader struct {
	store   *Store
	segment uint64
	file    *log.Segment
	header  [recordHeaderSize]byte
	rows    [256]index.Row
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

// load reads the message at a file offset into the spare room of out, for take to
// add it. It returns nil if out has no room.
func (r *reader) load(out *Messages, offset uint32) (m message.Stored, topic uint32, err error) {
	if _, err := r.file.File.ReadAt(r.header[:], int64(offset)); err != nil {
		return nil, 0, env.Unreadable(r.store.log.Path(r.segment), int64(offset), err)
	}
	size := int(le.Uint32(r.header[:])) - recordHeaderSize
	if size <= 0 || size > maxRecordSize {
		return nil, 0, r.damaged(offset, "a message has an impossible size")
	}
	payload := out.room(size)
	if payload == nil {
		return nil, 0, nil
	}
	if _, err := r.file.File.ReadAt(payload, int64(offset)+recordHeaderSize); err != nil {
		return nil, 0, env.Unreadable(r.store.log.Path(r.segment), int64(offset), err)
	}
	checksum := recordChecksum(r.header[:], payload)
	if m, _, err = message.Cut(payload); err != nil || checksum != le.Uint32(r.header[4:]) || recordKind(r.header[recordChecked]) != kindMessage {
		return nil, 0, r.damaged(offset, "a message fails its checksum")
	}
	return m, le.Uint32(r.header[recordChecked+1:]), nil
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

func (r *reader) damaged(offset uint32, reason string) error {
	r.store.log.Suspect(r.segment)
	return env.Damaged(r.store.log.Path(r.segment), int64(offset), "%s", reason)
}
