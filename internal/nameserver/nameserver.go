// Package nameserver tells clients where topics are.
//
// The name server in each broker keeps nothing, and answers for that broker's group
// (builtin.go). A separate one answers for all the groups that register with it
// (registry*.go), which a member does through a Registrar (registrar*.go).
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
	// judge fails if nobody can say whether the request is allowed.
	judge(question) (verdict, error)
	route(topic string) (*Route, error)
	cluster(request *wire.Frame) *Cluster
	topics() []string
	// other answers the requests that only one kind of name server serves.
	other(request *wire.Frame) transport.Answer
	hear(reply *wire.Frame)
	Close()
}

type session struct {
	directory
	conn *transport.Conn
}

func (s *session) Handle(request *wire.Frame) {
	if request.IsReply() {
		s.hear(request)
	} else {
		s.conn.Answer(request.Header, s.answer(request))
	}
}

func (s *session) Stop() {}

func (s *session) answer(request *wire.Frame) transport.Answer {
	if _, refusal := s.admit(request, nil); refusal != nil {
		return *refusal
	}
	switch request.Code {
	case wire.GetRoute:
		return s.answerRoute(request)
	case wire.GetClusterInfo:
		s.conn.AwaitRoom()
		return withBareIDs(transport.JSON(s.cluster(request)))
	case wire.GetAllTopics:
		s.conn.AwaitRoom()
		seen, refusal := s.admit(request, s.topics())
		if refusal != nil {
			return *refusal
		}
		return transport.JSON(struct {
			Topics []string `json:"topicList"`
		}{append([]string{}, seen...)})
	default:
		return s.other(request)
	}
}

// admit returns those of the topics that the client may see, or else the answer to its request.
func (s *session) admit(request *wire.Frame, topics []string) (seen []string, refusal *transport.Answer) {
	v, err := s.judge(question{s.conn.Remote.Addr(), request, topics})
	if err != nil {
		return nil, new(s.sendElsewhere(err))
	}
	if v.Refusal == "" || v.Tenant != "" {
		if err := s.conn.Identify(v.Tenant); err != nil {
			return nil, &transport.Answer{Code: wire.SystemBusy, Remark: err.Error()}
		}
	}
	if v.Refusal != "" {
		return nil, &transport.Answer{Code: wire.NoPermission, Remark: v.Refusal}
	}
	return v.Topics, nil
}

// sendElsewhere has a client keep the routes that it has. Java leaves a name server only when that hangs up.
func (s *session) sendElsewhere(err error) transport.Answer {
	time.AfterFunc(lastWords, s.conn.Close)
	return transport.Answer{Code: wire.SystemError, Remark: err.Error()}
}

func (s *session) answerRoute(request *wire.Frame) transport.Answer {
	route, err := s.route(string(request.Field("topic")))
	if errors.Is(err, errNoLeader) {
		return s.sendElsewhere(err)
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
