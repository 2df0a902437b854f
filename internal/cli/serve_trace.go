package cli

import "github.com/apogeemq/apogee/internal/broker"

// traceFlags are serve's settings for the history, and for the traces that stock clients write.
type traceFlags struct {
	MaxHistory      diskSize `default:"4GiB" placeholder:"SIZE" help:"Forget the oldest deliveries, which apogee trace shows, to keep their history under this size before compression (${default}); 0 keeps none."`
	Region          string   `default:"local" placeholder:"NAME" help:"The region that clients name in their own traces (${default}). ONS clients write theirs to rmq_sys_TRACE_DATA_<region>."`
	TracesElsewhere bool     `help:"Leave clients' traces to other broker groups, where you have created the trace topics."`
}

func (f *traceFlags) traceConfig() (broker.TraceConfig, error) {
	config := broker.TraceConfig{Region: f.Region, Elsewhere: f.TracesElsewhere, MaxHistory: int64(f.MaxHistory), NoHistory: f.MaxHistory == 0}
	return config, config.Check()
}
