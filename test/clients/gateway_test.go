package clients

import (
	"io"
	"net"
	"slices"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/harness"
)

// outsideIP is where the broker sees the clients of a gateway come from.
var outsideIP = net.IPv4(127, 0, 0, 2)

// gateway maps other ports to the broker's, as a container runtime does.
type gateway struct {
	broker, vip *mappedPort
	outside     *stage // For clients that reach the broker only through the gateway.
}

// gateway restarts the broker to advertise the mapping to outside clients.
func (s *stage) gateway() *gateway {
	s.Helper()
	vipPort, err := harness.FreePorts(s.Context(), harness.VIPPortOffset+1)
	require.NoError(s, err)
	vipTarget, err := net.ResolveTCPAddr("tcp", s.broker.Broker)
	require.NoError(s, err)
	vipTarget.Port -= harness.VIPPortOffset

	outside := *s
	outside.nameServer = s.mapPort(0, s.broker.NameServer).Addr()
	g := &gateway{
		broker:  s.mapPort(vipPort+harness.VIPPortOffset, s.broker.Broker),
		vip:     s.mapPort(vipPort, vipTarget.String()),
		outside: &outside,
	}
	s.restartBroker("--advertise", outsideIP.String()+"/32="+g.broker.Addr())
	return g
}

// mappedPort is a proxy that notes the requests that pass.
type mappedPort struct {
	*harness.Proxy

	mu       sync.Mutex
	requests []seenRequest
}

type seenRequest struct {
	wire.Header
	topic    string
	bodySize int
}

func (s *stage) mapPort(port int, target string) *mappedPort {
	p := &mappedPort{}
	p.Proxy = harness.ServeProxy(s, harness.ProxyConfig{Port: port, Target: target, Source: outsideIP, Tap: p.note})
	return p
}

func (p *mappedPort) note(fromClient io.Reader) {
	var stream wire.Stream
	for frame := new(wire.Frame); stream.Read(fromClient, frame) == nil; {
		p.mu.Lock()
		p.requests = append(p.requests, seenRequest{frame.Header, string(frame.Field("topic")), len(frame.Body)})
		p.mu.Unlock()
	}
}

func (p *mappedPort) seen(match func(seenRequest) bool) []seenRequest {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.requests), func(r seenRequest) bool { return !match(r) })
}

func (p *mappedPort) sends() []seenRequest {
	return p.seen(func(r seenRequest) bool { return r.Code == wire.SendMessage || r.Code == wire.SendMessageV2 })
}

func (p *mappedPort) pullsOf(topic string) []seenRequest {
	return p.seen(func(r seenRequest) bool { return r.Code == wire.PullMessage && r.topic == topic })
}
