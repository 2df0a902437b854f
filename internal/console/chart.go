package console

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/metrics"
)

// A chart is drawn in this box, which the page stretches. Its labels are HTML, and its
// colours are classes: chart libraries write inline styles, which our policy forbids.
const (
	chartWidth, chartHeight = 600, 100
	// maxReadings is how many points can be pointed at.
	maxReadings = 60
)

// series is one line of a chart.
type series struct {
	name  phrase
	value func(*metrics.Sample) float64
}

type chart struct {
	Title phrase
	Note  *phrase
	Lines []line
	// Scale labels the top, the middle and the bottom.
	Scale    [3]string
	From, To time.Time
	Readings []reading
}

func (c chart) noting(note phrase) chart {
	c.Note = &note
	return c
}

type line struct {
	Name         phrase
	Latest, Path string
}

// reading is a strip of a chart, with the values that pointing at it shows.
type reading struct {
	X, Width string
	Age      time.Duration
	Values   []string
}

// unit writes values, and rounds the largest up to the top of a scale.
type unit struct {
	format func(float64) string
	top    func(largest float64) float64
}

var (
	inCounts  = unit{figure, func(largest float64) float64 { return roundUp(max(largest, 2)) }}
	inSeconds = unit{func(s float64) string { return figure(s*1000) + " ms" }, func(largest float64) float64 { return roundUp(max(largest, 0.001)) }}
	inBytes   = unit{
		func(b float64) string { return byteSize(int64(b)) },
		func(largest float64) float64 { return math.Exp2(math.Ceil(math.Log2(max(largest, 1024)))) },
	}
)

func roundUp(x float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(x)))
	for _, step := range []float64{1, 2, 4, 6, 8} {
		if x <= step*power {
			return step * power
		}
	}
	return 10 * power
}

// draw needs two samples or more, in the order of time.
func draw(title phrase, samples []metrics.Sample, u unit, all ...series) chart {
	last, largest := &samples[len(samples)-1], 0.0
	for _, s := range all {
		for i := range samples {
			largest = max(largest, s.value(&samples[i]))
		}
	}
	top := u.top(largest)
	c := chart{Title: title, Scale: [3]string{u.format(top), u.format(top / 2), "0"}, From: samples[0].Time, To: last.Time}
	x := func(i int) float64 {
		return chartWidth * float64(samples[i].Time.Sub(c.From)) / float64(c.To.Sub(c.From))
	}
	for _, s := range all {
		var path strings.Builder
		for i := range samples {
			fmt.Fprintf(&path, " %.1f,%.1f", x(i), chartHeight*(1-max(s.value(&samples[i]), 0)/top))
		}
		c.Lines = append(c.Lines, line{s.name, u.format(s.value(last)), path.String()})
	}
	stride := (len(samples)-2)/maxReadings + 1
	for i := len(samples) - 1; i > 0; i -= stride {
		left := x(max(i-stride, 0))
		r := reading{X: fmt.Sprintf("%.1f", left), Width: fmt.Sprintf("%.1f", x(i)-left), Age: c.To.Sub(samples[i].Time)}
		for _, s := range all {
			r.Values = append(r.Values, u.format(s.value(&samples[i])))
		}
		c.Readings = append(c.Readings, r)
	}
	return c
}
