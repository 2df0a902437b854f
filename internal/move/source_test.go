package move

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/apogeemq/apogee/internal/sim/network"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// standIn answers as RocketMQ does, with the bodies that a test gives it. The real one is in test/names.
type standIn struct {
	*testing.T
	*Source

	mu sync.Mutex
	// bodies are by port, request and, if it has one, topic.
	bodies map[string]string
}

const (
	nameServerPort = 9876
	nextNameServer = 9877
	masterA        = 1001
	masterB        = 1002
	apogeeMaster   = 1003
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStandIn(t *testing.T) *standIn {
	memory := new(network.Network)
	s := &standIn{T: t, bodies: map[string]string{}, Source: &Source{
		NameServers: []string{"127.0.0.1:9876"}, Cluster: "old", AccessKey: "admin", SecretKey: "secret",
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			return memory.Dial(netip.MustParseAddrPort(address))
		},
	}}
	server := transport.NewServer(func(string) {}, slog.New(slog.DiscardHandler))
	t.Cleanup(server.Stop)
	for _, port := range []int{nameServerPort, nextNameServer, masterA, masterB, apogeeMaster} {
		listener, err := memory.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		must(t, err)
		server.Serve(listener, func(c *transport.Conn) transport.Session { return session{s, c, port} })
	}
	s.register(`"a":{"cluster":"old","brokerAddrs":{0:"127.0.0.1:1001",1:"127.0.0.1:9"}}`, `"b":{"cluster":"old","brokerAddrs":{0:"127.0.0.1:1002"}}`,
		`"ours":{"cluster":"old","brokerAddrs":{0:"127.0.0.1:1003"}}`, `"other":{"cluster":"another","brokerAddrs":{0:"127.0.0.1:9"}}`)
	for _, port := range []int{masterA, masterB} {
		s.says(port, wire.GetAllConsumerOffsets, "", `{"offsetTable":{}}`)
		s.says(port, wire.GetAllDelayOffsets, "", `{"offsetTable":{}}`)
		s.says(port, wire.GetBrokerConfig, "", "storePathRootDir=C:\\users\\mq\nbrokerPermission=4\n")
		s.hasTopics(port)
		s.hasGroups(port)
	}
	return s
}

func (s *standIn) says(port int, code wire.Code, topic, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bodies[fmt.Sprint(port, " ", code, " ", topic)] = body
}

func (s *standIn) register(groups ...string) {
	s.says(nameServerPort, wire.GetClusterInfo, "", `{"brokerAddrTable":{`+strings.Join(groups, ",")+`}}`)
}

// hasTopics takes names, each perhaps followed by a space and fields that replace the defaults.
func (s *standIn) hasTopics(port int, topics ...string) {
	s.says(port, wire.GetAllTopicConfigs, "", table("topicConfigTable", `"readQueueNums":4,"writeQueueNums":4,"perm":6`, topics))
}

func (s *standIn) hasGroups(port int, groups ...string) {
	s.says(port, wire.GetAllGroups, "", table("subscriptionGroupTable", `"retryMaxTimes":16`, groups))
}

func table(title, defaults string, entries []string) string {
	var rows []string
	for _, entry := range entries {
		name, fields, _ := strings.Cut(entry, " ")
		rows = append(rows, fmt.Sprintf(`%q:{%s}`, name, strings.TrimSuffix(defaults+","+fields, ",")))
	}
	return fmt.Sprintf(`{%q:{%s}}`, title, strings.Join(rows, ","))
}

// hasQueues is for the first master.
func (s *standIn) hasQueues(topic string, queues ...span) {
	var rows []string
	for i, q := range queues {
		rows = append(rows, fmt.Sprintf(`{"brokerName":"a","queueId":%d,"topic":%q}:{"maxOffset":%d,"minOffset":%d}`, i, topic, q.Max, q.Min))
	}
	s.says(masterA, wire.GetTopicStats, topic, `{"offsetTable":{`+strings.Join(rows, ",")+`}}`)
}

type session struct {
	*standIn
	conn *transport.Conn
	port int
}

func (session) Stop()  {}
func (session) Close() {}

func (s session) Handle(request *wire.Frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	body, known := s.bodies[fmt.Sprint(s.port, " ", request.Code, " ", string(request.Field("topic")))]
	answer := transport.Answer{Body: []byte(body)}
	switch {
	case s.port < nameServerPort && !wire.NewSigner("admin", "secret").Verify(request):
		answer = transport.Answer{Code: wire.NoPermission, Remark: "check signature failed"}
	case s.port == apogeeMaster:
		answer = transport.Unsupported(request.Code, "this broker")
	case request.Code == wire.GetMaxOffset, request.Code == wire.GetMinOffset:
		answer = transport.Answer{Fields: func(e *wire.Encoder) { e.Text("offset", cmp.Or(body, "0")) }}
	case !known && request.Code == wire.GetTopicStats:
		answer.Code = wire.TopicNotExist
	case !known:
		s.Errorf("RocketMQ was sent request %d, which is none of those that only read", request.Code)
	}
	s.conn.Answer(request.Header, answer)
}

func TestAClusterThatCannotBeReadWholeIsRefused(t *testing.T) {
	for cure, spoil := range map[string]func(*standIn){
		"--from-credentials":             func(s *standIn) { s.SecretKey = "wrong" },
		`the clusters ["another" "old"]`: func(s *standIn) { s.Cluster = "typo" },
		"leave it out of --from":         func(s *standIn) { s.NameServers = append(s.NameServers, "127.0.0.1:9") },
		"a has no master":                func(s *standIn) { s.register(`"a":{"cluster":"old","brokerAddrs":{1:"127.0.0.1:1001"}}`) },
		"only Apogee's brokers":          func(s *standIn) { s.register(`"ours":{"cluster":"old","brokerAddrs":{0:"127.0.0.1:1003"}}`) },
		"read the offsets":               func(s *standIn) { s.says(masterB, wire.GetAllConsumerOffsets, "", "{") },
		"read the topics":                func(s *standIn) { s.says(masterB, wire.GetAllTopicConfigs, "", "{}") },
		"two masters": func(s *standIn) {
			s.NameServers = append(s.NameServers, "127.0.0.1:9877")
			s.says(nextNameServer, wire.GetClusterInfo, "", `{"brokerAddrTable":{"a":{"cluster":"old","brokerAddrs":{0:"127.0.0.1:1002"}}}}`)
		},
	} {
		s := newStandIn(t)
		spoil(s)
		_, copyErr := s.Catalog(t.Context())
		_, countErr := s.Backlog(t.Context(), Scope{})
		for _, err := range []error{copyErr, countErr} {
			if err == nil || !strings.Contains(err.Error(), cure) {
				t.Errorf("got %v, want an error with %q", err, cure)
			}
		}
	}
}

func FuzzParseSpans(f *testing.F) {
	f.Add([]byte(`{"offsetTable":{{"brokerName":"a","queueId":0,"topic":"t"}:{"maxOffset":7,"minOffset":2}}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if spans, err := parseSpans(body); err == nil && spans == nil {
			t.Fatal("a body without queues passes for an empty topic")
		}
	})
}
