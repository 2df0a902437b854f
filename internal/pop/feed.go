// Package pop keeps track of per-message consumption: which messages a group has
// been given, until when each is invisible, and which wait behind another.
//
// A Feed is one group's way through one topic. In each queue it has a cursor, and
// every unfinished message before the cursor is in a lease or, in an ordered group,
// waits in a lane behind one. All else before the cursor is finished for good.
// Messages stay where they are: a redelivery copies nothing.
//
// A Feed mirrors rows of the store, holds for one epoch, and is used only inside
// Store.Change. Each change ends with Save.
package pop

import (
	"math/bits"
	"math/rand/v2"

	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	// Unstarted is the cursor of a queue that the group has yet to find its start in.
	Unstarted = -1

	minSeal = 1000
	// passAtOnce bounds the leases that one change ends without being asked by name.
	passAtOnce = 4096
)

// Feed is one group's state in one topic.
type Feed struct {
	key    state.Key
	lines  []*line // By queue. Nil until it is needed.
	leases map[int32]*lease
	// A lease that has a holder is in flying until Lapse finds its time up. The others are in due.
	flying heap
	due    map[Audience]*heap
	open   int
	// holding counts the messages in flying by client.
	holding map[string]int64
	// calls are the leases whose consumer may not have got its answer.
	calls    map[Call][]*lease
	finished finishedRing

	unsaved
}

func newFeed(key state.Key) *Feed {
	return &Feed{
		key: key, leases: map[int32]*lease{}, flying: heap{order: byTime}, due: map[Audience]*heap{},
		holding: map[string]int64{}, calls: map[Call][]*lease{}, unsaved: unsaved{gathered: map[*lane]gathering{}},
	}
}

// line is a feed's part in one queue.
type line struct {
	queue int32
	// next is the cursor. All before gone is finished, though leases may linger there.
	next, gone int64
	// savedNext and savedFloor are as the rows have them.
	savedNext, savedFloor int64
	leases                heap
	// lanes has the lease of each lane, by the lane's key.
	lanes map[uint64]*lease
	tally
}

func (f *Feed) line(queue int32) *line {
	if missing := int(queue) + 1 - len(f.lines); missing > 0 {
		f.lines = append(f.lines, make([]*line, missing)...)
	}
	if f.lines[queue] == nil {
		f.lines[queue] = newLine(queue)
	}
	return f.lines[queue]
}

func newLine(queue int32) *line {
	return &line{queue: queue, next: Unstarted, savedNext: Unstarted, savedFloor: Unstarted, leases: heap{order: byOffset}, lanes: map[uint64]*lease{}}
}

// floor is the first offset that is not finished.
func (l *line) floor() int64 {
	if first := l.leases.top(); first != nil {
		return max(first.lowest(), l.gone)
	}
	return l.next
}

// Next returns a queue's first offset that no receive has looked at.
func (f *Feed) Next(queue int32) int64 {
	if queue < 0 || int(queue) >= len(f.lines) || f.lines[queue] == nil {
		return Unstarted
	}
	return f.lines[queue].next
}

// Open returns how many messages are in leases.
func (f *Feed) Open() int { return f.open }

// OpenQueues returns the queues that have any.
func (f *Feed) OpenQueues() (queues []int32) {
	for _, l := range f.lines {
		if l != nil && l.leases.top() != nil {
			queues = append(queues, l.queue)
		}
	}
	return queues
}

// Advance moves a queue's cursor. Those messages before it that were not taken are finished.
func (f *Feed) Advance(queue int32, next int64) {
	l := f.line(queue)
	l.next = max(l.next, next)
	f.touchLine(l)
}

// Pass finishes a queue's messages before an offset, which have expired or were
// consumed in another way.
func (f *Feed) Pass(d *store.Draft, queue int32, offset int64) error {
	f.Advance(queue, offset)
	l := f.lines[queue]
	l.gone = max(l.gone, offset)
	for range passAtOnce {
		first := l.leases.top()
		if first == nil || first.lowest() >= l.gone {
			break
		}
		if err := f.finish(d, first, first.before(l.gone)); err != nil {
			return err
		}
	}
	return nil
}

// Committed takes note of the group's stored offset in a queue. One that goes back
// brings no acknowledged message back: only Reset does.
func (f *Feed) Committed(d *store.Draft, queue int32, offset int64) error {
	f.line(queue).savedFloor = offset
	return f.Pass(d, queue, offset)
}

// Reset forgets all about a queue, and goes on at an offset.
func (f *Feed) Reset(d *store.Draft, queue int32, offset int64) error {
	for _, kind := range []rowKind{leaseRow, waitingRow} {
		if err := d.DeletePrefix(f.rowKey(kind, queue)); err != nil {
			return err
		}
	}
	for l := f.line(queue); l.leases.top() != nil; {
		first := l.leases.top()
		f.count(first, -bits.OnesCount32(first.members))
		f.unlist(first)
	}
	f.lines[queue] = newLine(queue)
	f.Advance(queue, offset)
	return nil
}

// place puts a message into a lease, which it shares with its neighbours if it can.
func (f *Feed) place(queue int32, offset int64, t Terms, in *lane) *lease {
	if l := f.newest; l != nil && in == nil && l.lane == nil && l.members != 0 && l.queue == queue && l.Terms == t && l.fits(offset) {
		l.members |= l.bit(offset)
		f.lines[queue].leases.fix(l)
		f.count(l, 1)
		return l
	}
	l := &lease{Terms: t, span: span{first: offset, members: 1}, queue: queue, lane: in}
	for l.seal < minSeal || f.leases[l.seal] != nil {
		l.seal = rand.Int32()
	}
	f.list(l)
	f.newest = l
	f.touch(l)
	return l
}

func (f *Feed) dueFor(a Audience) *heap {
	if f.due[a] == nil {
		f.due[a] = &heap{order: byTime}
	}
	return f.due[a]
}

func (f *Feed) list(l *lease) {
	if l.Holder != nil {
		f.flying.push(l)
	} else {
		f.dueFor(l.Audience).push(l)
	}
	f.line(l.queue).leases.push(l)
	f.leases[l.seal] = l
	f.count(l, bits.OnesCount32(l.members))
	if l.lane != nil {
		f.lines[l.queue].lanes[l.lane.key] = l
	}
	if call := l.Holder.call(); call != 0 {
		f.calls[call] = append(f.calls[call], l)
	}
}

func (f *Feed) unlist(l *lease) {
	if f.flying.has(l) {
		f.flying.remove(l)
	} else if f.due[l.Audience].remove(l); l.Audience != Anyone && f.due[l.Audience].top() == nil {
		delete(f.due, l.Audience)
	}
	f.lines[l.queue].leases.remove(l)
	delete(f.leases, l.seal)
	delete(f.calls, l.Holder.call())
}

// takeOut removes some of a lease's members.
func (f *Feed) takeOut(l *lease, members uint32) {
	f.count(l, -bits.OnesCount32(members))
	if l.members == members {
		f.unlist(l)
		f.finished.note(l)
	}
	if l.members &^= members; l.members != 0 {
		f.lines[l.queue].leases.fix(l)
		delete(f.calls, l.Holder.call())
	}
	f.touch(l)
}

// finish is takeOut for good, which lets the next message of a lane go.
func (f *Feed) finish(d *store.Draft, l *lease, members uint32) error {
	if f.takeOut(l, members); l.lane == nil {
		return nil
	}
	return f.promote(d, f.lines[l.queue], l.lane)
}

// move gives a message other terms, and so another receipt.
func (f *Feed) move(l *lease, offset int64, t Terms) *lease {
	f.takeOut(l, l.bit(offset))
	return f.place(l.queue, offset, t, l.lane)
}
