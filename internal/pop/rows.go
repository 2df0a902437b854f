package pop

import (
	"cmp"
	"encoding/binary"
	"errors"

	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

// A feed's rows are named by group, topic id, kind and queue. Their values are varints.
type rowKind byte

const (
	cursorRow rowKind = iota
	// By first offset and seal: members, acked, until, attempts, flags, and what those announce.
	leaseRow
	// By lane and number: a span.
	waitingRow
)

// The flags of a lease's row.
const (
	flagHeld = 1 << iota
	flagRenews
	flagLane
)

var errBadRow = errors.New("a row about per-message consumption is malformed")

// unsaved is what a change has done to a feed so far.
type unsaved struct {
	touched      []*lease
	touchedLines []*line
	gathered     map[*lane]gathering
	// newest is the one lease that may still gain members.
	newest *lease
}

func (f *Feed) touch(l *lease) {
	if last := len(f.touched) - 1; last < 0 || f.touched[last] != l {
		f.touched = append(f.touched, l)
		f.touchLine(f.lines[l.queue])
	}
}

func (f *Feed) touchLine(l *line) {
	if last := len(f.touchedLines) - 1; last < 0 || f.touchedLines[last] != l {
		f.touchedLines = append(f.touchedLines, l)
	}
}

func (f *Feed) kindKey(kind rowKind) state.Key {
	return append(append(make(state.Key, 0, len(f.key)+25), f.key...), byte(kind))
}

func (f *Feed) rowKey(kind rowKind, queue int32) state.Key {
	return be.AppendUint32(f.kindKey(kind), uint32(queue))
}

func (f *Feed) leaseKey(l *lease) state.Key {
	return be.AppendUint32(be.AppendUint64(f.rowKey(leaseRow, l.queue), uint64(l.first)), uint32(l.seal))
}

// Save writes what has changed. It calls commit for each queue whose first unfinished
// offset has risen, and reports whether a message has been left for a receive to take.
func (f *Feed) Save(d *store.Draft, commit func(queue int32, offset int64) error) (offered bool, err error) {
	for in := range f.gathered {
		f.saveGathered(d, in)
	}
	for _, l := range f.touched {
		if l.members == 0 {
			d.Delete(f.leaseKey(l))
			continue
		}
		d.Set(f.leaseKey(l), l.encode())
		offered = offered || l.Holder == nil || l.Until <= d.Now()
	}
	for _, l := range f.touchedLines {
		if l.next != l.savedNext {
			l.savedNext = l.next
			d.Set(f.rowKey(cursorRow, l.queue), binary.AppendUvarint(nil, uint64(l.next)))
		}
		if floor := l.floor(); floor > l.savedFloor {
			l.savedFloor = floor
			err = cmp.Or(err, commit(l.queue, floor))
		}
	}
	clear(f.touched)
	f.touched, f.touchedLines, f.newest = f.touched[:0], f.touchedLines[:0], nil
	return offered, err
}

func appendNumbers(row []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		row = binary.AppendUvarint(row, n)
	}
	return row
}

func (s span) appendTo(row []byte) []byte {
	return appendNumbers(row, uint64(s.first), uint64(s.members))
}

func (l *lease) encode() []byte {
	row := appendNumbers(make([]byte, 1, 32), uint64(l.members), uint64(l.acked), uint64(l.Until), uint64(l.Attempts))
	if l.Holder != nil {
		row[0] |= flagHeld
	}
	if l.Holder.renews() {
		row[0] |= flagRenews
		row = appendNumbers(row, uint64(l.Holder.Call))
	}
	if in := l.lane; in != nil {
		row[0] |= flagLane
		row = appendNumbers(row, in.key, uint64(in.head), uint64(in.tail), uint64(in.waiting))
	}
	return row
}

// fields reads a row's numbers.
type fields struct {
	rest []byte
	bad  bool
}

func (f *fields) next() uint64 {
	n, size := binary.Uvarint(f.rest)
	f.rest, f.bad = f.rest[max(size, 0):], f.bad || size <= 0
	return n
}

func (f *fields) span() span { return span{first: int64(f.next()), members: uint32(f.next())} }

// Load reads the feed whose rows start with a key.
func Load(d *store.Draft, key state.Key) (*Feed, error) {
	f, unknown := newFeed(key), &Holder{}
	bad := false
	err := d.Scan(f.kindKey(cursorRow), func(name, row []byte) {
		l, fields := f.line(int32(be.Uint32(name))), fields{rest: row}
		l.next = int64(fields.next())
		l.savedNext, bad = l.next, bad || fields.bad
	})
	err = cmp.Or(err, d.Scan(f.kindKey(leaseRow), func(name, row []byte) {
		l, fields := &lease{queue: int32(be.Uint32(name)), seal: int32(be.Uint32(name[12:]))}, fields{rest: row}
		flags := fields.next()
		l.span = span{int64(be.Uint64(name[4:])), uint32(fields.next()), uint32(fields.next())}
		l.Until, l.Attempts = int64(fields.next()), int32(fields.next())
		if flags&flagHeld != 0 {
			l.Holder = unknown
		}
		if flags&flagRenews != 0 {
			l.Holder = &Holder{Renews: true, Call: Call(fields.next())}
			l.Until = min(l.Until, d.Now()+inheritedRenewal.Milliseconds())
		}
		if flags&flagLane != 0 {
			l.lane = &lane{key: fields.next(), head: uint32(fields.next()), tail: uint32(fields.next()), waiting: int64(fields.next()), since: d.Now()}
			f.line(l.queue).waiting += l.lane.waiting
		}
		f.list(l)
		bad = bad || fields.bad
	}))
	if bad {
		return nil, errBadRow
	}
	return f, err
}
