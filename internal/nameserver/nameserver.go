// Package nameserver tells clients where topics are.
//
// The name server in each broker keeps nothing, and answers for that broker's group.
// A separate one answers for all the groups that register with its Registry, which
// a member does through a Registrar.
package nameserver

import (
	"errors"
	"time"

	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	// standardJSONSince is the client version (4.9.4) from which RocketMQ quotes the
	// keys of a route's brokerAddrs.
	standardJSONSince = 401
	// lastWords is how long a connection stays open for its last answer to leave.
	lastWords = 100 * time.Millisecond
)

// directory is what a name server knows, as one client should see it.
type directory interface {
	route(topic string) (*Route, error)
	cluster() *Cluster
	topics() []string
	// other answers the requests that only one kind of name server serves.
	other(request *wire.Frame) transport.Answer
	Close()
}

type session struct {
	directory
	conn *transport.Conn
}

func (s *session) Handle(request *wire.Frame) {
	if !request.IsReply() {
		s.conn.Answer(request.Header, s.answer(request))
	}
}

func (s *session) Stop() {}

func (s *session) answer(request *wire.Frame) transport.Answer {
	switch request.Code {
	case wire.GetRoute:
		return s.answerRoute(request)
	case wire.GetClusterInfo:
		s.conn.AwaitRoom()
		return withBareIDs(transport.JSON(s.cluster()))
	case wire.GetAllTopics:
		s.conn.AwaitRoom()
		return transport.JSON(struct {
			Topics []string `json:"topicList"`
		}{append([]string{}, s.topics()...)})
	default:
		return s.other(request)
	}
}

func (s *session) answerRoute(request *wire.Frame) transport.Answer {
	route, err := s.route(string(request.Field("topic")))
	if errors.Is(err, errNoLeader) {
		// Clients keep the route that they have, and Java leaves a name server only when it hangs up.
		time.AfterFunc(lastWords, s.conn.Close)
		return transport.Answer{Code: wire.SystemError, Remark: err.Error()}
	}
	if err != nil {
		return transport.Answer{Code: wire.TopicNotExist, Remark: err.Error()}
	}
	answer := transport.JSON(route)
	if args := request.Args(); request.Version >= standardJSONSince || args.Bool("acceptStandardJsonOnly") {
		return answer
	}
	return withBareIDs(answer)
}
