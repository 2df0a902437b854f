package server

import (
	"fmt"
	"net/http"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
)

// guard stands before the routes that this member answers itself, with or without a leader.
func (s *Server) guard() admin.Guard { return admin.Guard{Judge: s.judge, AnyHost: s.config.Insecure} }

// serveGuarded adds a handler for those who meet a need.
func (s *Server) serveGuarded(mux *http.ServeMux, pattern string, need admin.Need, handler http.Handler) {
	s.guard().Serve(mux, admin.Routes{pattern: need.May(admin.Plain(handler))})
}

func (s *Server) judge() (admin.Judge, error) {
	if b := s.broker.Load(); b != nil {
		return memberJudge{b, s}, nil
	}
	if s.node.HasData() {
		return nil, fmt.Errorf("%w: it has yet to read its accounts", broker.ErrUnavailable)
	}
	return waitingJudge{s.config.access.fallback}, nil
}

// memberJudge is for requests that outlast a broker, as a forced promotion does.
type memberJudge struct {
	*broker.Broker
	server *Server
}

// Audit goes to the broker that runs by then, since an earlier one's store is closed.
func (j memberJudge) Audit(c *auth.Caller, kind auth.EventKind, what string) (commit *broker.Commit) {
	const patience, poll = 2 * time.Second, 10 * time.Millisecond
	s := j.server
	if kind != auth.Change {
		return s.broker.Load().Audit(c, kind, what) // These are only gathered in memory.
	}
	for began, done := time.Now(), false; time.Since(began) < patience; time.Sleep(poll) {
		s.node.WhileOpen(func() {
			if done = s.ready.Load(); done {
				commit = s.broker.Load().Audit(c, kind, what)
			}
		})
		if done {
			return commit
		}
	}
	s.config.Log.Warn("a change is missing from the audit log, since the broker does not run", "by", c.String(), "what", what)
	return nil
}

// waitingJudge stands in for the broker of a member that has no data yet.
type waitingJudge struct{ *auth.Directory }

func (j waitingJudge) Accounts() *auth.Directory { return j.Directory }

func (j waitingJudge) Allow(c *auth.Caller, needs ...auth.Need) error { return j.Check(c, needs...) }

func (waitingJudge) Audit(*auth.Caller, auth.EventKind, string) *broker.Commit { return nil }
