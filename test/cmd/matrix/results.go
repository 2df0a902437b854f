//go:build linux

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/report"
)

// goal is the least ratio to the fastest peer that is not marked.
const goal = 2

// outcome is a cell's figure, or none if it failed.
type outcome struct {
	figure float64
	remark string // What the figure hides, or why there is none.
}

func failure(err error) outcome {
	return outcome{remark: fmt.Sprintf("failed: %.400s", strings.Join(strings.Fields(err.Error()), " "))}
}

func outcomeOf(c cell, runs []bench.Result) outcome {
	var figures []float64
	var done, undone int64
	for _, r := range runs {
		figure := r.Rate
		if c.isTime() {
			figure = r.Latency.P50.Seconds()
		}
		figures, done, undone = append(figures, figure), done+r.Messages, undone+r.Failed()+r.Missing
	}
	o := outcome{figure: report.Median(figures)}
	if undone > 0 {
		o.remark = fmt.Sprintf("refused, dropped or was too late with %d of %d messages, which are not counted", undone, done+undone)
	}
	return o
}

func (o outcome) text(c cell) string {
	switch {
	case o.figure == 0:
		return "**failed**"
	case c.isTime():
		return report.Seconds(o.figure)
	}
	return report.Rate(o.figure)
}

type results map[cell]outcome

func (r results) text(c cell) string {
	switch o, measured := r[c]; {
	case measured:
		return o.text(c)
	case c.trial() == nil:
		return "not offered"
	}
	return cmp.Or(c.spared(), report.Absent)
}

// ratio is how many times as fast ours is, or 0 without both figures.
func (r results) ratio(ours, theirs cell) float64 {
	a, b := r[ours].figure, r[theirs].figure
	switch {
	case a == 0 || b == 0:
		return 0
	case ours.isTime():
		return b / a
	}
	return a / b
}

// fastest finds the best peer of the row, by whatever interface it may be compared.
func (r results) fastest(ours cell) (best cell, ratio float64) {
	for _, w := range ours.section.ways {
		peer := cell{ours.section, ours.row, w, w.peer}
		if against := r.ratio(ours, peer); against > 0 && (ratio == 0 || against < ratio) && (w == ours.way || !w.byHand && !ours.way.byHand) {
			best, ratio = peer, against
		}
	}
	return best, ratio
}

var headings = []string{"Interface", "Apogee", "Peer, same interface", "Ratio", "Fastest peer, any interface", "Ratio"}

// line describes Apogee's cell.
func (r results) line(ours cell) []string {
	same := cell{ours.section, ours.row, ours.way, ours.way.peer}
	line := []string{ours.row.title, ours.way.name, r.text(ours), "none has it", ratioText(r.ratio(ours, same)), report.Absent, report.Absent}
	if same.trial() != nil {
		line[3] = ours.way.peerName + ": " + r.text(same)
	}
	if best, ratio := r.fastest(ours); ratio > 0 {
		line[5], line[6] = best.way.peerName+": "+r.text(best), ratioText(ratio)
	}
	return line
}

func ratioText(ratio float64) string {
	switch {
	case ratio == 0:
		return report.Absent
	case ratio < goal:
		return "**" + report.Ratio(ratio) + "**"
	}
	return report.Ratio(ratio)
}

func (r results) table(s *section) report.Table {
	t := report.Table{Header: append([]string{s.title}, headings...)}
	if s.note != "" {
		t.Notes = []string{s.note}
	}
	for _, row := range s.rows {
		for _, w := range s.ways {
			measured := false
			for _, c := range []cell{{s, row, w, apogee}, {s, row, w, w.peer}} {
				o, found := r[c]
				if measured = measured || found; o.remark != "" {
					t.Notes = append(t.Notes, fmt.Sprintf("`%s` %s.", c, o.remark))
				}
			}
			if measured {
				t.Add(r.line(cell{s, row, w, apogee})...)
			}
		}
	}
	return t
}

// summary lists Apogee's cells that have failed or are short of the goal, worst first.
func (r results) summary() report.Table {
	var short []cell
	compared, ratios := 0, map[cell]float64{}
	for c, o := range r {
		if _, ratios[c] = r.fastest(c); c.system != apogee || ratios[c] == 0 && o.figure > 0 {
			continue
		}
		if compared++; ratios[c] < goal {
			short = append(short, c)
		}
	}
	slices.SortFunc(short, func(a, b cell) int {
		return cmp.Or(cmp.Compare(ratios[a], ratios[b]), cmp.Compare(a.String(), b.String()))
	})
	t := report.Table{Header: append([]string{fmt.Sprintf("Worst first: the %d of %d under %d× the fastest peer", len(short), compared, goal)}, headings...)}
	for _, c := range short {
		t.Add(r.line(c)...)
	}
	return t
}

func (r results) failures() error {
	var names []string
	for c, o := range r {
		if o.figure == 0 {
			names = append(names, c.String())
		}
	}
	if slices.Sort(names); len(names) > 0 {
		return fmt.Errorf("these cells failed: %s", strings.Join(names, " "))
	}
	return nil
}
