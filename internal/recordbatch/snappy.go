package recordbatch

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	// Unlike the one of klauspost/compress, it refuses the extensions that other languages cannot read.
	"github.com/golang/snappy"

	"github.com/apogeemq/apogee/internal/inflate"
)

// Xerial's framing is this mark, two versions (4 each), and blocks behind their sizes (4).
const (
	xerialMark       = "\x82SNAPPY\x00"
	xerialHeaderSize = len(xerialMark) + 8
)

// inflateSnappy takes one raw block, or blocks in xerial's framing.
func inflateSnappy(dst, src []byte, limit int) (_ []byte, err error) {
	if len(src) < xerialHeaderSize || !bytes.HasPrefix(src, []byte(xerialMark)) {
		return appendSnappyBlock(dst, src, limit)
	}
	for src = src[xerialHeaderSize:]; len(src) > 0 && err == nil; {
		if len(src) < 4 || int64(binary.BigEndian.Uint32(src)) > int64(len(src)-4) {
			return nil, io.ErrUnexpectedEOF
		}
		end := 4 + int(binary.BigEndian.Uint32(src))
		dst, err = appendSnappyBlock(dst, src[4:end], limit)
		src = src[end:]
	}
	return dst, err
}

func appendSnappyBlock(dst, block []byte, limit int) ([]byte, error) {
	// The longest copy takes 3 bytes and gives 64, so a larger claim need not be given memory.
	const bestRatio = 22
	size, err := snappy.DecodedLen(block)
	switch {
	case err != nil || size/bestRatio > len(block):
		return nil, snappy.ErrCorrupt
	case size > limit-len(dst):
		return nil, inflate.TooLarge(limit)
	}
	dst = slices.Grow(dst, size)[:len(dst)+size]
	if _, err := snappy.Decode(dst[len(dst)-size:], block); err != nil {
		return nil, err
	}
	return dst, nil
}
