package grpcapi

import (
	"encoding/binary"

	"golang.org/x/net/http2"
)

const messagePrefixSize = 5 // A flag and a length.

// uploads counts the bytes of a connection's messages that have begun to arrive and not
// ended. gRPC keeps them, and tells nothing of them.
type uploads struct {
	in, out frames
	streams map[uint32]upload // Those on which the client may still send.
	bytes   int64
}

// upload is the message that a stream is in the middle of.
type upload struct {
	prefix [messagePrefixSize]byte
	have   int64
}

func newUploads() uploads {
	return uploads{in: frames{at: -len(http2.ClientPreface)}, streams: map[uint32]upload{}}
}

// read returns how many of the bytes belong to messages.
func (u *uploads) read(b []byte) (added int64) {
	u.in.follow(b, func(data []byte) { added += u.add(data) }, func() {
		kind := u.in.kind()
		isLast := (kind == http2.FrameData || kind == http2.FrameHeaders) && u.in.flags().Has(http2.FlagDataEndStream)
		if isLast || kind == http2.FrameRSTStream {
			u.forget(u.in.stream())
		} else if kind == http2.FrameHeaders {
			u.streams[u.in.stream()] = u.streams[u.in.stream()]
		}
	})
	return added
}

// written looks for resets, by which gRPC ends a call whose client is still sending.
func (u *uploads) written(b []byte) {
	u.out.follow(b, func([]byte) {}, func() {
		if u.out.kind() == http2.FrameRSTStream {
			u.forget(u.out.stream())
		}
	})
}

func (u *uploads) add(data []byte) (added int64) {
	m, isOpen := u.streams[u.in.stream()]
	if !isOpen {
		return 0
	}
	added = int64(len(data))
	u.bytes -= m.have
	for len(data) > 0 {
		if m.have < messagePrefixSize {
			copy(m.prefix[m.have:], data)
		}
		// The length may still lack its last bytes, but then the data ends before the prefix does.
		missing := messagePrefixSize + int64(binary.BigEndian.Uint32(m.prefix[1:])) - m.have
		if int64(len(data)) < missing {
			m.have += int64(len(data))
			break
		}
		m, data = upload{}, data[missing:]
	}
	u.bytes += m.have
	u.streams[u.in.stream()] = m
	return added
}

func (u *uploads) forget(stream uint32) {
	u.bytes -= u.streams[stream].have
	delete(u.streams, stream)
}
