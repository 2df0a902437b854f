package grpcapi

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"golang.org/x/net/http2"
	"pgregory.net/rapid"
)

func TestUploadsCountUnfinishedMessagesHoweverTheyAreCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in, out := bytes.NewBufferString(http2.ClientPreface), new(bytes.Buffer)
		client, server, u := http2.NewFramer(in, nil), http2.NewFramer(out, nil), newUploads()
		var want int64
		for i := range uint32(rapid.IntRange(1, 4).Draw(t, "streams")) {
			id := 2*i + 1
			_ = client.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: []byte("any"), EndHeaders: true})
			var data []byte
			var unfinished int
			for _, size := range rapid.SliceOfN(rapid.IntRange(0, 300), 1, 3).Draw(t, "sizes") {
				data = append(binary.BigEndian.AppendUint32(append(data, 0), uint32(size)), bytes.Repeat([]byte{0xff}, size)...)
				unfinished = messagePrefixSize + size
			}
			missing := rapid.IntRange(1, unfinished).Draw(t, "missing")
			for piece := range slices.Chunk(data[:len(data)-missing], rapid.IntRange(1, 400).Draw(t, "frame")) {
				_ = client.WriteDataPadded(id, false, piece, rapid.SampledFrom([][]byte{nil, {}, {0, 0, 0}}).Draw(t, "padding"))
				_ = client.WritePing(true, [8]byte{})
			}
			switch rapid.IntRange(0, 3).Draw(t, "end") {
			case 0:
				want += int64(unfinished - missing)
			case 1:
				_ = client.WriteData(id, true, nil)
			case 2:
				_ = client.WriteRSTStream(id, http2.ErrCodeCancel)
			case 3:
				_ = server.WriteRSTStream(id, http2.ErrCodeNo)
			}
		}
		size := rapid.IntRange(1, 500).Draw(t, "read")
		for piece := range slices.Chunk(in.Bytes(), size) {
			u.read(piece)
		}
		for piece := range slices.Chunk(out.Bytes(), size) {
			u.written(piece)
		}
		if u.bytes != want {
			t.Fatalf("counted %d bytes, want %d", u.bytes, want)
		}
	})
}

func FuzzUploads(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x01\x04\x00\x00\x00\x01" + "\x00\x00\x07\x00\x08\x00\x00\x00\x01" + "\x00\x00\x00\x00\x00\x09x"))
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, cut := newUploads(), newUploads()
		data = append([]byte(http2.ClientPreface), data...)
		whole.read(data)
		for piece := range slices.Chunk(data, 1) {
			cut.read(piece)
		}
		if whole.bytes != cut.bytes || whole.bytes < 0 || whole.bytes > int64(len(data)) {
			t.Fatalf("of %d bytes, counted %d at once and %d one by one", len(data), whole.bytes, cut.bytes)
		}
	})
}
