//go:build linux

package main

import "testing"

func TestVerdictsFollowTheFigures(t *testing.T) {
	figures := map[string]float64{apogeeID: 3999, fsyncID: 1000}
	for want, target := range map[string]ratioTarget{
		"≥ 3× fsync: met":          {fsyncID, atLeast(3)},
		"≥ 4× fsync: **missed**":   {fsyncID, atLeast(4)},
		"≤ 4× fsync: met":          {fsyncID, atMost(4)},
		"≤ 0.5× fsync: **missed**": {fsyncID, atMost(0.5)},
		"≥ 5× no-fsync":            {noFsyncID, atLeast(5)},
	} {
		if got := target.cell(figures); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
