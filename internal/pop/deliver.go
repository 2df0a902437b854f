package pop

import (
	"fmt"
	"math"
	"slices"

	"github.com/apogeemq/apogee/internal/store"
)

// Entry is an unfinished message as it stood at one moment.
type Entry struct {
	Receipt
	Terms
}

// Take gives terms to a message at or after its queue's cursor, which Advance must then pass.
func (f *Feed) Take(queue int32, offset int64, t Terms) Receipt {
	return f.place(queue, offset, t, nil).receipt(offset)
}

// Due returns some of the messages whose time has come, for the audiences that are
// accepted. If there are none, it returns when the next will be.
func (f *Feed) Due(now int64, accepts func(Audience) bool, limit int) (due []Entry, next int64) {
	next = math.MaxInt64
	if f.lapse(now, limit); f.flying.top() != nil {
		next = f.flying.top().Until
	}
	for audience, h := range f.due {
		if h.top() == nil || !accepts(audience) {
			continue
		}
		if next = min(next, h.top().Until); h.top().Until > now {
			continue
		}
		h.dueBy(now, func(l *lease) bool {
			due = l.appendEntries(due, math.MaxInt64, limit)
			return len(due) < limit
		})
	}
	return due, next
}

func (l *lease) appendEntries(entries []Entry, before int64, limit int) []Entry {
	for offset := range l.offsets {
		if len(entries) < limit && offset < before {
			entries = append(entries, Entry{l.receipt(offset), l.Terms})
		}
	}
	return entries
}

// Tried returns some of a queue's messages before an offset that have been delivered, and keep no order.
func (f *Feed) Tried(queue int32, before int64, limit int) (tried []Entry) {
	leases := f.line(queue).leases.leases
	for places := []int{0}; len(places) > 0 && len(tried) < limit; places = places[1:] {
		if at := places[0]; at < len(leases) && leases[at].lowest() < before {
			if l := leases[at]; l.Attempts > 0 && l.lane == nil {
				tried = l.appendEntries(tried, before, limit)
			}
			places = append(places, 2*at+1, 2*at+2)
		}
	}
	return tried
}

// At returns the message at an offset, if it is in a lease.
func (f *Feed) At(queue int32, offset int64) (Entry, bool) {
	if f.Next(queue) == Unstarted {
		return Entry{}, false
	}
	leases := f.lines[queue].leases.leases
	at := slices.IndexFunc(leases, func(l *lease) bool { return l.members&l.bit(offset) != 0 })
	if at < 0 {
		return Entry{}, false
	}
	return Entry{leases[at].receipt(offset), leases[at].Terms}, true
}

// Has reports whether a message is still unfinished under a receipt.
func (f *Feed) Has(r Receipt) bool {
	l := f.leases[r.Seal]
	return l != nil && l.queue == r.Queue && l.members&l.bit(r.Offset) != 0
}

// IsGone reports whether Pass has covered a message, which may linger in a lease.
func (f *Feed) IsGone(r Receipt) bool { return r.Offset < f.line(r.Queue).gone }

// IsAcked reports whether a receipt has lately been used to acknowledge its message.
func (f *Feed) IsAcked(r Receipt) bool {
	if l := f.leases[r.Seal]; l != nil && l.queue == r.Queue {
		return l.acked&l.bit(r.Offset) != 0
	}
	return f.finished.hasAcked(r)
}

// Check returns the terms of a receipt that a consumer may use. One that was being
// renewed had no deadline to keep, and is good until the message goes to another.
func (f *Feed) Check(now int64, r Receipt) (Terms, error) {
	if !f.Has(r) {
		return Terms{}, fmt.Errorf("%w: its message has been acknowledged, or has another receipt by now, or the receipt is not for this group and topic; use the one of the latest delivery or change", ErrReceipt)
	}
	l := f.leases[r.Seal]
	if l.Until <= now && !l.Holder.renews() {
		return Terms{}, fmt.Errorf("%w: its invisible time ended %d ms ago, so the message will be delivered again; ask for a longer one", ErrReceipt, now-l.Until)
	}
	return l.Terms, nil
}

// Finish ends a message that the feed Has.
func (f *Feed) Finish(d *store.Draft, r Receipt) error {
	l := f.leases[r.Seal]
	return f.finish(d, l, l.bit(r.Offset))
}

// Ack is Finish at a consumer's word.
func (f *Feed) Ack(d *store.Draft, r Receipt) error {
	l := f.leases[r.Seal]
	l.acked |= l.bit(r.Offset)
	return f.Finish(d, r)
}

// Move gives other terms to a message that the feed Has, and returns its new receipt.
func (f *Feed) Move(r Receipt, t Terms) Receipt {
	return f.move(f.leases[r.Seal], r.Offset, t).receipt(r.Offset)
}

// Refund makes a message due again as if its last delivery had not been, if the feed Has it.
func (f *Feed) Refund(now int64, r Receipt) {
	if f.Has(r) {
		f.Move(r, Terms{Until: now, Attempts: f.leases[r.Seal].Attempts - 1})
	}
}

// RefundCall is Refund for all that a receive was given, unless its consumer has
// shown that the answer arrived.
func (f *Feed) RefundCall(now int64, call Call) {
	for _, l := range f.calls[call] {
		for offset := range l.offsets {
			f.Refund(now, l.receipt(offset))
		}
	}
}

// EndRenewals lets the messages that are being renewed for some clients fall due at
// a time. It writes nothing, since a new leader renews nothing either.
func (f *Feed) EndRenewals(clientIDs []string, until int64) {
	if !slices.ContainsFunc(clientIDs, func(id string) bool { return f.holding[id] > 0 }) {
		return
	}
	// A lease whose time is cut moves only among those that have been visited.
	for _, l := range f.flying.leases {
		if l.Holder.renews() && l.Until > until && slices.Contains(clientIDs, l.Holder.ClientID) {
			l.Until = until
			f.flying.fix(l)
		}
	}
}
