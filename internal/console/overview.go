package console

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/metrics"
)

// overviewRows is how many groups and findings the overview has room for.
const overviewRows = 5

type overviewView struct {
	Charts   []chart
	Members  []memberView
	Findings findingsView
	// Behind are the groups with the largest lag, of which Deepest is the first one's.
	Behind  []admin.Group
	Deepest int64
	// Fresh says that there is no topic to show yet.
	Fresh bool
}

func overview(v *visit) (err error) {
	var view overviewView
	if v.Monitors() {
		view.Charts, err = v.charts()
		v.warn(err)
		view.Members, err = v.members()
		v.warn(err)
	}
	view.Findings, err = v.findings(rowsPerPage)
	v.warn(err)
	if shown := view.Findings.Shown; len(shown) > overviewRows {
		view.Findings = findingsView{shown[:overviewRows], true}
	}

	var groups []admin.Group
	v.warn(groupListing(v, nil).each(v, func(g admin.Group) bool {
		groups = append(groups, g)
		return true
	}))
	groups = fold(groups, groupName, addGroup)
	slices.SortStableFunc(groups, func(a, b admin.Group) int { return cmp.Compare(b.Lag, a.Lag) })
	if view.Behind = groups[:min(len(groups), overviewRows)]; len(groups) > 0 {
		view.Deepest = groups[0].Lag
	}
	view.Fresh = len(groups) == 0 && len(view.Findings.Shown) == 0 && len(v.Warnings) == 0
	return v.render("overview", say("Overview"), view)
}

func liveCharts(v *visit) error {
	charts, err := v.charts()
	if err != nil {
		return err
	}
	return v.render("charts", phrase{}, overviewView{Charts: charts})
}

// charts returns none until there are two samples.
func (v *visit) charts() ([]chart, error) {
	answers, err := ask[admin.Overview](v, "overview", nil)
	window := 10 * time.Minute
	if v.field("range") == "1h" {
		window = time.Hour
	}
	samples := sumSamples(valuesOf(answers), window)
	if len(samples) < 2 {
		return nil, err
	}
	type sample = metrics.Sample
	return []chart{
		draw(say("Messages a second"), samples, inCounts,
			series{say("Sent"), func(s *sample) float64 { return s.Sent }},
			series{say("Delivered"), func(s *sample) float64 { return s.Delivered }}),
		draw(say("Time to a durable write"), samples, inSeconds,
			series{say("Median"), func(s *sample) float64 { return s.CommitP50 }},
			series{say("99th percentile"), func(s *sample) float64 { return s.CommitP99 }}),
		draw(say("Lag"), samples, inCounts, series{say("Unread messages"), func(s *sample) float64 { return float64(s.Lag) }}),
		draw(say("Disk"), samples, inBytes, series{say("Log"), func(s *sample) float64 { return float64(s.LogBytes) }}).
			noting(say("%s free", byteSize(samples[len(samples)-1].DiskRoom))),
	}, nil
}

// sumSamples adds up broker groups, and takes the worst of their latencies. It ends
// where the first of them does, or the lines would dip at their ends.
func sumSamples(parts []admin.Overview, window time.Duration) []metrics.Sample {
	var end time.Time
	for _, part := range parts {
		if n := len(part.Samples); n > 0 && (end.IsZero() || part.Samples[n-1].Time.Before(end)) {
			end = part.Samples[n-1].Time
		}
	}
	sums := map[int64]metrics.Sample{}
	for _, part := range parts {
		for i, s := range part.Samples {
			if s.Time.After(end) || end.Sub(s.Time) > window || i > 0 && s.Time.Equal(part.Samples[i-1].Time) {
				continue
			}
			sum := sums[s.Time.Unix()]
			sum.Time, sum.Sent, sum.Delivered = s.Time, sum.Sent+s.Sent, sum.Delivered+s.Delivered
			sum.CommitP50, sum.CommitP99 = max(sum.CommitP50, s.CommitP50), max(sum.CommitP99, s.CommitP99)
			sum.Lag, sum.LogBytes, sum.DiskRoom = sum.Lag+s.Lag, sum.LogBytes+s.LogBytes, sum.DiskRoom+s.DiskRoom
			sums[s.Time.Unix()] = sum
		}
	}
	return slices.SortedFunc(maps.Values(sums), func(a, b metrics.Sample) int { return a.Time.Compare(b.Time) })
}

// diskView is the disk of a broker group's leader.
type diskView struct {
	Broker          string
	Log, Room, Both int64
	// UntilFull counts only while it is Filling.
	Filling   bool
	UntilFull time.Duration
}

func (v *visit) disks() (disks []diskView, err error) {
	answers, err := ask[admin.Overview](v, "overview", nil)
	for _, answer := range answers {
		if samples := answer.Value.Samples; len(samples) > 0 {
			last := samples[len(samples)-1]
			disk := diskView{Broker: answer.Broker, Log: last.LogBytes, Room: last.DiskRoom, Both: last.LogBytes + max(last.DiskRoom, 0)}
			const year = 365 * 24 * time.Hour
			if seconds := answer.Value.UntilFull; seconds != nil && *seconds < year.Seconds() {
				disk.Filling, disk.UntilFull = true, time.Duration(*seconds)*time.Second
			}
			disks = append(disks, disk)
		}
	}
	return disks, err
}
