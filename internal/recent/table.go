// Package recent remembers the latest sends by fingerprint, for the broker to tell
// a retry. It is built for the common case that there is none: a lookup and the
// insertion after it share one cache miss, and forgetting costs nothing per send.
package recent

import "slices"

const (
	// Each shard is rebuilt by itself, in microseconds, however large the table.
	shardCount = 1024
	minSlots   = 8
	// markEvery is how many milliseconds and sends are forgotten together, at most.
	markTime  = 500
	markSends = 16 << 10
	// shrinkStep is how many shards one Expire may make smaller.
	shrinkStep = 128
)

// Attempt is the latest send with some fingerprint.
type Attempt struct {
	Position int64
	// Sender is the caller's number for the connection.
	Sender uint32
	// Born is the low bits of the time in milliseconds on the sender's clock.
	Born uint16
}

// slot is an Attempt in 16 bytes. It is free if its tag is 0, and forgotten if its
// position lies before the table's horizon.
type slot struct {
	at          uint64 // The position above Born. Its top bits are lost, so it is read relative to the horizon.
	tag, sender uint32
}

const bornBits = 16

// mark starts a run of sends.
type mark struct {
	position, time int64
	count          int
}

// Table maps fingerprints to attempts. It is for one goroutine at a time.
type Table struct {
	limit   int
	shards  *[shardCount]shard // Nil while there is nothing to remember.
	marks   []mark
	horizon int64
	count   int
	shrunk  int // The next shard that Expire looks at.
	scratch []slot
}

// shard is a hash table with linear probing.
type shard struct {
	slots []slot
	used  int
}

// NewTable returns a table that forgets the oldest sends beyond a limit, with room for an expected count.
func NewTable(limit, expected int) *Table {
	t := &Table{limit: limit}
	if each := min(expected, limit) / shardCount; each > 0 {
		t.shards = new([shardCount]shard)
		for i := range t.shards {
			t.shards[i].slots = makeSlots(each)
		}
	}
	return t
}

func tagOf(fingerprint uint64) uint32 { return max(uint32(fingerprint>>32), 1) }

// seek returns the slot with a tag, or else the free one that ends its search.
func (s *shard) seek(tag uint32) *slot {
	for i := int(uint64(tag) * uint64(len(s.slots)) >> 32); ; i++ {
		if i == len(s.slots) {
			i = 0
		}
		if found := s.slots[i].tag; found == tag || found == 0 {
			return &s.slots[i]
		}
	}
}

// sinceHorizon is negative for a slot that is forgotten.
func (t *Table) sinceHorizon(s *slot) int64 {
	return int64(s.at-uint64(t.horizon)<<bornBits) >> bornBits
}

// Find returns the latest attempt with a fingerprint. Only 42 of its bits are
// compared, so the attempt may be another's.
func (t *Table) Find(fingerprint uint64) (Attempt, bool) {
	if t.shards == nil || t.shards[fingerprint%shardCount].used == 0 {
		return Attempt{}, false
	}
	s := t.shards[fingerprint%shardCount].seek(tagOf(fingerprint))
	if s.tag == 0 || t.sinceHorizon(s) < 0 {
		return Attempt{}, false
	}
	return Attempt{t.horizon + t.sinceHorizon(s), s.sender, uint16(s.at)}, true
}

// Adopt gives the attempt that Find has just returned to another sender.
func (t *Table) Adopt(fingerprint uint64, sender uint32) {
	t.shards[fingerprint%shardCount].seek(tagOf(fingerprint)).sender = sender
}

// Add remembers an attempt, made at a time in milliseconds. Positions must rise.
func (t *Table) Add(fingerprint uint64, a Attempt, now int64) {
	if last := len(t.marks) - 1; last < 0 || t.marks[last].time/markTime != now/markTime || t.marks[last].count == markSends {
		t.mark(a.Position)
	}
	last := &t.marks[len(t.marks)-1]
	last.time = now
	last.count++
	t.count++

	shard, tag := &t.shards[fingerprint%shardCount], tagOf(fingerprint)
	if shard.used >= len(shard.slots)*7/8 {
		t.rebuild(shard)
	}
	s := shard.seek(tag)
	if s.tag == 0 {
		shard.used++
	}
	*s = slot{uint64(a.Position)<<bornBits | uint64(a.Born), tag, a.Sender}
}

func (t *Table) mark(position int64) {
	if t.shards == nil {
		t.shards = new([shardCount]shard)
	}
	t.marks = append(t.marks, mark{position: position})
	t.forget(func(mark) bool { return t.count > t.limit })
}

// forget drops the oldest runs while they are spent. The newest always stays.
func (t *Table) forget(isSpent func(mark) bool) {
	for len(t.marks) > 1 && isSpent(t.marks[0]) {
		t.count -= t.marks[0].count
		t.marks = t.marks[1:]
	}
	t.horizon = t.marks[0].position
}

// Expire forgets what is older than a window of milliseconds, and gives memory back.
func (t *Table) Expire(now, window int64) {
	// A time lies ahead if a wrong clock has been put back.
	isSpent := func(m mark) bool { return m.time < now-window || m.time > now+window }
	if len(t.marks) == 0 || isSpent(t.marks[len(t.marks)-1]) {
		*t = Table{limit: t.limit}
		return
	}
	t.forget(isSpent)
	for range shrinkStep {
		if s := &t.shards[t.shrunk]; len(s.slots) > 4*(t.count/shardCount+minSlots) {
			t.rebuild(s)
		}
		t.shrunk = (t.shrunk + 1) % shardCount
	}
}

func slotsFor(count int) int { return count + count/2 + minSlots }

// makeSlots uses all that the allocator's rounding gives.
func makeSlots(count int) []slot {
	slots := slices.Grow([]slot(nil), slotsFor(count))
	return slots[:cap(slots)]
}

// rebuild frees a shard's forgotten slots. Under a steady load it allocates nothing.
func (t *Table) rebuild(s *shard) {
	live := t.scratch[:0]
	for i := range s.slots {
		if s.slots[i].tag != 0 && t.sinceHorizon(&s.slots[i]) >= 0 {
			live = append(live, s.slots[i])
		}
	}
	if len(live) >= len(s.slots)*3/4 || len(s.slots) > 2*slotsFor(len(live)) {
		s.slots = makeSlots(len(live))
	} else {
		clear(s.slots)
	}
	for _, kept := range live {
		*s.seek(kept.tag) = kept
	}
	s.used, t.scratch = len(live), live
}
