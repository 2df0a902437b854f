// Package frame cuts the streams between brokers into checksummed pieces: a size
// (4 bytes), a CRC-32C (4) and the content.
package frame

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
)

const headerSize = 8

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrMalformed says that the bytes are not a frame.
var ErrMalformed = errors.New("malformed frame")

// Append adds one frame, whose content is the parts. It copies none of them.
func Append(out net.Buffers, parts ...[]byte) net.Buffers {
	var size, checksum uint32
	for _, part := range parts {
		size, checksum = size+uint32(len(part)), crc32.Update(checksum, castagnoli, part)
	}
	header := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(make([]byte, 0, headerSize), size), checksum)
	return append(append(out, header), parts...)
}

// Write writes one frame.
func Write(w io.Writer, content []byte) error {
	out := Append(nil, content)
	_, err := out.WriteTo(w)
	return err
}

// Read reads one frame, and nothing beyond it.
func Read(r io.Reader, limit int) ([]byte, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := binary.LittleEndian.Uint32(header[:])
	if int64(size) > int64(limit) {
		return nil, fmt.Errorf("%w: it claims %d bytes and the limit is %d", ErrMalformed, size, limit)
	}
	content := make([]byte, size)
	if _, err := io.ReadFull(r, content); err != nil {
		return nil, err
	}
	if crc32.Checksum(content, castagnoli) != binary.LittleEndian.Uint32(header[4:]) {
		return nil, fmt.Errorf("%w: it fails its checksum", ErrMalformed)
	}
	return content, nil
}

// WriteJSON writes a value as one frame.
func WriteJSON(w io.Writer, value any) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return Write(w, content)
}

// ReadJSON reads what WriteJSON wrote.
func ReadJSON(r io.Reader, limit int, into any) error {
	content, err := Read(r, limit)
	if err != nil {
		return err
	}
	return json.Unmarshal(content, into)
}
