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
// the order of both. It takes 32 bytes.
type lane struct {
	key uint64
	// Its rows are those from head up to tail, with waiting offsets in all.
	head, tail uint32
	waiting    int64
	since      int64 // When its first message became that.
}

// gathering is the offsets that have joined a lane in this change.
type gathering struct {
	span
	line *line
}

// LineUp is Take for an ordered group. It reports false, and has the message wait,
// if an earlier one of its message group is unfinished.
func (f *Feed) LineUp(d *store.Draft, queue int32, offset int64, messageGroup []byte, t Terms) (r Receipt, first bool) {
	l, key := f.line(queue), xxh3.Hash(messageGroup)
	ahead := l.lanes[key]
	if ahead == nil {
		return f.place(queue, offset, t, &lane{key: key, since: d.Now()}).receipt(offset), true
	}
	in := ahead.lane
	s, begun := f.gathered[in]
	if !begun || !s.fits(offset) {
		f.saveGathered(d, in)
		s = gathering{span{first: offset}, l}
	}
	s.members |= s.bit(offset)
	f.gathered[in] = s
	return Receipt{}, false
}

func (l *line) addWaiting(in *lane, count int) {
	in.waiting += int64(count)
	l.waiting += int64(count)
}

func (f *Feed) waitingKey(l *line, in *lane, number uint32) state.Key {
	return f.rowKey(waitingRow, l.queue).Number(in.key).Number(uint64(number))
}

func (f *Feed) saveGathered(d *store.Draft, in *lane) {
	if s, begun := f.gathered[in]; begun {
		d.Set(f.waitingKey(s.line, in, in.tail), s.appendTo(nil))
		in.tail++
		s.line.addWaiting(in, bits.OnesCount32(s.members))
		delete(f.gathered, in)
		f.touch(s.line.lanes[in.key])
	}
}

// promote gives a lane's next message a lease that is due, or ends the lane.
func (f *Feed) promote(d *store.Draft, l *line, in *lane) error {
	f.saveGathered(d, in)
	for skipped := 0; in.head != in.tail; skipped++ {
		key := f.waitingKey(l, in, in.head)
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
		l.addWaiting(in, -bits.OnesCount32(gone))
		s.members &^= gone
		found, next := s.members != 0, s.lowest()
		if s.members &= s.members - 1; s.members == 0 {
			d.Delete(key)
			in.head++
		} else {
			d.Set(key, s.appendTo(nil))
		}
		if found {
			l.addWaiting(in, -1)
			in.since = d.Now()
			f.place(l.queue, next, Terms{Until: d.Now()}, in)
			return nil
		}
	}
	delete(l.lanes, in.key)
	return nil
}
