package client

import (
	"bytes"
	"io"
	"strconv"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/wire"
)

func TestKeptFramesOutlastLaterReadsHoweverTheyArrive(t *testing.T) {
	sizes := rapid.OneOf(rapid.IntRange(0, 100), rapid.IntRange(inboxSize-50, inboxSize), rapid.IntRange(0, 3*inboxSize))
	rapid.Check(t, func(t *rapid.T) {
		var sent []byte
		var bodies [][]byte
		for i, size := range rapid.SliceOfN(sizes, 1, 6).Draw(t, "bodies") {
			e := wire.Begin(sent, wire.Header{Encoding: wire.Binary})
			e.Int("number", int64(i))
			bodies = append(bodies, bytes.Repeat([]byte{byte(i + 1)}, size))
			sent = e.End(bodies[i])
		}
		var pieces []io.Reader
		for len(sent) > 0 {
			size := min(sizes.Draw(t, "piece")+1, len(sent))
			pieces, sent = append(pieces, bytes.NewReader(sent[:size])), sent[size:]
		}
		in := newInbox(io.MultiReader(pieces...), new(atomic.Bool))
		var kept []*wire.Frame
		for frame := new(wire.Frame); in.read(frame) == nil; {
			kept = append(kept, keep(frame))
		}
		if len(kept) != len(bodies) || in.stream.Size() != inboxSize {
			t.Fatalf("read %d frames of %d, and is left with a buffer of %d bytes", len(kept), len(bodies), in.stream.Size())
		}
		for i, frame := range kept {
			if string(frame.Field("number")) != strconv.Itoa(i) || !bytes.Equal(frame.Body, bodies[i]) {
				t.Fatalf("frame %d has changed", i)
			}
		}
	})
}
