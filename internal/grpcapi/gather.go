package grpcapi

import "io"

const (
	// writeBuffer is gRPC's. A connection keeps it while the others take their turns, so
	// one sync that answers thousands of connections needs thousands.
	writeBuffer = 2 << 10
	// gatheredSize is the most that goes into one write.
	gatheredSize = 32 << 10
)

// gatherer joins the small pieces in which gRPC writes a long reply, or many.
type gatherer struct{ pieces *[]byte }

// write may keep b back if more is sure to follow. b has up to writeBuffer bytes.
func (g *gatherer) write(to io.Writer, b []byte, moreFollows bool) (int, error) {
	if g.pieces == nil {
		if !moreFollows {
			return to.Write(b)
		}
		g.pieces = buffers.Get(gatheredSize)
		*g.pieces = (*g.pieces)[:0]
	}
	if *g.pieces = append(*g.pieces, b...); moreFollows && len(*g.pieces)+writeBuffer <= gatheredSize {
		return len(b), nil
	}
	_, err := to.Write(*g.pieces)
	buffers.Put(g.pieces)
	g.pieces = nil
	return len(b), err
}
