package recent

import "slices"

const (
	// Each shard is rebuilt by itself, in microseconds, however large the table.
	shardCount = 1024
	minSlots   = 8
)

// attempts is a hash table whose entries lapse by position, at no cost until their
// slots are needed. A Go map would have to delete each one.
type attempts struct {
	shards *[shardCount]shard // Nil until there is an entry.
	// All entries before horizon have lapsed, and those before settled unless they are orphans.
	horizon, settled int64
	tidied           int // The shard that tidy looks at next.
	scratch          []slot
}

// shard uses linear probing.
type shard struct {
	slots []slot
	used  int
}

// slot is free if its tag is 0.
type slot struct {
	position int64
	tag      uint32
	born     uint16
	orphaned bool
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

func (t *attempts) counts(s *slot) bool {
	return s.tag != 0 && s.position >= t.horizon && (s.orphaned || s.position >= t.settled)
}

func (t *attempts) find(fingerprint uint64) (Attempt, bool) {
	if t.shards == nil || t.shards[fingerprint%shardCount].used == 0 {
		return Attempt{}, false
	}
	s := t.shards[fingerprint%shardCount].seek(tagOf(fingerprint))
	return Attempt{s.position, s.born, s.orphaned}, t.counts(s)
}

// put keeps the later of two attempts with one fingerprint.
func (t *attempts) put(fingerprint uint64, a Attempt) {
	if t.shards == nil {
		t.shards = new([shardCount]shard)
	}
	shard, tag := &t.shards[fingerprint%shardCount], tagOf(fingerprint)
	if shard.used >= len(shard.slots)*7/8 {
		t.rebuild(shard)
	}
	s := shard.seek(tag)
	if s.tag == 0 {
		shard.used++
	} else if s.position > a.Position && t.counts(s) {
		return
	}
	*s = slot{a.Position, tag, a.Born, a.Orphaned}
}

func (t *attempts) reserve(count int) {
	if each := count / shardCount; each > 0 {
		t.shards = new([shardCount]shard)
		for i := range t.shards {
			t.shards[i].slots = makeSlots(each)
		}
	}
}

// tidy lets some shards shrink that no new entry has made do so.
func (t *attempts) tidy(shards int) {
	for range shards {
		if s := &t.shards[t.tidied]; len(s.slots) > 4*minSlots {
			t.rebuild(s)
		}
		t.tidied = (t.tidied + 1) % shardCount
	}
}

func slotsFor(count int) int { return count + count/2 + minSlots }

// makeSlots uses all that the allocator's rounding gives.
func makeSlots(count int) []slot {
	slots := slices.Grow([]slot(nil), slotsFor(count))
	return slots[:cap(slots)]
}

// rebuild frees a shard's lapsed slots. Under a steady load it allocates nothing.
func (t *attempts) rebuild(s *shard) {
	kept := t.scratch[:0]
	for i := range s.slots {
		if t.counts(&s.slots[i]) {
			kept = append(kept, s.slots[i])
		}
	}
	if len(kept) >= len(s.slots)*3/4 || len(s.slots) > 4*slotsFor(len(kept)) {
		s.slots = makeSlots(len(kept))
	} else {
		clear(s.slots)
	}
	for _, entry := range kept {
		*s.seek(entry.tag) = entry
	}
	s.used, t.scratch = len(kept), kept
}
