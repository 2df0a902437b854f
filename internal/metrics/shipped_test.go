package metrics

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const shipped = "../../deploy/monitoring/"

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// everySeries is a scrape that has each metric.
func everySeries() string {
	s := New()
	s.Sent("t", 1, 1)
	s.Duplicate("t", 1)
	s.Delivered("g", "t", 1, 1)
	s.Retried("g")
	s.DeadLettered("g")
	s.Refused("connections")
	return scraped(s, fixed(Levels{
		Replicas: []Replica{{Address: "b"}}, Held: map[string]int64{"timer": 1}, Lags: []Lag{{Group: "g", Topic: "t"}}, DeadLetters: map[string]int64{"g": 1},
	}))
}

type query struct{ Expr string }

func shippedQueries(t *testing.T) (all []query) {
	var dashboard struct{ Panels []struct{ Targets []query } }
	if err := json.Unmarshal(read(t, shipped+"dashboard.json"), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("the dashboard has no panels: %v", err)
	}
	var alerts struct{ Groups []struct{ Rules []query } }
	if err := yaml.Unmarshal(read(t, shipped+"alerts.yaml"), &alerts); err != nil {
		t.Fatal(err)
	}
	for _, panel := range dashboard.Panels {
		all = append(all, panel.Targets...)
	}
	return append(all, alerts.Groups[0].Rules...)
}

var (
	metricName = regexp.MustCompile(`apogee_\w+`)
	grouping   = regexp.MustCompile(`by \(([\w, ]+)\)`)
)

func TestShippedQueriesNameRealMetricsAndLabels(t *testing.T) {
	text := everySeries()
	for _, q := range shippedQueries(t) {
		var series string
		for _, name := range metricName.FindAllString(q.Expr, -1) {
			line := regexp.MustCompile(`\n` + name + `[{ ].*`).FindString(text)
			if series += line; line == "" {
				t.Errorf("%s: there is no metric %s", q.Expr, name)
			}
		}
		for _, labels := range grouping.FindAllStringSubmatch(q.Expr, -1) {
			for label := range strings.SplitSeq(labels[1], ", ") {
				if !strings.Contains(series, label+`="`) {
					t.Errorf("%s: there is no label %s", q.Expr, label)
				}
			}
		}
	}
}

func TestEveryMetricIsDocumented(t *testing.T) {
	page := string(read(t, "../../docs/metrics.md"))
	for _, name := range regexp.MustCompile(`# TYPE (apogee_\w+)`).FindAllStringSubmatch(everySeries(), -1) {
		if !strings.Contains(page, "`"+name[1]+"`") {
			t.Errorf("docs/metrics.md lacks %s", name[1])
		}
	}
}
