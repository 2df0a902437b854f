package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/apogeemq/apogee/internal/adminclient"
)

// steersTerminal reports whether a character moves the cursor, starts an escape
// sequence or turns the direction of the text around it.
func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// printable returns one line that a terminal only shows, with escapes as in Go.
func printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, steersTerminal) {
		return text
	}
	var safe strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if steersTerminal(r) || r == utf8.RuneError && size == 1 {
			safe.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			safe.WriteString(text[:size])
		}
		text = text[size:]
	}
	return safe.String()
}

// printJSON writes a value as one line, which is as safe for a terminal as printable's.
func printJSON(w io.Writer, value any) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// The encoder leaves DEL, the C1 controls and the marks of direction as they are.
	safe := make([]byte, 0, line.Len())
	for _, r := range line.String() {
		if r == '\n' || !steersTerminal(r) {
			safe = utf8.AppendRune(safe, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	_, err := w.Write(safe)
	return err
}

// printLine writes one line for people. Its arguments may be anyone's text.
func printLine(w io.Writer, format string, args ...any) error {
	_, err := fmt.Fprintln(w, printable(fmt.Sprintf(format, args...)))
	return err
}

// printAll writes a line of JSON for each item.
func printAll[T any](out *streams, answers []adminclient.Answer[T]) error {
	for _, answer := range answers {
		if err := printJSON(out.stdout, answer.Value); err != nil {
			return err
		}
	}
	return nil
}

// plural counts things whose plural ends in s.
func plural[N int | int64](count N, thing string) string {
	if count == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", count, thing)
}

// glimpse keeps one long text from stretching a whole table.
func glimpse(text string) string {
	const characters = 60
	if short := fmt.Sprintf("%.*s", characters, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}
