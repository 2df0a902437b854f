package grpcapi

import (
	"encoding/binary"

	"golang.org/x/net/http2"
)

const frameHeaderSize = 9

// frames follows one direction of an HTTP/2 connection. gRPC judges whether they are legal.
type frames struct {
	header [frameHeaderSize]byte
	have   int // Of the header.
	// at is how much of the payload has passed. It is negative within the client's preface.
	at, padding int
}

func (f *frames) size() int             { return int(binary.BigEndian.Uint32(f.header[:]) >> 8) }
func (f *frames) kind() http2.FrameType { return http2.FrameType(f.header[3]) }
func (f *frames) flags() http2.Flags    { return http2.Flags(f.header[4]) }
func (f *frames) stream() uint32        { return binary.BigEndian.Uint32(f.header[5:]) &^ (1 << 31) }

// follow reports each piece of DATA without its padding, and the end of each frame.
func (f *frames) follow(b []byte, data func([]byte), end func()) {
	if f.at < 0 {
		skipped := min(-f.at, len(b))
		f.at, b = f.at+skipped, b[skipped:]
	}
	for len(b) > 0 {
		n := copy(f.header[f.have:], b)
		if f.have, b = f.have+n, b[n:]; f.have < frameHeaderSize {
			return
		}
		n = min(f.size()-f.at, len(b))
		if f.kind() == http2.FrameData && n > 0 {
			data(f.unpadded(b[:n]))
		}
		if f.at, b = f.at+n, b[n:]; f.at == f.size() {
			end()
			*f = frames{}
		}
	}
}

func (f *frames) unpadded(piece []byte) []byte {
	at := f.at
	if at == 0 && f.flags().Has(http2.FlagDataPadded) {
		f.padding, piece, at = int(piece[0]), piece[1:], 1
	}
	return piece[:min(len(piece), max(f.size()-f.padding-at, 0))]
}
