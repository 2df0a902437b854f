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

// OverviewRoutes serve the figures of the console's charts.
func OverviewRoutes(figures *metrics.Set) Routes {
	return Routes{"GET /api/v1/overview": Monitors.May(func(*http.Request) (any, error) {
		o := Overview{Samples: figures.Samples()}
		if seconds := metrics.UntilFull(o.Samples); !math.IsInf(seconds, 1) {
			o.UntilFull = &seconds
		}
		return o, nil
	})}
}
