package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/sim/network"
	"github.com/apogeemq/apogee/internal/wire"
)

// stage is a cluster of scripted servers, for the faults and routes that one real
// broker cannot show. Each server is a name server and a broker at once.
type stage struct {
	*scene
	network network.Network

	mu     sync.Mutex
	actors []*actor
	parts  []part // What every name server says of every topic.
	order  string
	sends  []sighting
}

// part is one broker in a route.
type part struct {
	name, room string
	master     *actor // Nil while it is down.
}

// sighting is a send that a server has read.
type sighting struct {
	by                   *actor
	queue                string // As in "a/3".
	id, body, properties string
}

// The replies that an actor's script can give besides a code.
const (
	ignore wire.Code = -1 - iota
	hangUp
)

type actor struct {
	stage    *stage
	listener net.Listener
	// Under stage.mu.
	conns  []net.Conn
	script func(request *wire.Frame) wire.Code
	codes  []wire.Code // Of all its requests.
	route  []byte      // If set, it takes the place of the stage's.
}

func playStage(t *testing.T, play func(*stage)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { play(&stage{scene: &scene{T: t}}) })
}

func (s *stage) actor() *actor {
	listener, err := s.network.Listen("tcp", "127.0.0.1:0")
	s.ok(err)
	a := &actor{stage: s, listener: listener}
	s.Cleanup(a.kill)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			s.change(func() { a.conns = append(a.conns, conn) })
			go a.serve(conn)
		}
	}()
	s.actors = append(s.actors, a)
	return a
}

func (s *stage) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *stage) route(parts ...part) { s.change(func() { s.parts = parts }) }

func (s *stage) seen() (sends []sighting) {
	synctest.Wait()
	s.change(func() { sends = slices.Clone(s.sends) })
	return sends
}

// client has every actor so far as a name server.
func (s *stage) client(options ...client.Option) *client.Client {
	var addresses []string
	for _, a := range s.actors {
		addresses = append(addresses, a.listener.Addr().String())
	}
	c, err := client.New(strings.Join(addresses, ";"), append([]client.Option{
		client.WithLogger(slog.New(slog.NewTextHandler(s.Output(), nil))),
		client.WithDialer(func(_ context.Context, _, address string) (net.Conn, error) {
			return s.network.Dial(netip.MustParseAddrPort(address))
		}),
	}, options...)...)
	s.ok(err)
	s.Cleanup(func() { s.ok(c.Close()) })
	return c
}

func (a *actor) kill() {
	a.listener.Close()
	synctest.Wait()
	a.stage.change(func() {
		for _, conn := range a.conns {
			conn.Close()
		}
	})
}

func (a *actor) follow(script func(*wire.Frame) wire.Code) {
	a.stage.change(func() { a.script = script })
}

// answer gives every request one reply.
func (a *actor) answer(code wire.Code) { a.follow(func(*wire.Frame) wire.Code { return code }) }

// answerSends gives the next sends these replies, and then succeeds.
func (a *actor) answerSends(codes ...wire.Code) {
	a.follow(func(request *wire.Frame) (code wire.Code) {
		if request.Code == wire.SendMessageV2 && len(codes) > 0 {
			code, codes = codes[0], codes[1:]
		}
		return code
	})
}

func (a *actor) serve(conn net.Conn) {
	defer conn.Close()
	var stream wire.Stream
	for request := new(wire.Frame); stream.Read(conn, request) == nil; {
		code, reply := a.handle(request)
		if code == hangUp {
			return
		}
		if code != ignore && !request.IsOneWay() {
			_, _ = conn.Write(reply) // The next read fails too.
		}
	}
}

func (a *actor) handle(request *wire.Frame) (code wire.Code, reply []byte) {
	s := a.stage
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.codes = append(a.codes, request.Code); a.script != nil {
		code = a.script(request)
	}
	e := wire.Begin(nil, request.Reply(code, "as scripted"))
	if request.Code == wire.GetRoute {
		if a.route != nil {
			return code, e.End(a.route)
		}
		return code, e.End(s.routeBody())
	}
	if request.Code == wire.SendMessageV2 {
		properties := message.Properties(request.Field("i"))
		s.sends = append(s.sends, sighting{
			a, fmt.Sprintf("%s/%s", request.Field("n"), request.Field("e")),
			string(properties.Get(message.PropertyUniqueID)), string(request.Body), string(properties),
		})
		e.Text("msgId", strings.Repeat("0", 32))
		e.Bytes("queueId", request.Field("e"))
		e.Int("queueOffset", int64(len(s.sends)))
	}
	return code, e.End(nil)
}

func (s *stage) routeBody() []byte {
	var brokers, queues []any
	for _, p := range s.parts {
		addresses := map[int]string{}
		if p.master != nil {
			addresses[0] = p.master.listener.Addr().String()
		}
		brokers = append(brokers, map[string]any{"brokerName": p.name, "brokerAddrs": addresses, "zoneName": p.room})
		queues = append(queues, map[string]any{"brokerName": p.name, "perm": 6, "readQueueNums": 4, "writeQueueNums": 4})
	}
	body, _ := json.Marshal(map[string]any{"brokerDatas": brokers, "queueDatas": queues, "orderTopicConf": s.order})
	return body
}

func note(body string) client.Message { return client.Message{Topic: sceneTopic, Body: []byte(body)} }

func keyed(key, body string) client.Message {
	m := note(body)
	m.OrderingKey = key
	return m
}

// mustSend returns the message's queue, as in "a/3".
func (s *scene) mustSend(c *client.Client, m client.Message) string {
	s.Helper()
	r, err := c.Send(s.Context(), m)
	s.ok(err)
	return fmt.Sprintf("%s/%d", r.Queue.Broker, r.Queue.ID)
}

func (s *scene) within(limit time.Duration, do func()) {
	s.Helper()
	start := time.Now()
	if do(); time.Since(start) > limit {
		s.Errorf("took %v, want at most %v", time.Since(start), limit)
	}
}
