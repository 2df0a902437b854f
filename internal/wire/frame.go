// Package wire is the codec of RocketMQ's Remoting protocol, for both ends of
// a connection.
//
// A frame is a 4-byte length, a 1-byte header encoding, a 3-byte header length,
// the header and the body. Decoding aliases its input and encoding appends to
// the caller's buffer, so neither allocates.
package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	// MaxFrameSize is the largest frame that Java clients accept, length included.
	MaxFrameSize = 16 << 20
	// LengthSize is how many bytes FrameSize needs.
	LengthSize = 4

	prefixSize = LengthSize + 4
	// maxFields is ten times what any client sends, and bounds a decoded header.
	maxFields = 255
)

// ErrMalformed marks bytes that are no frame. The stream cannot be followed past them.
var ErrMalformed = errors.New("malformed frame")

// Encoding is the serialisation of a frame's header.
type Encoding uint8

// The header encodings. Clients call the second one ROCKETMQ.
const (
	JSON Encoding = iota
	Binary
)

// Flags say what kind of frame this is.
type Flags int32

// The flag bits.
const (
	FlagReply Flags = 1 << iota
	FlagOneWay
	// FlagRepeated is Apogee's own. It marks a pull that a member passes on again after a change
	// of leader, and which must neither wait nor commit. Changing its fields would break its signature.
	FlagRepeated Flags = 1 << 16
)

// Header holds the fixed fields of a frame.
type Header struct {
	Encoding Encoding
	Language Language
	Code     Code
	Version  int32
	Opaque   int32 // The request's id, which its reply repeats.
	Flags    Flags
	Remark   string
}

// IsReply tells a reply from a request.
func (h Header) IsReply() bool { return h.Flags&FlagReply != 0 }

// IsOneWay reports whether the sender wants no reply.
func (h Header) IsOneWay() bool { return h.Flags&FlagOneWay != 0 }

// Reply returns the header of the answer to h.
func (h Header) Reply(code Code, remark string) Header {
	return Header{Encoding: h.Encoding, Code: code, Version: Version, Opaque: h.Opaque, Flags: FlagReply, Remark: remark}
}

// Field is one of a frame's named values, the protocol's extFields.
type Field struct{ Name, Value []byte }

// Frame is a decoded request or reply. Its slices point into the decoded bytes.
type Frame struct {
	Header
	Fields []Field
	Body   []byte

	// byLetter finds the one-letter names of a send without a search. It holds indexes plus one.
	byLetter [26]uint8
}

// FrameSize returns the whole size of the frame whose first LengthSize bytes start b.
func FrameSize(b []byte) (int, error) {
	size := int64(binary.BigEndian.Uint32(b)) + LengthSize
	if size < prefixSize || size > MaxFrameSize {
		return 0, fmt.Errorf("%w: it claims %d bytes, and a frame has %d to %d", ErrMalformed, size, prefixSize, MaxFrameSize)
	}
	return int(size), nil
}

// Decode reads b, exactly one frame, reusing f's memory. It unescapes JSON
// strings in place, so b cannot be decoded twice.
func (f *Frame) Decode(b []byte) error {
	if len(b) < prefixSize {
		return fmt.Errorf("%w: only %d bytes", ErrMalformed, len(b))
	}
	size, rest := headerSize(b), b[prefixSize:]
	if size > len(rest) {
		return fmt.Errorf("%w: a header of %d bytes does not fit in %d", ErrMalformed, size, len(rest))
	}
	*f = Frame{Header: Header{Encoding: Encoding(b[LengthSize])}, Fields: f.Fields[:0], Body: rest[size:]}
	switch f.Encoding {
	case JSON:
		return f.decodeJSON(rest[:size])
	case Binary:
		return f.decodeBinary(rest[:size])
	default:
		return fmt.Errorf("%w: unknown header encoding %d", ErrMalformed, f.Encoding)
	}
}

func headerSize(frame []byte) int { return int(binary.BigEndian.Uint32(frame[LengthSize:]) & 0xFFFFFF) }

// Clone returns a frame that shares no memory with f.
func (f *Frame) Clone() *Frame {
	size := 0
	for _, field := range f.Fields {
		size += len(field.Name) + len(field.Value)
	}
	text := make([]byte, 0, size)
	keep := func(b []byte) []byte {
		text = append(text, b...)
		return text[len(text)-len(b) : len(text) : len(text)]
	}
	clone := &Frame{Header: f.Header, Fields: make([]Field, len(f.Fields)), Body: bytes.Clone(f.Body), byLetter: f.byLetter}
	for i, field := range f.Fields {
		clone.Fields[i] = Field{keep(field.Name), keep(field.Value)}
	}
	return clone
}

// Field returns the named value, or nil. Clients send an unset field as an empty one.
func (f *Frame) Field(name string) []byte {
	if len(name) == 1 && name[0]-'a' < 26 {
		if place := f.byLetter[name[0]-'a']; place > 0 {
			return f.Fields[place-1].Value
		}
		return nil
	}
	for i := range f.Fields {
		if field := &f.Fields[i]; len(field.Name) == len(name) && field.Name[0] == name[0] && string(field.Name) == name {
			return field.Value
		}
	}
	return nil
}

// addField reports false when the frame has too many.
func (f *Frame) addField(name, value []byte) bool {
	if len(name) > 0 && len(value) > 0 {
		f.Fields = append(f.Fields, Field{name, value})
		if len(name) == 1 && name[0]-'a' < 26 {
			f.byLetter[name[0]-'a'] = uint8(len(f.Fields))
		}
	}
	return len(f.Fields) <= maxFields
}
