package client

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/apogeemq/apogee/internal/message"
)

// Compression is a format for bodies. A client reads all of them, whichever it writes.
type Compression uint8

// Apache's Go client reads only Zlib, and so does Java before 4.9.4.
const (
	NoCompression Compression = iota
	Zlib
	LZ4
	Zstd
)

const maxInflated = 64 << 20

// codecs keeps compressors for reuse, as making one costs more than using it.
type codecs struct {
	deflaters sync.Pool
	message.Inflater
}

type deflater struct {
	out    bytes.Buffer
	stream interface {
		io.WriteCloser
		Reset(io.Writer)
	}
}

func newDeflater(kind Compression) *deflater {
	// The constructors fail only on bad options.
	d := new(deflater)
	switch kind {
	case LZ4:
		stream := lz4.NewWriter(nil)
		_ = stream.Apply(lz4.BlockSizeOption(lz4.Block64Kb))
		d.stream = stream
	case Zstd:
		d.stream, _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	default:
		d.stream, _ = zlib.NewWriterLevel(nil, zlib.BestSpeed)
	}
	return d
}

// deflate appends body to dst and returns its flags, or 0 if it would not shrink.
// All calls must name one kind.
func (c *codecs) deflate(dst, body []byte, kind Compression) (_ []byte, sysFlag int32) {
	d, _ := c.deflaters.Get().(*deflater)
	if d == nil {
		d = newDeflater(kind)
	}
	defer c.deflaters.Put(d)
	d.out.Reset()
	d.stream.Reset(&d.out)
	if _, err := d.stream.Write(body); err != nil || d.stream.Close() != nil || d.out.Len() >= len(body) {
		return dst, 0
	}
	return append(dst, d.out.Bytes()...), message.FlagCompressed | [...]int32{Zlib: message.FlagZlib, LZ4: message.FlagLZ4, Zstd: message.FlagZstd}[kind]
}
