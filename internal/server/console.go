package server

import (
	"net/http"

	"github.com/apogeemq/apogee/internal/console"
)

// console serves the web console, which is a client of the admin API in api.
func (s *Server) console(api http.Handler) http.Handler {
	c := console.New(console.Config{API: api, DialFor: s.doors.DialFor, Log: s.config.Log})
	s.atStopDo(c.Close)
	return c
}
