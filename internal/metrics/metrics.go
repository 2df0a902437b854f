// Package metrics counts what a server does, for Prometheus and for the console's charts.
//
// Traffic is counted as it happens. Levels, such as lag, are read from the broker
// when somebody asks.
package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Set is one server's figures. It is safe for concurrent use, and a nil Set counts nothing.
type Set struct {
	sent, duplicates                 counters // By topic.
	delivered, retried, deadLettered counters // By group, and the first also by topic.
	rebalances                       counters // By group.

	commits, syncs             prometheus.Histogram
	refusals                   *prometheus.CounterVec
	kafkaRequests, kafkaErrors *prometheus.CounterVec
	history                    history
	calendar                   calendar
}

// New returns a set with nothing counted.
func New() *Set {
	durations := func(name, help string) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(50e-6, 2, 18)})
	}
	return &Set{
		commits: durations("apogee_commit_seconds", "From the first message of an entry until it is synced, replicated and may be acknowledged."),
		syncs:   durations("apogee_sync_seconds", "One sync of the log."),
		refusals: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "apogee_refused_total", Help: "Connections and requests that a limit has refused.",
		}, []string{"limit"}),
		kafkaRequests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "apogee_kafka_requests_total", Help: "Requests on the Kafka port.",
		}, []string{"request"}),
		kafkaErrors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "apogee_kafka_errors_total", Help: "Error codes in the answers to them.",
		}, []string{"request", "code"}),
	}
}

// Sent counts messages that a topic has accepted, and the bytes of their bodies.
func (s *Set) Sent(topic string, messages, bytes int) {
	if s != nil {
		s.sent.add(subject{topic: topic}, messages, bytes)
	}
}

// Duplicate counts messages that were acknowledged and not stored, since they repeat others.
func (s *Set) Duplicate(topic string, messages int) {
	if s != nil {
		s.duplicates.add(subject{topic: topic}, messages, 0)
	}
}

// Delivered counts messages that were handed to a group's consumer, and their stored bytes.
func (s *Set) Delivered(group, topic string, messages, bytes int) {
	if s != nil && messages > 0 {
		s.delivered.add(subject{group, topic}, messages, bytes)
	}
}

// Retried counts a message that a group will be given again.
func (s *Set) Retried(group string) {
	if s != nil {
		s.retried.add(subject{group: group}, 1, 0)
	}
}

// DeadLettered counts a message that a group has given up on.
func (s *Set) DeadLettered(group string) {
	if s != nil {
		s.deadLettered.add(subject{group: group}, 1, 0)
	}
}

// Rebalanced counts a new assignment in a Kafka group.
func (s *Set) Rebalanced(group string) {
	if s != nil {
		s.rebalances.add(subject{group: group}, 1, 0)
	}
}

// Refused counts a refusal by a limit, whose name must be a constant.
func (s *Set) Refused(limit string) {
	if s != nil {
		s.refusals.WithLabelValues(limit).Inc()
	}
}

// KafkaRequest counts a request, whose name must be one that is served.
func (s *Set) KafkaRequest(name string) {
	if s != nil {
		s.kafkaRequests.WithLabelValues(name).Inc()
	}
}

// KafkaError counts an error code in the answer to such a request.
func (s *Set) KafkaError(request string, code int16) {
	if s != nil {
		s.kafkaErrors.WithLabelValues(request, strconv.Itoa(int(code))).Inc()
	}
}

// Committed notes how long an entry with messages took.
func (s *Set) Committed(took time.Duration) {
	if s != nil {
		s.commits.Observe(took.Seconds())
	}
}

// Synced notes how long a sync of the log took.
func (s *Set) Synced(took time.Duration) {
	if s != nil {
		s.syncs.Observe(took.Seconds())
	}
}

// SendRate returns a topic's messages per second over about the last minute.
func (s *Set) SendRate(topic string) float64 {
	if s == nil {
		return 0
	}
	return s.sent.rate(subject{topic: topic})
}

// DeliveryRate is SendRate for what a group is given of a topic.
func (s *Set) DeliveryRate(group, topic string) float64 {
	if s == nil {
		return 0
	}
	return s.delivered.rate(subject{group, topic})
}
