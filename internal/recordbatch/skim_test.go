package recordbatch

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestWhatIsSkimmedWouldAlsoBeRead(t *testing.T) {
	rng, skimmed := rand.New(rand.NewPCG(1, 0)), 0
	content := func() []byte { return [][]byte{nil, {}, {1}, make([]byte, 70)}[rng.IntN(4)] }
	for range 100_000 {
		builder := Builder{count: 1 + rng.IntN(200)}
		offset := int64(builder.count)
		b := builder.Add(nil, &Record{Timestamp: rng.Int64N(300) - 150, Key: content(), Value: content()})
		for range rng.IntN(3) {
			b[rng.IntN(min(len(b), 10))] = []byte{0, 1, 2, 3, 0x80, 0xFF, byte(rng.Uint32())}[rng.IntN(7)]
		}
		b = append(b, content()...)
		end, delta, key := skim(b, 0, offset)
		if end == malformed {
			continue
		}
		skimmed++
		var r Record
		encoded, at := field(b, 0)
		if got, ok := r.read(encoded, 0); !ok || got != offset || at != end || r.Headers.Count != 0 || !r.Headers.addUp() || r.Timestamp != delta || !bytes.Equal(r.Key, key) {
			t.Fatalf("%x is skimmed as %d %d %x, and read as %+v", b, end, delta, key, r)
		}
	}
	if skimmed < 30_000 {
		t.Fatalf("only %d were skimmed", skimmed)
	}
}
