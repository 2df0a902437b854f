package index

import "sync"

// sieve says which hashes a full chunk of keys may have. It is wrong about one absent hash in 70.
type sieve [16 * chunkSize / 64]uint64

func (s *sieve) add(hash uint32) {
	for _, bit := range bitsOf(hash) {
		s[bit/64] |= 1 << (bit % 64)
	}
}

func (s *sieve) mayHave(hash uint32) bool {
	bits := bitsOf(hash)
	return s[bits[0]/64]>>(bits[0]%64)&(s[bits[1]/64]>>(bits[1]%64))&1 != 0
}

func bitsOf(hash uint32) [2]uint32 {
	const bits = 64 * uint32(len(sieve{}))
	return [2]uint32{hash % bits, hash / bits % bits}
}

// sieves are made by the first search that needs them, so that they cost sends nothing.
type sieves struct {
	mu   sync.Mutex
	made []*sieve
}

// of returns a sieve for each of the chunks that is full.
func (all *sieves) of(chunks [][]keyEntry) []*sieve {
	all.mu.Lock()
	defer all.mu.Unlock()
	for len(all.made) < len(chunks) && len(chunks[len(all.made)]) == chunkSize {
		s := new(sieve)
		for _, key := range chunks[len(all.made)] {
			s.add(key.hash)
		}
		all.made = append(all.made, s)
	}
	return all.made
}
