package filter

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	numberToken
	stringToken
	symbolToken
)

type token struct {
	kind  tokenKind
	start int
	text  string // As written.
}

// scanner splits SQL into tokens. After the first error it yields only the end,
// so the parser unwinds without checking at every step.
type scanner struct {
	source []byte
	token  token // The next one to parse.
	err    error
}

func (s *scanner) failAt(t token, expected string) {
	if s.err == nil {
		found := "the end"
		if t.kind != endToken {
			found = fmt.Sprintf("%.40q", t.text)
		}
		position := utf8.RuneCount(s.source[:t.start]) + 1
		s.err = fmt.Errorf("%w: at character %d: expected %s, found %s", ErrInvalid, position, expected, found)
	}
	s.token = token{start: len(s.source)}
}

// accept consumes the next token if it is the given keyword or symbol.
func (s *scanner) accept(text string) bool {
	found := strings.EqualFold(s.token.text, text) && len(s.token.text) == len(text)
	if found {
		s.advance()
	}
	return found
}

func (s *scanner) expect(text string) {
	if !s.accept(text) {
		s.failAt(s.token, text)
	}
}

func (s *scanner) advance() {
	rest, closed := skipBlanks(s.source[s.token.start+len(s.token.text):])
	if !closed {
		s.failAt(token{start: len(s.source)}, "*/ to close the comment")
		return
	}
	start := len(s.source) - len(rest)
	kind, size := measureToken(rest)
	if size < 0 {
		s.failAt(token{symbolToken, start, string(rest)}, "a string with a closing '")
		return
	}
	s.token = token{kind, start, string(rest[:size])}
}

// skipBlanks drops leading white space and comments, and reports whether the comments end.
func skipBlanks(text []byte) (rest []byte, closed bool) {
	for {
		text = bytes.TrimLeft(text, " \t\n\r\f")
		switch {
		case bytes.HasPrefix(text, []byte("--")):
			text = bytes.TrimLeftFunc(text, func(r rune) bool { return r != '\n' && r != '\r' })
		case bytes.HasPrefix(text, []byte("/*")):
			if _, text, closed = bytes.Cut(text[2:], []byte("*/")); !closed {
				return nil, false
			}
		default:
			return text, true
		}
	}
}

// measureToken gives a negative size for a string that does not end.
func measureToken(text []byte) (kind tokenKind, size int) {
	if len(text) == 0 {
		return endToken, 0
	}
	if d, rest := cutDecimal(text); len(d.text) > 0 {
		if len(d.whole) == len(d.text) && len(rest) > 0 && lower(rest[0]) == 'l' {
			return numberToken, len(d.text) + 1
		}
		return numberToken, len(d.text)
	}
	for size < len(text) && isWordByte(text[size]) {
		size++
	}
	if size > 0 {
		return wordToken, size
	}
	if text[0] == '\'' {
		return stringToken, measureString(text)
	}
	switch string(text[:min(2, len(text))]) {
	case "<>", "<=", ">=", "!=", "==", "&&", "||": // The last four only so that errors quote them whole.
		return symbolToken, 2
	}
	_, size = utf8.DecodeRune(text)
	return symbolToken, size
}

func measureString(text []byte) (size int) {
	// A doubled quote looks like two strings that touch.
	for size < len(text) && text[size] == '\'' {
		length := bytes.IndexByte(text[size+1:], '\'')
		if length < 0 {
			return -1
		}
		size += length + 2
	}
	return size
}

func isWordByte(c byte) bool {
	return 'a' <= lower(c) && lower(c) <= 'z' || isDigit(c) || c == '_' || c == '$'
}
