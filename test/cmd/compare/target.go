//go:build linux

package main

import "github.com/apogeemq/apogee/test/report"

// bound is a target for a figure.
type bound struct {
	value   float64
	isFloor bool
}

func atLeast(value float64) bound { return bound{value, true} }
func atMost(value float64) bound  { return bound{value, false} }

func (b bound) text(format func(float64) string) string {
	if b.isFloor {
		return "≥ " + format(b.value)
	}
	return "≤ " + format(b.value)
}

func (b bound) verdict(figure float64) string {
	if b.isFloor && figure >= b.value || !b.isFloor && figure <= b.value {
		return "met"
	}
	return "**missed**"
}

// cell states the bound, and whether figure keeps it.
func (b bound) cell(figure float64, format func(float64) string) string {
	return b.text(format) + ": " + b.verdict(figure)
}

// target judges a row by its figures, which it takes by system.
type target interface {
	cell(figures map[string]float64) string
}

// timeTarget bounds Apogee's own figure, in seconds.
type timeTarget struct{ bound }

func (t timeTarget) cell(figures map[string]float64) string {
	if figure, measured := figures[apogeeID]; measured {
		return t.bound.cell(figure, report.Seconds)
	}
	return t.text(report.Seconds)
}

// ratioTarget bounds Apogee's figure divided by a peer's.
type ratioTarget struct {
	peer string
	bound
}

// cell takes figures by system, and gives no verdict unless both were measured.
func (t ratioTarget) cell(figures map[string]float64) string {
	text := t.text(report.Ratio) + " " + t.peer
	if r, ok := ratio(figures, t.peer); ok {
		return text + ": " + t.verdict(r)
	}
	return text
}

func ratioCell(figures map[string]float64, peer string) string {
	if r, ok := ratio(figures, peer); ok {
		return report.Ratio(r)
	}
	return report.Absent
}

func ratio(figures map[string]float64, peer string) (float64, bool) {
	ours, theirs := figures[apogeeID], figures[peer]
	return ours / theirs, ours > 0 && theirs > 0
}
