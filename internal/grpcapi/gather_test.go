package grpcapi

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

// socket notes what it is given.
type socket struct {
	bytes.Buffer
	writes, largest int
}

func (s *socket) Write(b []byte) (int, error) {
	s.writes, s.largest = s.writes+1, max(s.largest, len(b))
	return s.Buffer.Write(b)
}

func TestGathererJoinsPiecesAndKeepsNothingBackAtTheEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var g gatherer
		for range 3 {
			var got socket
			var want []byte
			sizes := append(make([]int, rapid.IntRange(0, 40).Draw(t, "whole pieces")), rapid.IntRange(0, writeBuffer-1).Draw(t, "short by"))
			for i, shortBy := range sizes {
				piece := bytes.Repeat([]byte{byte(i)}, writeBuffer-shortBy)
				want = append(want, piece...)
				if n, err := g.write(&got, piece, i < len(sizes)-1); n != len(piece) || err != nil {
					t.Fatalf("wrote %d of %d bytes: %v", n, len(piece), err)
				}
			}
			if !bytes.Equal(got.Bytes(), want) || g.pieces != nil {
				t.Fatalf("%d bytes of %d have left, or others", got.Len(), len(want))
			}
			if fewest := (len(want) + gatheredSize - 1) / gatheredSize; got.writes != fewest || got.largest > gatheredSize {
				t.Fatalf("%d bytes took %d writes of up to %d", len(want), got.writes, got.largest)
			}
		}
	})
}
