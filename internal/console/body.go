package console

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The ways to show a body.
const (
	asJSON = "json"
	asText = "text"
	asHex  = "hex"
)

// These keep a page small. A download has the whole body.
const (
	maxTextShown = 128 << 10
	maxHexShown  = 16 << 10
	// maxIndented bounds what indenting adds, which grows with the square of the depth.
	maxIndented = 4 * maxTextShown
)

// body is a message's body as a page shows it.
type body struct {
	Size int
	// As is one of Ways.
	As     string
	Ways   []string
	Pieces []piece
	Cut    bool
}

// piece is some text, with the class that colours it.
type piece struct{ Class, Text string }

// present shows a body in the way that is wished for if it can, and else in the best.
func present(raw []byte, wish string) body {
	b := body{Size: len(raw)}
	indented := indent(raw)
	if indented != "" {
		b.Ways = append(b.Ways, asJSON)
	}
	if isText(raw) {
		b.Ways = append(b.Ways, asText)
	}
	if b.Ways = append(b.Ways, asHex); !slices.Contains(b.Ways, wish) {
		wish = b.Ways[0]
	}
	switch b.As = wish; b.As {
	case asJSON:
		b.Pieces = colour(indented)
	case asText:
		b.Pieces, b.Cut = []piece{{Text: strings.ToValidUTF8(string(raw[:min(len(raw), maxTextShown)]), "")}}, len(raw) > maxTextShown
	default:
		b.Pieces, b.Cut = []piece{{Text: hex.Dump(raw[:min(len(raw), maxHexShown)])}}, len(raw) > maxHexShown
	}
	return b
}

func isText(raw []byte) bool {
	return utf8.Valid(raw) && !bytes.ContainsFunc(raw, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
}

var jsonToken = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(:?)|-?[0-9][0-9.eE+-]*|true|false|null`)

// indent keeps numbers and the order of fields as they are. It returns "" for all but
// an object or array of a size and depth that can be read.
func indent(raw []byte) string {
	raw = bytes.Trim(raw, " \t\r\n")
	if len(raw) > maxTextShown || !utf8.Valid(raw) || !json.Valid(raw) || raw[0] != '{' && raw[0] != '[' {
		return ""
	}
	depth, added := 0, 0
	for _, c := range jsonToken.ReplaceAll(raw, nil) {
		switch c {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if strings.IndexByte("{[]},", c) >= 0 {
			added += 2 * depth
		}
	}
	var out bytes.Buffer
	if added > maxIndented || json.Indent(&out, raw, "", "  ") != nil {
		return ""
	}
	return out.String()
}

func colour(text string) (pieces []piece) {
	const mostColoured = 4000
	end := 0
	for _, at := range jsonToken.FindAllStringSubmatchIndex(text, mostColoured) {
		class := "literal"
		if at[3] > at[2] {
			class = "name"
		} else if text[at[0]] == '"' {
			class = "string"
		}
		pieces, end = append(pieces, piece{Text: text[end:at[0]]}, piece{class, text[at[0]:at[1]]}), at[1]
	}
	return append(pieces, piece{Text: text[end:]})
}
