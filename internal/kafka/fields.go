package kafka

import "encoding/binary"

// reader takes the fields of what kmsg does not decode: headers, and produce
// requests, which are too large to be turned into structures unchecked.
type reader struct {
	rest     []byte
	flexible bool
	// failed says that the input has ended early. All fields are zero from then on.
	failed bool
}

func (r *reader) fail() { r.rest, r.failed = nil, true }

func (r *reader) take(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.fail()
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) int16() int16 {
	if b := r.take(2); b != nil {
		return int16(binary.BigEndian.Uint16(b))
	}
	return 0
}

func (r *reader) int32() int32 {
	if b := r.take(4); b != nil {
		return int32(binary.BigEndian.Uint32(b))
	}
	return 0
}

// count reads a number of things, each of which takes at least a byte of the rest.
func (r *reader) count() int {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 || n > uint64(len(r.rest)) {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return int(n)
}

// length is that of an array or of bytes, and negative for null.
func (r *reader) length() int {
	if r.flexible {
		return r.count() - 1
	}
	return int(r.int32())
}

func (r *reader) nullable(length int) []byte {
	if length < 0 {
		return nil
	}
	return r.take(length)
}

func (r *reader) bytes() []byte { return r.nullable(r.length()) }

func (r *reader) text() []byte {
	if r.flexible {
		return r.bytes()
	}
	return r.nullable(int(r.int16()))
}

func (r *reader) skipTags() {
	if !r.flexible {
		return
	}
	for left := r.count(); left > 0 && !r.failed; left-- {
		if _, size := binary.Uvarint(r.rest); size > 0 {
			r.rest = r.rest[size:]
			r.take(r.count())
		} else {
			r.fail()
		}
	}
}

// writer appends the fields of a Fetch response.
type writer struct {
	out      []byte
	flexible bool
}

func (w *writer) int16(n int16) { w.out = binary.BigEndian.AppendUint16(w.out, uint16(n)) }
func (w *writer) int32(n int32) { w.out = binary.BigEndian.AppendUint32(w.out, uint32(n)) }
func (w *writer) int64(n int64) { w.out = binary.BigEndian.AppendUint64(w.out, uint64(n)) }

func (w *writer) length(n int) {
	if w.flexible {
		w.out = binary.AppendUvarint(w.out, uint64(n+1))
	} else {
		w.int32(int32(n))
	}
}

// fixedLength is length in four bytes, for any number below 2^28.
func (w *writer) fixedLength(n int) {
	const more = 0x80
	if w.flexible {
		n++
		w.out = append(w.out, byte(n)|more, byte(n>>7)|more, byte(n>>14)|more, byte(n>>21))
	} else {
		w.int32(int32(n))
	}
}

func (w *writer) text(s string) {
	if w.flexible {
		w.length(len(s))
	} else {
		w.int16(int16(len(s)))
	}
	w.out = append(w.out, s...)
}

func (w *writer) noTags() {
	if w.flexible {
		w.out = append(w.out, 0)
	}
}
