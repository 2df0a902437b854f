package server

import "net/http"

// console serves the web console, which is a client of the admin API in api.
func (s *Server) console(_ http.Handler) http.Handler { return http.NotFoundHandler() }
