package pop_test

import (
	"errors"
	"testing"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/pop"
)

func TestHandleReadsBackUnlessACharacterIsChanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Make[pop.Receipt]().Draw(t, "receipt")
		handle := []byte(want.String())
		if got, err := pop.ParseReceipt(string(handle)); got != want || err != nil {
			t.Fatalf("got %+v, %v", got, err)
		}
		handle[rapid.IntRange(0, len(handle)-1).Draw(t, "at")] ^= rapid.ByteMin(1).Draw(t, "change")
		if got, err := pop.ParseReceipt(string(handle)); !errors.Is(err, pop.ErrReceipt) {
			t.Fatalf("%q passed for %+v", handle, got)
		}
	})
}

func FuzzParseReceipt(f *testing.F) {
	f.Add(pop.Receipt{Retry: true, Queue: 3, Offset: 1 << 40, Seal: 1000}.String())
	f.Add("0 1700000000000 60000 1 0 broker-a 2 7 100")
	f.Add("AAAAAAAAAAAAAAAA\n\n\n\nAAAAAAAAAAAA")
	f.Fuzz(func(t *testing.T, handle string) {
		r, err := pop.ParseReceipt(handle)
		if err == nil && r.String() != handle || err != nil && !errors.Is(err, pop.ErrReceipt) {
			t.Fatalf("%q gave %+v, %v", handle, r, err)
		}
	})
}
