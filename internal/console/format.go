package console

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// number takes any kind of integer, as templates have them.
func number(n any) string {
	return humanize.Comma(reflect.ValueOf(n).Convert(reflect.TypeFor[int64]()).Int())
}

func byteSize(n any) string {
	return humanize.IBytes(uint64(max(reflect.ValueOf(n).Int(), 0)))
}

// figure has about three digits, as in 0.42, 12.5, 980 and 1.25M.
func figure(x float64) string {
	suffix := ""
	for _, larger := range []string{"k", "M", "G"} {
		if x >= 999.5 {
			x, suffix = x/1000, larger
		}
	}
	scale := 100.0
	if x >= 100 {
		scale = 1
	} else if x >= 10 {
		scale = 10
	}
	return strconv.FormatFloat(math.Round(x*scale)/scale, 'f', -1, 64) + suffix
}

// glimpse keeps one long text from stretching a table.
func glimpse(text string) string { return shorten(text, 120) }

func shorten(text string, characters int) string {
	if short := fmt.Sprintf("%.*s", characters, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}

// span gives a length of time in its two largest units.
func (l *language) span(d time.Duration) string {
	const day = 24 * time.Hour
	switch d = d.Abs(); {
	case d < time.Second:
		return l.tell(say("%d ms", d.Milliseconds()))
	case d < 10*time.Second:
		return l.tell(say("%.1f s", d.Seconds()))
	case d < time.Minute:
		return l.tell(say("%d s", d/time.Second))
	case d < time.Hour:
		return l.tell(say("%d min %d s", d/time.Minute, d%time.Minute/time.Second))
	case d < day:
		return l.tell(say("%d h %d min", d/time.Hour, d%time.Hour/time.Minute))
	}
	return l.tell(say("%d d %d h", d/day, d%day/time.Hour))
}

func (l *language) ago(t time.Time) string {
	since := time.Since(t)
	if since < 0 {
		return l.tell(say("in %s", l.span(since)))
	}
	return l.tell(say("%s ago", l.span(since)))
}

// joined lists the elements of any slice.
func joined(slice any, separator string) string {
	var texts []string
	for _, element := range reflect.ValueOf(slice).Seq2() {
		texts = append(texts, fmt.Sprint(element))
	}
	return strings.Join(texts, separator)
}
