package metrics

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	maxScrapes     = 4
	scrapePatience = 5 * time.Second
)

// Handler serves the figures in Prometheus's formats.
func (s *Set) Handler(source Source, log *slog.Logger) http.Handler {
	return serve(log, s.commits, s.syncs, s.refusals, s.kafkaRequests, s.kafkaErrors, collector{s, source})
}

// RefusalsHandler is Handler for a process without a broker, whose other figures would set off alerts.
func (s *Set) RefusalsHandler(log *slog.Logger) http.Handler { return serve(log, s.refusals) }

func serve(log *slog.Logger, own ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(append(own, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes, ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	})
}

type collector struct {
	*Set
	source Source
}

// Describe says nothing, which Prometheus's library allows.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapePatience)
	defer cancel()
	levels, err := c.source(ctx)
	if err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
	}
	c.traffic(out)
	scrape(out).storage(levels, UntilFull(c.Samples()))
	scrape(out).groups(levels)
	scrape(out).replication(levels)
}

type scrape chan<- prometheus.Metric

// family returns the function that adds one series of a metric.
func (out scrape) family(kind prometheus.ValueType, name, help string, labels ...string) func(value float64, labels ...string) {
	desc := prometheus.NewDesc(name, help, labels, nil)
	return func(value float64, labels ...string) {
		metric, err := prometheus.NewConstMetric(desc, kind, value, labels...)
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		out <- metric
	}
}

func (out scrape) counter(name, help string, labels ...string) func(float64, ...string) {
	return out.family(prometheus.CounterValue, name, help, labels...)
}

func (out scrape) gauge(name, help string, labels ...string) func(float64, ...string) {
	return out.family(prometheus.GaugeValue, name, help, labels...)
}

func (s *Set) traffic(out scrape) {
	sent := out.counter("apogee_sent_messages_total", "Messages accepted from producers.", "topic")
	sentBytes := out.counter("apogee_sent_bytes_total", "Bytes of their bodies.", "topic")
	for _, c := range s.sent.counts() {
		sent(float64(c.messages), c.topic)
		sentBytes(float64(c.bytes), c.topic)
	}
	duplicates := out.counter("apogee_duplicate_messages_total", "Sends that repeated a stored message, and were not stored again.", "topic")
	for _, c := range s.duplicates.counts() {
		duplicates(float64(c.messages), c.topic)
	}
	delivered := out.counter("apogee_delivered_messages_total", "Messages handed to consumers.", "group", "topic")
	deliveredBytes := out.counter("apogee_delivered_bytes_total", "Their stored bytes.", "group", "topic")
	for _, c := range s.delivered.counts() {
		delivered(float64(c.messages), c.group, c.topic)
		deliveredBytes(float64(c.bytes), c.group, c.topic)
	}
	retried := out.counter("apogee_retried_messages_total", "Messages that a group failed, and is given again.", "group")
	for _, c := range s.retried.counts() {
		retried(float64(c.messages), c.group)
	}
	dead := out.counter("apogee_dead_lettered_messages_total", "Messages that a group gave up on.", "group")
	for _, c := range s.deadLettered.counts() {
		dead(float64(c.messages), c.group)
	}
	rebalances := out.counter("apogee_rebalances_total", "Times that a Kafka group has divided its partitions anew.", "group")
	for _, c := range s.rebalances.counts() {
		rebalances(float64(c.messages), c.group)
	}
}

func (out scrape) storage(l Levels, untilFull float64) {
	out.gauge("apogee_log_bytes", "The size of the log.")(float64(l.LogBytes))
	out.gauge("apogee_disk_room_bytes", "What still fits before sends are refused.")(float64(l.DiskRoom))
	out.gauge("apogee_disk_until_full_seconds", "When sends will be refused, at the last hour's rate of growth.")(untilFull)
	out.gauge("apogee_topics", "Topics.")(float64(l.Topics))
	out.gauge("apogee_groups", "Consumer groups.")(float64(l.Groups))
	out.gauge("apogee_held_bytes", "The size of all held messages.")(float64(l.HeldBytes))
	out.gauge("apogee_held_quota_bytes", "Their quota, or 0 for none.")(float64(l.HeldQuota))
	held := out.gauge("apogee_held_messages", "Messages that are held back, or kept past retention.", "reason")
	for reason, count := range l.Held {
		held(float64(count), reason)
	}
}

func (out scrape) groups(l Levels) {
	messages := out.gauge("apogee_lag_messages", "Messages that a group has yet to finish.", "group", "topic")
	age := out.gauge("apogee_lag_seconds", "The age of the oldest of them.", "group", "topic")
	inFlight := out.gauge("apogee_in_flight_messages", "Messages that were received one by one, and are not acknowledged.", "group", "topic")
	for _, lag := range largest(l.Lags) {
		messages(float64(lag.Messages), lag.Group, lag.Topic)
		age(lag.Age.Seconds(), lag.Group, lag.Topic)
		inFlight(float64(lag.InFlight), lag.Group, lag.Topic)
	}
	var waiting []Lag
	for group, count := range l.DeadLetters {
		waiting = append(waiting, Lag{Group: group, Messages: count})
	}
	dead := out.gauge("apogee_dead_letters", "Dead letters that are kept and not replayed.", "group")
	for _, lag := range largest(waiting) {
		dead(float64(lag.Messages), lag.Group)
	}
}

func (out scrape) replication(l Levels) {
	out.gauge("apogee_leader", "1 if this member leads its group.")(oneIf(l.Leads))
	out.gauge("apogee_has_leader", "1 if this member knows a leader.")(oneIf(l.HasLeader))
	out.gauge("apogee_term", "Raft's term, which rises at each election.")(float64(l.Term))
	up := out.gauge("apogee_replica_up", "1 if a member answers the leader and is sent entries as they come.", "member")
	behind := out.gauge("apogee_replica_behind_entries", "Entries that the leader has applied and a member lacks.", "member")
	for _, r := range l.Replicas {
		up(oneIf(r.Up), r.Address)
		behind(float64(r.EntriesBehind), r.Address)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
