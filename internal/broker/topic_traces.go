package broker

import (
	"cmp"
	"fmt"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/history"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/trace"
)

// defaultRegion is not RocketMQ's own default, under which ONS clients trace nothing.
const defaultRegion = "local"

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
	if c.MaxHistory < history.MinSize && !c.NoHistory {
		return fmt.Errorf("%w: the history needs at least 1 MiB, or 0 for none, not %d bytes", ErrInvalid, c.MaxHistory)
	}
	return naming.Check("region", c.region(), message.MaxClassicTopicSize-len(naming.RegionalTracePrefix))
}

func (c TraceConfig) region() string { return cmp.Or(c.Region, defaultRegion) }

// Region returns the region that clients are told.
func (b *Broker) Region() string { return b.config.Trace.region() }

// Stamp returns the properties that classic consumers need on a message to trace it.
// They are added as it is read, so they cost no disk.
func (b *Broker) Stamp() message.Properties { return b.stamp }

// traceTopics returns the topics that have a route before their first trace.
func (b *Broker) traceTopics() []string {
	if b.config.Trace.Elsewhere {
		return nil
	}
	return []string{naming.TraceTopic, naming.RegionalTracePrefix + b.Region()}
}

// nameWriter names a trace's writer. Of repeated properties the last counts, so none that the client adds does.
func (b *Broker) nameWriter(writer *auth.Caller, m *message.Message) {
	m.Properties = m.Properties.With(message.PropertyTraceWriter, cmp.Or(b.Accounts().NameOf(writer), trace.Nobody))
}
