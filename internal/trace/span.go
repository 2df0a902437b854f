package trace

import (
	"encoding/binary"
	"errors"
	"math"
)

// Act is something that a group does to the messages of a queue, or that is done to it there.
type Act struct {
	Topic uint32 // The id.
	Queue int32
	Group string
	Kind  Kind
	// Who is the client's id, or else its address. For a reset it is the operator.
	Who string
	// Filter is shown with StepFiltered. A StepDelivered that has a Language as well
	// covers all that was read, of which the client got what the filter selects.
	Language, Filter string
}

// Span is an act with the offsets that it covered.
type Span struct {
	Act
	runs []run
}

// run is consecutive offsets, and the times of the first and last, in Unix milliseconds.
type run struct{ first, end, from, until int64 }

// NewSpan returns the span of one run of offsets.
func NewSpan(act Act, first, end, from, until int64) *Span {
	return &Span{act, []run{{first, end, from, until}}}
}

// Bounds returns the lowest offset, and the one after the highest.
func (s *Span) Bounds() (first, end int64) {
	first = math.MaxInt64
	for _, r := range s.runs {
		first, end = min(first, r.first), max(end, r.end)
	}
	return first, end
}

// At yields the times between which the act happened to an offset, for each time that it did.
func (s *Span) At(offset int64, yield func(from, until int64)) {
	for _, r := range s.runs {
		switch {
		case offset < r.first || offset >= r.end:
		case offset == r.first && s.Kind != StepStarted:
			yield(r.from, r.from)
		case offset == r.end-1 && s.Kind != StepStarted:
			yield(r.until, r.until)
		default:
			yield(r.from, r.until)
		}
	}
}

const spanVersion = 1

var errBadSpan = errors.New("a row of the history is malformed, or from a later release")

// Append encodes the span but for its queue: a version, five texts with their
// lengths, and then four varints for each run, as differences from the one before.
func (s *Span) Append(dst []byte) []byte {
	dst = append(dst, spanVersion)
	for _, text := range [...]string{s.Group, string(s.Kind), s.Who, s.Language, s.Filter} {
		dst = append(binary.AppendUvarint(dst, uint64(len(text))), text...)
	}
	var last run
	for _, r := range s.runs {
		for _, n := range [...]int64{r.first - last.end, r.end - r.first, r.from - last.until, r.until - r.from} {
			dst = binary.AppendVarint(dst, n)
		}
		last = r
	}
	return dst
}

// DecodeSpan undoes Append.
func DecodeSpan(b []byte) (*Span, error) {
	if len(b) == 0 || b[0] != spanVersion {
		return nil, errBadSpan
	}
	s := new(Span)
	b = b[1:]
	for _, text := range [...]*string{&s.Group, (*string)(&s.Kind), &s.Who, &s.Language, &s.Filter} {
		length, size := binary.Uvarint(b)
		if size <= 0 || length > uint64(len(b)-size) {
			return nil, errBadSpan
		}
		*text, b = string(b[size:][:length]), b[size:][length:]
	}
	for r := (run{}); len(b) > 0; s.runs = append(s.runs, r) {
		var n [4]int64
		for i := range n {
			var size int
			if n[i], size = binary.Varint(b); size <= 0 {
				return nil, errBadSpan
			}
			b = b[size:]
		}
		first, from := r.end+n[0], r.until+n[2]
		r = run{first, first + n[1], from, from + n[3]}
	}
	return s, nil
}
