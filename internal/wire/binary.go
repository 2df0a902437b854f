package wire

import (
	"encoding/binary"
	"fmt"
)

// A binary header is: code (2), language (1), version (2), opaque (4), flags (4),
// the remark behind a 4-byte length, and the fields behind a 4-byte length. A
// field is a name behind a 2-byte length and a value behind a 4-byte one.
const binaryFixedSize = 13

var errBinaryHeader = fmt.Errorf("%w: a length in its binary header points past the end, or it has over %d fields", ErrMalformed, maxFields)

func (f *Frame) decodeBinary(b []byte) error {
	if len(b) < binaryFixedSize {
		return errBinaryHeader
	}
	f.Code = Code(int16(binary.BigEndian.Uint16(b)))
	f.Language = Language(b[2])
	f.Version = int32(int16(binary.BigEndian.Uint16(b[3:])))
	f.Opaque = int32(binary.BigEndian.Uint32(b[5:]))
	f.Flags = Flags(binary.BigEndian.Uint32(b[9:]))

	remark, b, hasRemark := cutSized(b[binaryFixedSize:], 4)
	fields, _, hasFields := cutSized(b, 4)
	if !hasRemark || !hasFields {
		return errBinaryHeader
	}
	f.Remark = string(remark)
	for len(fields) > 0 {
		name, rest, hasName := cutSized(fields, 2)
		value, rest, hasValue := cutSized(rest, 4)
		if !hasName || !hasValue || !f.addField(name, value) {
			return errBinaryHeader
		}
		fields = rest
	}
	return nil
}

// cutSized splits off a value that follows its length, which is 2 or 4 bytes wide.
func cutSized(b []byte, width int) (value, rest []byte, ok bool) {
	if len(b) < width {
		return nil, nil, false
	}
	size := uint64(binary.BigEndian.Uint16(b))
	if width == 4 {
		size = uint64(binary.BigEndian.Uint32(b))
	}
	if b = b[width:]; size > uint64(len(b)) {
		return nil, nil, false
	}
	return b[:size], b[size:], true
}

// appendBinaryHeader stops after a placeholder for the length of the fields.
func appendBinaryHeader(b []byte, h *Header) []byte {
	b = binary.BigEndian.AppendUint16(b, uint16(h.Code))
	b = append(b, byte(h.Language))
	b = binary.BigEndian.AppendUint16(b, uint16(h.Version))
	b = binary.BigEndian.AppendUint32(b, uint32(h.Opaque))
	b = binary.BigEndian.AppendUint32(b, uint32(h.Flags))
	b = binary.BigEndian.AppendUint32(b, uint32(len(h.Remark)))
	b = append(b, h.Remark...)
	return append(b, 0, 0, 0, 0)
}

func appendBinaryField[T string | []byte](b []byte, name string, value T) []byte {
	b = binary.BigEndian.AppendUint16(b, uint16(len(name)))
	b = append(b, name...)
	b = binary.BigEndian.AppendUint32(b, uint32(len(value)))
	return append(b, value...)
}
