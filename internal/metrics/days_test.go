package metrics

import (
	"testing"
	"time"
)

func TestTrafficIsNotedAtEachMidnight(t *testing.T) {
	var c calendar
	evening := time.Date(2030, time.December, 30, 23, 0, 0, 0, time.UTC)
	for hour := range int64(30) {
		c.note(totals{time: evening.Add(time.Duration(hour) * time.Hour), sent: hour + 1, delivered: 2 * (hour + 1)})
	}
	if got, want := c.at(Traffic{31, 62}), (Days{Traffic{31, 62}, Traffic{25, 50}, Traffic{1, 2}}); got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}
