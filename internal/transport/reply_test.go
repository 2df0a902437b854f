package transport

import (
	"bytes"
	"testing"

	"github.com/apogeemq/apogee/internal/wire"
)

// Of any frame, readHeader finds the header that the whole decoder finds.
func FuzzReadHeader(f *testing.F) {
	for _, encoding := range []wire.Encoding{wire.JSON, wire.Binary} {
		e := wire.Begin(nil, wire.Header{Encoding: encoding, Code: wire.SendMessage, Opaque: 7})
		e.Text("topic", "orders")
		f.Add(e.End([]byte("body")))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		got, err := readHeader(bytes.NewReader(input))
		var whole wire.Frame
		if len(input) < 4<<10 && whole.Decode(input) == nil && (err != nil || got != whole.Header) {
			t.Fatalf("got %+v and %v, want %+v", got, err, whole.Header)
		}
	})
}
