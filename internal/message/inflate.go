package message

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/apogeemq/apogee/internal/inflate"
)

// The values of FlagCompression. Older clients write 0 for zlib.
const (
	FlagLZ4  = 0x100
	FlagZstd = 0x200
	FlagZlib = 0x300
)

// keptInflated is the size beyond which a buffer is let go.
const keptInflated = 8 << 20

// Inflater reads compressed bodies, and keeps its decoders for reuse. Its zero
// value is ready, and it is safe for concurrent use.
type Inflater struct {
	decoders inflate.Decoders
	buffers  sync.Pool
}

// Inflate returns the body as its producer wrote it, or an error if that has
// over limit bytes. A body that sysFlag does not call compressed is returned as it is.
func (f *Inflater) Inflate(body []byte, sysFlag int32, limit int) ([]byte, error) {
	if sysFlag&FlagCompressed == 0 {
		return body, nil
	}
	var format inflate.Format
	switch flag := sysFlag & FlagCompression; flag {
	case 0, FlagZlib:
		format = inflate.Zlib
	case FlagLZ4:
		format = inflate.LZ4
	case FlagZstd:
		format = inflate.Zstd
	default:
		return nil, fmt.Errorf("the body's compression %#x is unknown", flag)
	}
	buffer, _ := f.buffers.Get().(*[]byte)
	if buffer == nil {
		buffer = new([]byte)
	}
	content, err := f.decoders.Inflate(*buffer, body, format, limit)
	if err != nil {
		return nil, fmt.Errorf("the body cannot be inflated: %w", err)
	}
	if cap(content) > keptInflated {
		return content, nil
	}
	*buffer = content
	defer f.buffers.Put(buffer)
	return bytes.Clone(content), nil
}
