// Package nameserver tells clients where topics are. It keeps nothing: routes are
// read from the broker in the same process, so they are never out of date.
package nameserver

import (
	"bytes"

	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// standardJSONSince is the client version (4.9.4) from which RocketMQ quotes the
// keys of a route's brokerAddrs.
const standardJSONSince = 401

// Open returns the function that starts a session on each of the name server's connections.
func Open(b *broker.Broker, book *advertise.Book) func(*transport.Conn) transport.Session {
	return func(c *transport.Conn) transport.Session {
		address := book.For(c.Local.Addr(), c.Remote.Addr())
		return &session{b, c, brokerData{Addresses: map[int]string{0: address.Route}, Name: b.Name(), Cluster: b.Cluster()}}
	}
}

type session struct {
	broker *broker.Broker
	conn   *transport.Conn
	self   brokerData
}

type brokerData struct {
	Addresses map[int]string `json:"brokerAddrs"` // By broker id; 0 is the master.
	Name      string         `json:"brokerName"`
	Cluster   string         `json:"cluster"`
}

type queueData struct {
	Broker      string `json:"brokerName"`
	Permissions int32  `json:"perm"`
	ReadQueues  int32  `json:"readQueueNums"`
	SysFlag     int32  `json:"topicSysFlag"`
	WriteQueues int32  `json:"writeQueueNums"`
}

func (s *session) Handle(request *wire.Frame) {
	if !request.IsReply() {
		s.conn.Answer(request.Header, s.answer(request))
	}
}

func (s *session) Stop() {}

func (s *session) Close() {}

func (s *session) answer(request *wire.Frame) transport.Answer {
	switch request.Code {
	case wire.GetRoute:
		return s.route(request)
	case wire.GetClusterInfo:
		return withBareIDs(transport.JSON(struct {
			Brokers  map[string]brokerData `json:"brokerAddrTable"`
			Clusters map[string][]string   `json:"clusterAddrTable"`
		}{map[string]brokerData{s.self.Name: s.self}, map[string][]string{s.self.Cluster: {s.self.Name}}}))
	case wire.GetAllTopics:
		s.conn.AwaitRoom()
		return transport.JSON(struct {
			Topics []string `json:"topicList"`
		}{append([]string{}, s.broker.Topics()...)})
	case wire.DeleteTopicInNameServer:
		// Tools send this after deleting the topic from its brokers, which took the
		// route with it. By itself it never deletes messages.
		return transport.Answer{}
	default:
		return transport.Unsupported(request.Code, "the name server")
	}
}

func (s *session) route(request *wire.Frame) transport.Answer {
	topic, err := s.broker.Route(string(request.Field("topic")))
	if err != nil {
		return transport.Answer{Code: wire.TopicNotExist, Remark: err.Error()}
	}
	answer := transport.JSON(struct {
		Brokers       []brokerData `json:"brokerDatas"`
		FilterServers struct{}     `json:"filterServerTable"`
		Queues        []queueData  `json:"queueDatas"`
	}{
		Brokers: []brokerData{s.self},
		Queues: []queueData{{
			Broker: s.self.Name, Permissions: wire.Permissions(topic.Readable, topic.Writable),
			ReadQueues: topic.ReadQueues, WriteQueues: topic.WriteQueues,
		}},
	})
	if args := request.Args(); request.Version >= standardJSONSince || args.Bool("acceptStandardJsonOnly") {
		return answer
	}
	return withBareIDs(answer)
}

// withBareIDs writes broker ids without quotes, as Java's JSON library does.
func withBareIDs(a transport.Answer) transport.Answer {
	a.Body = bytes.ReplaceAll(a.Body, []byte(`"brokerAddrs":{"0":`), []byte(`"brokerAddrs":{0:`))
	return a
}
