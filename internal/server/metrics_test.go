package server_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
)

// scrape returns the value of each series.
func (r *rig) scrape() map[string]float64 {
	r.Helper()
	reply := r.http(http.MethodGet, "/metrics")
	equal(r, "status", reply.StatusCode, http.StatusOK)
	values := map[string]float64{}
	for line := range strings.Lines(string(reply.body)) {
		if series, text, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(series, "apogee_") {
			value, err := strconv.ParseFloat(text, 64)
			if err != nil {
				r.Fatal(err)
			}
			values[series] = value
		}
	}
	return values
}

func (r *rig) scrapes(wanted map[string]float64) {
	r.Helper()
	values := r.scrape()
	for series, want := range wanted {
		if got, found := values[series]; !found || got != want {
			r.Errorf("%s is %v (found: %v), want %v", series, got, found, want)
		}
	}
}

func TestMetricsTellOfTrafficRetriesDuplicatesAndDeadLetters(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.do(putTopic(1))
		c.do(consumer{id: "a", tags: "*"}.heartbeat())
		first := sendAndHangUp(r, identified("one"))
		c.do(identified("one"))
		second := c.do(send("two"))
		c.do(send("three"))
		c.do(half("four"))
		pulled := c.do(pull(0).with("maxMsgNums", 2))
		c.do(sendBack(first.position()))
		c.do(sendBack(second.position()).with("delayLevel", -1))
		c.do(commit(2))
		time.Sleep(2 * time.Second)

		levels := map[string]float64{
			`apogee_lag_messages{group="billing",topic="orders"}`: 1,
			`apogee_dead_letters{group="billing"}`:                1,
			`apogee_held_messages{reason="timer"}`:                1,
			`apogee_held_messages{reason="transaction"}`:          1,
			`apogee_groups`: 1,
			`apogee_leader`: 1,
		}
		r.scrapes(levels)
		r.scrapes(map[string]float64{
			`apogee_sent_messages_total{topic="orders"}`:                      4,
			`apogee_sent_bytes_total{topic="orders"}`:                         float64(len("onetwothreefour")),
			`apogee_duplicate_messages_total{topic="orders"}`:                 1,
			`apogee_delivered_messages_total{group="billing",topic="orders"}`: 2,
			`apogee_delivered_bytes_total{group="billing",topic="orders"}`:    float64(len(pulled.body)),
			`apogee_retried_messages_total{group="billing"}`:                  1,
			`apogee_dead_lettered_messages_total{group="billing"}`:            1,
		})
		values := r.scrape()
		for _, series := range []string{
			`apogee_lag_seconds{group="billing",topic="orders"}`, "apogee_commit_seconds_count", "apogee_sync_seconds_count",
			"apogee_held_bytes", "apogee_log_bytes", "apogee_disk_room_bytes", "apogee_disk_until_full_seconds",
		} {
			if values[series] < 2 {
				t.Errorf("%s is %v", series, values[series])
			}
		}

		r.Kill()
		r.scrapes(levels)
	})
}
