package server

import (
	"fmt"
	"net/http"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/broker"
)

type clockReading struct {
	Now        time.Time `json:"now"`
	UnixMillis int64     `json:"unixMillis"`
}

// clockRoutes lets tests in other languages read and move the clock.
func (e *Ephemeral) clockRoutes() admin.Routes {
	read := func() clockReading {
		now := e.Now()
		return clockReading{now.UTC(), now.UnixMilli()}
	}
	return admin.Routes{
		"GET /api/v1/clock": admin.AnyAccount.May(func(*http.Request) (any, error) { return read(), nil }),
		"POST /api/v1/clock/advance": admin.Operators.May(func(r *http.Request) (any, error) {
			var by admin.Duration
			if by.UnmarshalText([]byte(r.URL.Query().Get("by"))) != nil {
				return nil, fmt.Errorf("%w: say how far to move the clock, such as ?by=90s or ?by=3d", broker.ErrInvalid)
			}
			if err := e.Advance(r.Context(), time.Duration(by)); err != nil {
				return nil, err
			}
			return read(), nil
		}),
	}
}
