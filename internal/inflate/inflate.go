// Package inflate reads what clients have compressed, up to a limit.
package inflate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Format is a way to compress.
type Format int

// The formats.
const (
	Zlib Format = iota
	Gzip
	LZ4 // In frames.
	Zstd
	formats
)

// maxZstdWindow is what the format asks every decoder to support.
const maxZstdWindow = 8 << 20

// ErrTooLarge says that the content is over the caller's limit.
var ErrTooLarge = errors.New("it inflates to over")

// Decoders keeps decoders for reuse. Its zero value is ready, and it is safe for concurrent use.
type Decoders struct{ pools [formats]sync.Pool }

// Inflate returns the content of src, in the memory of buffer if that has room.
func (all *Decoders) Inflate(buffer, src []byte, format Format, limit int) (content []byte, err error) {
	d, _ := all.pools[format].Get().(*decoder)
	if d == nil {
		d = new(decoder)
	}
	d.in.Reset(src)
	if err := d.open(format); err != nil {
		return nil, err
	}
	out := bytes.NewBuffer(buffer[:0])
	d.limited = io.LimitedReader{R: d.stream, N: int64(limit) + 1}
	if _, err := out.ReadFrom(&d.limited); err != nil {
		return nil, err
	}
	if out.Len() > limit {
		return nil, TooLarge(limit)
	}
	d.in.Reset(nil)
	all.pools[format].Put(d)
	return out.Bytes(), nil
}

// TooLarge returns an ErrTooLarge that names the limit.
func TooLarge(limit int) error { return fmt.Errorf("%w %d bytes", ErrTooLarge, limit) }

type decoder struct {
	in      bytes.Reader
	stream  io.Reader
	limited io.LimitedReader
}

func (d *decoder) open(format Format) (err error) {
	switch stream := d.stream.(type) {
	case zlib.Resetter:
		return stream.Reset(&d.in, nil)
	case interface{ Reset(io.Reader) error }:
		return stream.Reset(&d.in)
	case *lz4.Reader:
		stream.Reset(&d.in)
		return nil
	}
	switch format {
	case Gzip:
		d.stream, err = gzip.NewReader(&d.in)
	case LZ4:
		d.stream = lz4.NewReader(&d.in)
	case Zstd:
		d.stream, err = zstd.NewReader(&d.in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	default:
		d.stream, err = zlib.NewReader(&d.in)
	}
	return err
}
