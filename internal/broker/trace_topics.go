package broker

import (
	"cmp"
	"fmt"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/message"
)

const (
	// defaultRegion is not RocketMQ's own default, under which ONS clients trace nothing.
	defaultRegion = "local"

	traceTopic         = "RMQ_SYS_TRACE_TOPIC"
	regionalTraceTopic = "rmq_sys_TRACE_DATA_"

	// nobody writes the traces where there are no accounts. No account's name starts so.
	nobody = "-"
)

// TraceConfig is about the history, and the traces that stock clients write themselves. Its zero value is the default.
type TraceConfig struct {
	// Region is told to clients, which name it in their traces.
	Region string
	// Elsewhere leaves the trace topics to other broker groups.
	Elsewhere bool
	// MaxHistory is in bytes.
	MaxHistory int64
	NoHistory  bool
}

// Check says what is wrong with the settings. A region is part of a topic's name.
func (c TraceConfig) Check() error {
	if c.MaxHistory < minMaxHistory && !c.NoHistory {
		return fmt.Errorf("%w: the history needs at least 1 MiB, or 0 for none, not %d bytes", ErrInvalid, c.MaxHistory)
	}
	return checkName("region", c.region(), message.MaxClassicTopicSize-len(regionalTraceTopic))
}

func (c TraceConfig) region() string { return cmp.Or(c.Region, defaultRegion) }

// Region returns the region that clients are told.
func (b *Broker) Region() string { return b.config.Trace.region() }

// Stamp returns the properties that classic consumers need on a message to trace it.
// They are added as it is read, so they cost no disk.
func (b *Broker) Stamp() message.Properties {
	h := &b.history
	h.stamping.Do(func() { h.stamp = h.stamp.With("MSG_REGION", b.Region()).With("TRACE_ON", "true") })
	return h.stamp
}

// IsSharedTraceTopic reports whether clients write their traces to a topic whatever their namespace.
func IsSharedTraceTopic(name string) bool {
	return auth.IsShared(name) && !reservedTopics[name]
}

// traceTopics returns the topics that have a route before their first trace.
func (b *Broker) traceTopics() []string {
	if b.config.Trace.Elsewhere {
		return nil
	}
	return []string{traceTopic, regionalTraceTopic + b.Region()}
}

// signTrace names a trace's writer. Of repeated properties the last counts, so none that the client adds does.
func (b *Broker) signTrace(writer *auth.Caller, m *message.Message) {
	m.Properties = m.Properties.With(message.PropertyTraceWriter, cmp.Or(b.Accounts().NameOf(writer), nobody))
}
