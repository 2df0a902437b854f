package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/width"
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

// table lines up cells, which may be anyone's text.
type table struct{ rows [][]string }

func newTable(headings ...string) *table {
	if len(headings) == 0 {
		return &table{}
	}
	return &table{[][]string{headings}}
}

func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, value := range cells {
		if row[i] = printable(cell(value)); row[i] == "" {
			row[i] = "-"
		}
	}
	t.rows = append(t.rows, row)
}

func cell(value any) string {
	switch v := value.(type) {
	case time.Time:
		if v.IsZero() {
			return ""
		}
		return v.Local().Format("2006-01-02T15:04:05.000Z07:00")
	case []string:
		return strings.Join(v, " ")
	case bool:
		if v {
			return "yes"
		}
		return "no"
	}
	return fmt.Sprint(value)
}

func (t *table) print(w io.Writer) error {
	var widths []int
	for _, row := range t.rows {
		for i, text := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			if i < len(row)-1 {
				widths[i] = max(widths[i], columns(text))
			}
		}
	}
	lines := bufio.NewWriter(w)
	for _, row := range t.rows {
		last := len(row) - 1
		for i, text := range row[:last] {
			fmt.Fprintf(lines, "%s%*s", text, widths[i]-columns(text)+2, "")
		}
		fmt.Fprintln(lines, row[last])
	}
	return lines.Flush()
}

// columns counts Chinese characters twice, which text/tabwriter does not.
func columns(text string) (n int) {
	for _, r := range text {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n++
		}
		n++
	}
	return n
}

// printTables leaves a line between tables.
func printTables(w io.Writer, tables ...*table) error {
	for i, t := range tables {
		if i > 0 {
			fmt.Fprintln(w)
		}
		if err := t.print(w); err != nil {
			return err
		}
	}
	return nil
}
