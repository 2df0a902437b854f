package transport

import "testing"

func TestLargeBufferKeepsEarlierRepliesAndWastesLittle(t *testing.T) {
	var none *buffer
	for _, more := range []int{4 * maxPooled, maxPooled, maxPooled, 4 * maxPooled} {
		b := (&buffer{b: []byte("earlier")}).withRoom(more)
		if room := cap(b.b) - len(b.b); string(b.b) != "earlier" || room < more || room > 3*more {
			t.Fatalf("asked for %d bytes, it holds %.20q and has room for %d", more, b.b, room)
		}
		b.recycle()
		if b = none.withRoom(more); len(b.b) > 0 {
			t.Fatalf("a new buffer holds %.20q", b.b)
		}
		b.recycle()
	}
}
