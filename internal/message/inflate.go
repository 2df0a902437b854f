package message

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// The values of FlagCompression. Older clients write 0 for zlib.
const (
	FlagLZ4  = 0x100
	FlagZstd = 0x200
	FlagZlib = 0x300
)

const (
	// keptInflated is the size beyond which a decoder's buffer is let go.
	keptInflated = 8 << 20
	// maxZstdWindow is what the format asks every decoder to support.
	maxZstdWindow = 8 << 20
)

// Inflater reads compressed bodies, and keeps its decoders for reuse. Its zero
// value is ready, and it is safe for concurrent use.
type Inflater struct{ zlib, lz4, zstd sync.Pool }

// Inflate returns the body as its producer wrote it, or an error if that has
// over limit bytes. A body that sysFlag does not call compressed is returned as it is.
func (f *Inflater) Inflate(body []byte, sysFlag int32, limit int) ([]byte, error) {
	if sysFlag&FlagCompressed == 0 {
		return body, nil
	}
	var pool *sync.Pool
	format := sysFlag & FlagCompression
	switch format {
	case 0, FlagZlib:
		pool = &f.zlib
	case FlagLZ4:
		pool = &f.lz4
	case FlagZstd:
		pool = &f.zstd
	default:
		return nil, fmt.Errorf("the body's compression %#x is unknown", format)
	}
	d, _ := pool.Get().(*decoder)
	if d == nil {
		d = new(decoder)
	}
	d.in.Reset(body)
	d.out.Reset()
	err := d.open(format)
	if err == nil {
		d.limited = io.LimitedReader{R: d.stream, N: int64(limit) + 1}
		_, err = d.out.ReadFrom(&d.limited)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the body cannot be inflated: %w", err)
	case d.out.Len() > limit:
		return nil, fmt.Errorf("the body inflates to over %d bytes", limit)
	case d.out.Cap() > keptInflated:
		return d.out.Bytes(), nil
	}
	defer pool.Put(d)
	d.in.Reset(nil)
	return bytes.Clone(d.out.Bytes()), nil
}

type decoder struct {
	in      bytes.Reader
	stream  io.Reader
	limited io.LimitedReader
	out     bytes.Buffer
}

func (d *decoder) open(format int32) (err error) {
	switch stream := d.stream.(type) {
	case zlib.Resetter:
		return stream.Reset(&d.in, nil)
	case *zstd.Decoder:
		return stream.Reset(&d.in)
	case *lz4.Reader:
		stream.Reset(&d.in)
		return nil
	}
	switch format {
	case FlagLZ4:
		d.stream = lz4.NewReader(&d.in)
	case FlagZstd:
		d.stream, err = zstd.NewReader(&d.in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	default:
		d.stream, err = zlib.NewReader(&d.in)
	}
	return err
}
