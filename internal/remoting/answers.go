package remoting

import (
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// answerAfter replies once a change is durable.
func (s *session) answerAfter(commit *broker.Commit, request *wire.Frame, a transport.Answer) {
	s.conn.ReplyAfter(commit, func(dst []byte) []byte { return a.To(request.Header, dst) })
}

// acknowledge ends the handler of a change that has no result.
func (s *session) acknowledge(request *wire.Frame, commit *broker.Commit, err error) error {
	if err == nil {
		s.answerAfter(commit, request, transport.Answer{})
	}
	return err
}

// result is what another goroutine makes of a request.
type result struct {
	transport.Answer
	commit *broker.Commit
	err    error
}

// answerLater returns the function that answers a request, once, from any
// goroutine and without blocking. The session stays open until then.
func (s *session) answerLater(request wire.Header) func(result) {
	s.unfinished.Add(1)
	return func(r result) {
		if r.err != nil {
			r.Answer = s.refusal(request, r.err)
		}
		r.commit.Then(func(unknown error) {
			defer s.unfinished.Done()
			if unknown != nil {
				s.conn.HangUp()
				return
			}
			s.conn.Send(func(dst []byte) []byte { return r.To(request, dst) })
		})
	}
}

func number(name string, value int64) transport.Answer {
	return transport.Answer{Fields: func(e *wire.Encoder) { e.Int(name, value) }}
}
