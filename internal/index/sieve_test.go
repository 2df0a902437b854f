package index

import (
	"math/rand/v2"
	"testing"
)

func TestSearchesOfAGrowingSegmentFindEveryKey(t *testing.T) {
	b, random := NewBuilder(), rand.New(rand.NewPCG(1, 2))
	var hashes []uint32
	for offset := range uint32(3*chunkSize + 7) {
		hashes = append(hashes, random.Uint32())
		b.keys.add(keyEntry{hash: hashes[offset], offset: offset})
		for _, want := range []uint32{offset, random.Uint32N(offset + 1)} {
			found := false
			err := b.WithKey(hashes[want], func(_, got uint32) bool {
				found = got == want
				return !found
			})
			if err != nil || !found {
				t.Fatalf("key %d of %d is not found: %v", want, offset+1, err)
			}
		}
	}
}
