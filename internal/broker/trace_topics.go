package broker

import (
	"cmp"
	"strings"

	"github.com/apogeemq/apogee/internal/message"
)

const (
	// DefaultRegion is not RocketMQ's own default, under which ONS clients trace nothing.
	DefaultRegion = "local"

	traceTopic         = "RMQ_SYS_TRACE_TOPIC"
	regionalTraceTopic = "rmq_sys_TRACE_DATA_"
)

// TraceConfig is about the traces that stock clients write themselves. Its zero value is the default.
type TraceConfig struct {
	// Region is told to clients, which name it in their traces.
	Region string
	// Elsewhere leaves the trace topics to other broker groups.
	Elsewhere bool
}

// Check returns an error for a region that cannot be part of a topic's name.
func (c TraceConfig) Check() error {
	return checkName("region", c.region(), message.MaxTopicSize-len(regionalTraceTopic))
}

func (c TraceConfig) region() string { return cmp.Or(c.Region, DefaultRegion) }

// Region returns the region that clients are told.
func (b *Broker) Region() string { return DefaultRegion }

// IsSharedTraceTopic reports whether clients write their traces to a topic whatever their namespace.
func IsSharedTraceTopic(name string) bool {
	return name == traceTopic || strings.HasPrefix(name, regionalTraceTopic)
}

// traceTopics returns the topics that have a route before their first trace.
func (b *Broker) traceTopics() []string { return []string{traceTopic, regionalTraceTopic + b.Region()} }
