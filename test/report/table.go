// Package report prints measured figures as Markdown.
package report

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Absent fills a cell that has nothing to say.
const Absent = "–"

// Table prints as Markdown, or as nothing while it has no rows.
type Table struct {
	Header []string
	Rows   [][]string
	Notes  []string
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

func (t Table) String() string {
	if len(t.Rows) == 0 {
		return ""
	}
	var text strings.Builder
	rule := slices.Repeat([]string{"---"}, len(t.Header))
	for _, cells := range append([][]string{t.Header, rule}, t.Rows...) {
		text.WriteString("| " + strings.Join(cells, " | ") + " |\n")
	}
	for _, note := range t.Notes {
		text.WriteString("\n" + note + "\n")
	}
	return text.String() + "\n"
}

// Median needs one figure at least.
func Median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Rate writes three digits, as in 42.3k/s.
func Rate(perSecond float64) string { return withPrefix(perSecond, "") + "/s" }

// Bytes writes three digits, as in 48 MB.
func Bytes(bytes float64) string { return withPrefix(bytes, " ") + "B" }

// Seconds writes three digits, as in 224 µs.
func Seconds(seconds float64) string { return withPrefix(seconds, " ") + "s" }

// Ratio writes three digits, as in 3.64×.
func Ratio(ratio float64) string { return humanize.Ftoa(threeDigits(ratio)) + "×" }

func withPrefix(figure float64, gap string) string {
	value, prefix := humanize.ComputeSI(threeDigits(figure))
	return humanize.Ftoa(value) + gap + prefix
}

func threeDigits(figure float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(figure, 'g', 3, 64), 64) // It reads what it wrote.
	return rounded
}
