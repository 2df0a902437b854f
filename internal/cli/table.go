package cli

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/text/width"
)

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
