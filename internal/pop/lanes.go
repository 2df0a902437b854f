package pop

import (
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

// skipAtOnce bounds the rows of expired messages that one promotion deletes.
const skipAtOnce = 16

// lane is the unfinished messages of one message group in one queue. The first is in
// a lease. The rest are only in numbered rows, so a lane that is stuck costs no more
// memory than one that flows. Groups whose names hash alike share a lane, which keeps
// the order of both.
type lane struct {
	key uint64
	// Its rows are those from head up to tail, with waiting offsets in all.
	head, tail uint32
	waiting    int64
	lease      *lease
	since      int64 // When its first message became that.
}

// LineUp is Take for an ordered group. It reports false, and has the message wait,
// if an earlier one of its message group is unfinished.
func (f *Feed) LineUp(d *store.Draft, queue int32, offset int64, messageGroup []byte, t Terms) (r Receipt, first bool) {
	l, key := f.line(queue), xxh3.Hash(messageGroup)
	in := l.lanes[key]
	if in == nil {
		return f.place(queue, offset, t, l.add(&lane{key: key, since: d.Now()})).receipt(offset), true
	}
	s, gathering := f.gathered[in]
	if gathering && !s.fits(offset) {
		f.saveGathered(d, in)
		gathering = false
	}
	if !gathering {
		s = span{first: offset}
	}
	s.members |= s.bit(offset)
	f.gathered[in] = s
	return Receipt{}, false
}

func (l *line) add(in *lane) *lane {
	if l.lanes == nil {
		l.lanes = map[uint64]*lane{}
	}
	l.lanes[in.key] = in
	return in
}

func (f *Feed) waitingKey(in *lane, number uint32) state.Key {
	return f.rowKey(waitingRow, in.lease.queue).Number(in.key).Number(uint64(number))
}

// saveGathered writes the offsets that have joined a lane in this change.
func (f *Feed) saveGathered(d *store.Draft, in *lane) {
	if s, gathering := f.gathered[in]; gathering {
		d.Set(f.waitingKey(in, in.tail), s.appendTo(nil))
		in.tail++
		in.waiting += int64(bits.OnesCount32(s.members))
		delete(f.gathered, in)
		f.touch(in.lease)
	}
}

// promote gives a lane's next message a lease that is due, or ends the lane.
func (f *Feed) promote(d *store.Draft, l *line, in *lane) error {
	f.saveGathered(d, in)
	for skipped := 0; in.head != in.tail; skipped++ {
		key := f.waitingKey(in, in.head)
		row, err := d.Value(key)
		if err != nil {
			return err
		}
		fields := fields{rest: row}
		s := fields.span()
		if fields.bad || s.members == 0 {
			return errBadRow
		}
		gone := s.before(l.gone)
		if gone == s.members && skipped == skipAtOnce {
			gone &= gone - 1 // One stays, so that the lane has a lease to go on from.
		}
		in.waiting -= int64(bits.OnesCount32(gone))
		s.members &^= gone
		found, next := s.members != 0, s.lowest()
		if s.members &= s.members - 1; s.members == 0 {
			d.Delete(key)
			in.head++
		} else {
			d.Set(key, s.appendTo(nil))
		}
		if found {
			in.waiting, in.since = in.waiting-1, d.Now()
			f.place(l.queue, next, Terms{Until: d.Now()}, in)
			return nil
		}
	}
	delete(l.lanes, in.key)
	return nil
}
