package wire

import (
	"encoding/binary"
	"strconv"
)

// Encoder appends one frame to a buffer: Begin, any number of fields, End.
// The names of fields are the program's own, and are not escaped.
type Encoder struct {
	b        []byte
	start    int // Of the frame in b.
	fieldsAt int
	encoding Encoding
	signer   *Signer
}

// Begin starts a frame at the end of dst.
func Begin(dst []byte, h Header) Encoder {
	b := append(dst, make([]byte, prefixSize)...) //nolint:gocritic // dst's length marks the start.
	if h.Encoding == Binary {
		b = appendBinaryHeader(b, &h)
	} else {
		b = appendJSONHeader(b, &h)
	}
	return Encoder{b: b, start: len(dst), fieldsAt: len(b), encoding: h.Encoding}
}

// Text adds a field. If it were inlined into another package, the generic call
// would move the caller's Encoder to the heap.
//
//go:noinline
func (e *Encoder) Text(name, value string) { addField(e, name, value) }

// Bytes is Text for bytes.
//
//go:noinline
func (e *Encoder) Bytes(name string, value []byte) { addField(e, name, value) }

// Plain adds a field that needs no escaping, such as hex digits.
func (e *Encoder) Plain(name string, value []byte) {
	if e.encoding == Binary {
		e.b = appendBinaryField(e.b, name, value)
	} else {
		e.b = append(append(append(appendJSONName(e.b, name), '"'), value...), '"')
	}
}

// Int adds a field with a number, which travels as decimal text.
func (e *Encoder) Int(name string, value int64) {
	var digits [20]byte
	e.Plain(name, strconv.AppendInt(digits[:0], value, 10))
}

func addField[T string | []byte](e *Encoder, name string, value T) {
	if e.encoding == Binary {
		e.b = appendBinaryField(e.b, name, value)
	} else {
		e.b = appendQuoted(appendJSONName(e.b, name), value)
	}
}

// End adds the body and returns the extended buffer.
func (e *Encoder) End(body []byte) []byte {
	if e.signer != nil {
		e.Text(AccessKeyField, e.signer.accessKey)
		e.Text(SignatureField, blankSignature)
	}
	b := e.b
	if e.encoding == Binary {
		binary.BigEndian.PutUint32(b[e.fieldsAt-4:], uint32(len(b)-e.fieldsAt))
	} else {
		b = append(b, '}', '}')
	}
	binary.BigEndian.PutUint32(b[e.start+LengthSize:], uint32(e.encoding)<<24|uint32(len(b)-e.start-prefixSize))
	b = append(b, body...)
	binary.BigEndian.PutUint32(b[e.start:], uint32(len(b)-e.start-LengthSize))
	if e.signer != nil {
		e.signer.Renew(b[e.start:])
	}
	return b
}
