package recent

import "slices"

const minSlots = 8

// attempts is a hash table whose entries lapse by position, at no cost until their
// slots are needed. A Go map would have to delete each one. Each shard is rebuilt
// by itself, so that no send waits long for that.
type attempts struct {
	shards  []shard // A power of two.
	horizon int64   // All entries before it have lapsed.
	tidied  int     // The shard that tidy looks at next.
	scratch []slot
}

func newAttempts(shards, expected int) *attempts {
	t := &attempts{shards: make([]shard, shards)}
	for i := 0; i < shards && expected >= shards; i++ {
		t.shards[i].slots = makeSlots(expected / shards)
	}
	return t
}

func (t *attempts) shardOf(fingerprint uint64) *shard {
	return &t.shards[fingerprint&uint64(len(t.shards)-1)]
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

func (t *attempts) counts(s *slot) bool { return s.tag != 0 && s.position >= t.horizon }

// find returns nil if there is no such entry.
func (t *attempts) find(fingerprint uint64) *slot {
	if shard := t.shardOf(fingerprint); shard.used > 0 {
		if s := shard.seek(tagOf(fingerprint)); t.counts(s) {
			return s
		}
	}
	return nil
}

// put keeps the later of two attempts with one fingerprint.
func (t *attempts) put(fingerprint uint64, position int64, born uint16) {
	shard, tag := t.shardOf(fingerprint), tagOf(fingerprint)
	if shard.used >= len(shard.slots)*7/8 {
		t.rebuild(shard)
	}
	s := shard.seek(tag)
	if s.tag == 0 {
		shard.used++
	} else if s.position > position {
		return
	}
	*s = slot{position, tag, born}
}

// tidy lets some shards shrink that no new entry has made do so.
func (t *attempts) tidy(shards int) {
	for range shards {
		if s := &t.shards[t.tidied]; len(s.slots) > 4*minSlots {
			t.rebuild(s)
		}
		t.tidied = (t.tidied + 1) % len(t.shards)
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
