//go:build linux

package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// absent fills a cell that has nothing to say.
const absent = "–"

// table prints as Markdown, or as nothing while it has no rows.
type table struct {
	header []string
	rows   [][]string
	notes  []string
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t table) String() string {
	if len(t.rows) == 0 {
		return ""
	}
	var text strings.Builder
	rule := slices.Repeat([]string{"---"}, len(t.header))
	for _, cells := range append([][]string{t.header, rule}, t.rows...) {
		text.WriteString("| " + strings.Join(cells, " | ") + " |\n")
	}
	for _, note := range t.notes {
		text.WriteString("\n" + note + "\n")
	}
	return text.String() + "\n"
}

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func formatRate(perSecond float64) string  { return withPrefix(perSecond, "") + "/s" }
func formatBytes(bytes float64) string     { return withPrefix(bytes, " ") + "B" }
func formatSeconds(seconds float64) string { return withPrefix(seconds, " ") + "s" }
func formatRatio(ratio float64) string     { return humanize.Ftoa(threeDigits(ratio)) + "×" }

func withPrefix(figure float64, gap string) string {
	value, prefix := humanize.ComputeSI(threeDigits(figure))
	return humanize.Ftoa(value) + gap + prefix
}

func threeDigits(figure float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(figure, 'g', 3, 64), 64) // It reads what it wrote.
	return rounded
}
