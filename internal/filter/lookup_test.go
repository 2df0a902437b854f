package filter

import (
	"bytes"
	"testing"

	"github.com/apogeemq/apogee/internal/message"
)

func TestLookupAgreesWithGetOnEveryShortList(t *testing.T) {
	l := newLookup("a")
	var extend func(p message.Properties)
	extend = func(p message.Properties) {
		if got, want := l.in(p), p.Get("a"); !bytes.Equal(got, want) || (got == nil) != (want == nil) {
			t.Fatalf("in %q: got %q, want %q", p, got, want)
		}
		if len(p) < 9 {
			for _, c := range []byte("ab\x01\x02") {
				extend(append(p, c))
			}
		}
	}
	extend(nil)
}
