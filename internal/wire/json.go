package wire

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

func (f *Frame) decodeJSON(b []byte) error {
	s := scanner{b: b}
	for more := s.openObject(); more; more = s.nextMember() {
		switch string(s.name()) {
		case "code":
			f.Code = Code(s.int32())
		case "language":
			f.Language = languageNamed(s.scalar())
		case "version":
			f.Version = s.int32()
		case "opaque":
			f.Opaque = s.int32()
		case "flag":
			f.Flags = Flags(s.int32())
		case "remark":
			f.Remark = string(s.scalar())
		case "extFields":
			f.decodeJSONFields(&s)
		default:
			s.skipValue()
		}
	}
	if s.failed {
		return fmt.Errorf("%w: its header is not a JSON object with at most %d fields", ErrMalformed, maxFields)
	}
	return nil
}

func (f *Frame) decodeJSONFields(s *scanner) {
	if s.peek() != '{' {
		if s.scalar() != nil {
			s.fail()
		}
		return
	}
	for more := s.openObject(); more; more = s.nextMember() {
		name, value := s.member()
		if !f.addField(name, value) {
			s.fail()
		}
	}
}

// scanner reads the JSON of a header. A general decoder would cost more than
// the rest of a send. After a failure every method sees the end of the input.
type scanner struct {
	b      []byte
	at     int
	failed bool
}

func (s *scanner) fail() { s.failed, s.at = true, len(s.b) }

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.b); s.at++ {
		if c := s.b[s.at]; c > ' ' {
			return c
		}
	}
	return 0
}

func (s *scanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

func (s *scanner) expect(c byte) {
	if !s.accept(c) {
		s.fail()
	}
}

// openObject reports whether the object has a first member.
func (s *scanner) openObject() bool {
	s.expect('{')
	return !s.failed && !s.accept('}')
}

func (s *scanner) nextMember() bool {
	if s.accept(',') {
		return true
	}
	s.expect('}')
	return false
}

func (s *scanner) name() []byte {
	name := s.quoted()
	s.expect(':')
	return name
}

// member is name and scalar, with a short cut for "name":"value" without escapes.
func (s *scanner) member() (name, value []byte) {
	if b, start := s.b, s.at+1; start < len(b) && b[start-1] == '"' {
		if colon := plainEnd(b, start) + 1; colon+2 < len(b) && string(b[colon-1:colon+2]) == `":"` {
			if end := plainEnd(b, colon+2); end < len(b) && b[end] == '"' {
				s.at = end + 1
				return b[start : colon-1 : colon-1], b[colon+2 : end : end]
			}
		}
	}
	return s.name(), s.scalar()
}

// plainEnd returns the index of the first quote or backslash from at on, or len(b).
// It looks at eight bytes at a time.
func plainEnd(b []byte, at int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(b); at += 8 {
		word := binary.LittleEndian.Uint64(b[at:])
		quotes, slashes := word^'"'*ones, word^'\\'*ones
		if zeros := ((quotes-ones)&^quotes | (slashes-ones)&^slashes) & tops; zeros != 0 {
			return at + bits.TrailingZeros64(zeros)/8
		}
	}
	for at < len(b) && b[at] != '"' && b[at] != '\\' {
		at++
	}
	return at
}

// scalar returns the text of a string, number or boolean, and nil for null.
func (s *scanner) scalar() []byte {
	if s.peek() == '"' {
		return s.quoted()
	}
	start := s.at
	for s.at < len(s.b) && isBare(s.b[s.at]) {
		s.at++
	}
	token := s.b[start:s.at]
	if len(token) == 0 {
		s.fail()
	}
	if string(token) == "null" {
		return nil
	}
	return token
}

func isBare(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || c == '-' || c == '+' || c == '.' || c == 'E'
}

func (s *scanner) int32() int32 {
	n, ok := parseInt(s.scalar())
	if !ok || n < math.MinInt32 || n > math.MaxInt32 {
		s.fail()
	}
	return int32(n)
}

// skipValue counts brackets, so deep nesting costs no stack.
func (s *scanner) skipValue() {
	for depth := 0; !s.failed; {
		switch c := s.peek(); {
		case c == '{' || c == '[':
			depth++
			s.at++
		case depth > 0 && (c == '}' || c == ']'):
			depth--
			s.at++
		case depth > 0 && (c == ',' || c == ':'):
			s.at++
		default:
			s.scalar()
		}
		if depth == 0 {
			return
		}
	}
}

// quoted returns a string's value, unescaped over its own source.
func (s *scanner) quoted() []byte {
	s.expect('"')
	b, start := s.b, s.at
	at := plainEnd(b, start)
	for end := at; at < len(b); {
		if b[at] == '"' {
			s.at = at + 1
			return b[start:end:end]
		}
		r, size := unescape(b[at:])
		if size == 0 {
			break
		}
		end += utf8.EncodeRune(b[end:], r)
		next := plainEnd(b, at+size)
		end += copy(b[end:], b[at+size:next])
		at = next
	}
	s.fail()
	return nil
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unescape decodes the escape that starts b. A size of 0 means that it is none.
func unescape(b []byte) (r rune, size int) {
	// The separators of properties are nearly all the escapes there are.
	if len(b) >= 6 && string(b[:5]) == `\u000` && '0' <= b[5] && b[5] <= '9' {
		return rune(b[5] - '0'), 6
	}
	if len(b) >= 2 && shortEscapes[b[1]] != 0 {
		return rune(shortEscapes[b[1]]), 2
	}
	r, ok := codeUnit(b)
	if !ok {
		return 0, 0
	}
	if utf16.IsSurrogate(r) {
		low, _ := codeUnit(b[6:])
		if r = utf16.DecodeRune(r, low); r != utf8.RuneError {
			return r, 12
		}
	}
	return r, 6
}

// codeUnit decodes a leading \uXXXX.
func codeUnit(b []byte) (r rune, ok bool) {
	if len(b) < 6 || b[0] != '\\' || b[1] != 'u' {
		return 0, false
	}
	for _, c := range b[2:6] {
		switch lower := c | 0x20; {
		case '0' <= c && c <= '9':
			r = r<<4 | rune(c-'0')
		case 'a' <= lower && lower <= 'f':
			r = r<<4 | rune(lower-'a'+10)
		default:
			return 0, false
		}
	}
	return r, true
}

// appendJSONHeader stops inside the object of the fields.
func appendJSONHeader(b []byte, h *Header) []byte {
	b = strconv.AppendInt(append(b, `{"code":`...), int64(h.Code), 10)
	b = strconv.AppendInt(append(b, `,"flag":`...), int64(h.Flags), 10)
	b = append(append(b, `,"language":"`...), h.Language.String()...)
	b = strconv.AppendInt(append(b, `","opaque":`...), int64(h.Opaque), 10)
	b = strconv.AppendInt(append(b, `,"version":`...), int64(h.Version), 10)
	if h.Remark != "" {
		b = appendQuoted(append(b, `,"remark":`...), h.Remark)
	}
	return append(b, `,"extFields":{`...)
}

func appendJSONName(b []byte, name string) []byte {
	if b[len(b)-1] != '{' {
		b = append(b, ',')
	}
	return append(append(append(b, '"'), name...), '"', ':')
}

var needsEscape = func() (table [256]bool) {
	for c := range table {
		table[c] = c < ' ' || c == '"' || c == '\\'
	}
	return table
}()

func appendQuoted[T string | []byte](b []byte, text T) []byte {
	const hex = "0123456789abcdef"
	b = append(b, '"')
	plain := 0
	for i := range len(text) {
		if c := text[i]; needsEscape[c] {
			b = append(append(b, text[plain:i]...), '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
			plain = i + 1
		}
	}
	return append(append(b, text[plain:]...), '"')
}
