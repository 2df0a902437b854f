package cli

import "github.com/apogeemq/apogee/internal/broker"

// traceFlags are serve's settings for the traces that stock clients write.
type traceFlags struct {
	Region          string `default:"local" help:"The region that clients name in their own traces. ONS clients write theirs to rmq_sys_TRACE_DATA_<region>."`
	TracesElsewhere bool   `help:"Leave clients' traces to other broker groups, where you have created the trace topics."`
}

func (f *traceFlags) traceConfig() (broker.TraceConfig, error) {
	config := broker.TraceConfig{Region: f.Region, Elsewhere: f.TracesElsewhere}
	return config, config.Check()
}
