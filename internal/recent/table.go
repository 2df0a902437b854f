package recent

import "maps"

const (
	// A run is forgotten as a whole. It has no more milliseconds and sends than this.
	runTime  = 500
	runSends = 16 << 10
	// tidyStep is how many shards one Expire looks at.
	tidyStep = 32

	// The table of unanswered sends must stay in the processor's cache.
	waitingShards = 16
	orphanShards  = 1024
	// lapsed is before every position.
	lapsed = -1
)

// Attempt is the latest send with some fingerprint.
type Attempt struct {
	Position int64
	// Born is the low bits of the time in milliseconds on the sender's clock.
	Born uint16
	// Orphaned says that its connection has closed.
	Orphaned bool
}

// Sender is the caller's number for a connection.
type Sender = uint64

// run is some consecutive sends.
type run struct {
	position, time int64 // Of the first, and of the last.
	count          int
	bySender       map[Sender][]listed
}

type listed struct {
	fingerprint uint64
	position    int64
}

// Table finds sends by fingerprint, for one goroutine at a time. Its times are in
// milliseconds, and the positions of new sends must rise.
//
// Only a send that is in doubt can be retried, and few are. A hash table of all
// would cost each send a cache miss, which is 5% of its time. So a send is in a
// small hash table until it is answered, and otherwise only in a list of its connection's
// sends. That list enters a large table if the connection closes.
type Table struct {
	limit, count int
	runs         []run
	// The sends before horizon are forgotten, and there is none from next on.
	horizon, next int64

	// Both are nil while they have nothing.
	waiting, orphans *attempts
	lastOrphan       int64
	// adopters has, by position, the senders who took over a send that another lists too.
	adopters map[int64]Sender
}

// NewTable returns a table that forgets the oldest sends beyond a limit. It has
// room for an expected count of orphans.
func NewTable(limit, orphans int) *Table {
	t := &Table{limit: limit}
	if orphans > 0 {
		t.orphans = newAttempts(orphanShards, min(orphans, limit))
	}
	return t
}

// Find returns the latest orphan with a fingerprint, or else the latest attempt that
// is not settled. Only some bits are compared, so it may be another's.
func (t *Table) Find(fingerprint uint64) (Attempt, bool) {
	if t.orphans != nil {
		if s := t.orphans.find(fingerprint); s != nil {
			return Attempt{Position: s.position, Orphaned: true}, true
		}
	}
	if t.waiting != nil {
		if s := t.waiting.find(fingerprint); s != nil {
			return Attempt{Position: s.position, Born: s.born}, true
		}
	}
	return Attempt{}, false
}

// MayRemember reports whether a send at a position is recent enough for Find.
func (t *Table) MayRemember(position int64) bool { return len(t.runs) > 0 && position >= t.horizon }

// Add remembers a new send, which takes the place of an orphan with its fingerprint.
func (t *Table) Add(fingerprint uint64, from Sender, a Attempt, now int64) {
	t.list(fingerprint, from, a.Position, now)
	if t.waiting == nil {
		t.waiting = newAttempts(waitingShards, 0)
		t.waiting.horizon = a.Position
	}
	t.waiting.put(fingerprint, a.Position, a.Born)
}

// AddOrphan remembers a send that an earlier leader took.
func (t *Table) AddOrphan(fingerprint uint64, position, time int64) {
	t.extend(position, time)
	t.orphan(fingerprint, position)
}

func (t *Table) orphan(fingerprint uint64, position int64) {
	if t.orphans == nil {
		t.orphans = newAttempts(orphanShards, 0)
		t.orphans.horizon = t.horizon
	}
	t.orphans.put(fingerprint, position, 0)
	t.lastOrphan = max(t.lastOrphan, position)
}

// Adopt passes an attempt that Find has just returned to the sender of its retry.
func (t *Table) Adopt(fingerprint uint64, by Sender, a Attempt, now int64) {
	if t.adopters == nil {
		t.adopters = map[int64]Sender{}
	}
	t.adopters[a.Position] = by
	t.list(fingerprint, by, a.Position, now)
}

// Settle says that the sends before a position were answered in good time.
func (t *Table) Settle(before int64) {
	if t.waiting != nil {
		t.waiting.horizon = max(t.waiting.horizon, before)
	}
}

// Doubt puts one send in doubt, whose client has stopped waiting for the answer.
func (t *Table) Doubt(fingerprint uint64, position int64) {
	if t.MayRemember(position) {
		t.orphan(fingerprint, position)
	}
}

// Orphan puts all sends of a connection in doubt.
func (t *Table) Orphan(closed Sender) {
	for i := range t.runs {
		for _, send := range t.runs[i].bySender[closed] {
			if adopter, adopted := t.adopters[send.position]; !adopted || adopter == closed {
				t.orphan(send.fingerprint, send.position)
			}
		}
		delete(t.runs[i].bySender, closed)
	}
}

func (t *Table) list(fingerprint uint64, from Sender, position, now int64) {
	if t.orphans != nil {
		if s := t.orphans.find(fingerprint); s != nil {
			s.position = lapsed
		}
	}
	r := t.extend(position, now)
	if r.bySender == nil {
		r.bySender = map[Sender][]listed{}
	}
	r.bySender[from] = append(r.bySender[from], listed{fingerprint, position})
}

// extend counts a send in the latest run.
func (t *Table) extend(position, now int64) *run {
	if last := len(t.runs) - 1; last < 0 || t.runs[last].time/runTime != now/runTime || t.runs[last].count == runSends {
		t.runs = append(t.runs, run{position: max(position, t.next)}) // An adopted send has an old one.
		t.forget(func(run) bool { return t.count > t.limit })
	}
	r := &t.runs[len(t.runs)-1]
	r.time, t.next = now, max(t.next, position+1)
	r.count++
	t.count++
	return r
}

// forget drops the oldest runs while they are spent. The newest always stays.
func (t *Table) forget(isSpent func(run) bool) {
	for len(t.runs) > 1 && isSpent(t.runs[0]) {
		t.count -= t.runs[0].count
		t.runs[0], t.runs = run{}, t.runs[1:]
	}
	t.horizon = t.runs[0].position
	if t.Settle(t.horizon); t.orphans != nil {
		t.orphans.horizon = t.horizon
	}
}

// Expire forgets what is older than a window, and gives memory back.
func (t *Table) Expire(now, window int64) {
	isSpent := func(r run) bool { return r.time < now-window }
	if len(t.runs) == 0 || isSpent(t.runs[len(t.runs)-1]) {
		*t = Table{limit: t.limit}
		return
	}
	t.forget(isSpent)
	maps.DeleteFunc(t.adopters, func(position int64, _ Sender) bool { return position < t.horizon })
	if t.waiting != nil {
		t.waiting.tidy(1)
	}
	if t.lastOrphan < t.horizon {
		t.orphans = nil
	} else if t.orphans != nil {
		t.orphans.tidy(tidyStep)
	}
}
