package admin

import (
	"math"
	"net/http"

	"github.com/apogeemq/apogee/internal/metrics"
)

// Overview is a broker group's last hour, as its leader has seen it.
type Overview struct {
	Samples []metrics.Sample `json:"samples"`
	// UntilFull is in seconds, and absent while the disk is not filling.
	UntilFull *float64 `json:"untilFull,omitempty"`
}

func (a *api) showOverview(*http.Request) (any, error) {
	o := Overview{Samples: a.broker.Metrics().Samples()}
	if seconds := metrics.UntilFull(o.Samples); !math.IsInf(seconds, 1) {
		o.UntilFull = &seconds
	}
	return o, nil
}
