package client_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/apogeetest"
	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	sceneTopic = "orders"
	sceneGroup = "billing"
)

var (
	allOrders  = []client.Subscription{{Topic: sceneTopic}}
	errHandler = errors.New("the handler failed")
)

// scene is a broker on fake time. Its bubble fails the test if a goroutine is left at the end.
type scene struct {
	*testing.T
	broker   *apogeetest.Broker
	producer *host
	queues   int32
	sent     int
}

func playScene(t *testing.T, queues int32, play func(*scene), options ...apogeetest.Option) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { play(newScene(t, queues, options...)) })
}

func newScene(t *testing.T, queues int32, options ...apogeetest.Option) *scene {
	s := &scene{T: t, queues: queues, broker: apogeetest.StartInMemory(t, options...)}
	s.broker.CreateTopic(sceneTopic, queues)
	s.producer = s.connect()
	return s
}

func (s *scene) ok(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

// equal compares as printed, so that the type of a number does not matter.
func (s *scene) equal(got, want any) {
	if s.Helper(); fmt.Sprint(got) != fmt.Sprint(want) {
		s.Errorf("got %v, want %v", got, want)
	}
}

func (s *scene) failsWith(err, want error) {
	if s.Helper(); !errors.Is(err, want) {
		s.Errorf("got error %v, want %v", err, want)
	}
}

func (s *scene) failsSaying(err error, words string) {
	if s.Helper(); err == nil || !strings.Contains(err.Error(), words) {
		s.Errorf("got error %v, want one that says %q", err, words)
	}
}

func sorted(bodies []string) []string { return slices.Sorted(slices.Values(bodies)) }

// host is a client whose network can be cut.
type host struct {
	*client.Client
	s *scene

	mu    sync.Mutex
	conns []net.Conn
	isCut bool
}

func (s *scene) connect(options ...client.Option) *host {
	h := &host{s: s}
	log := slog.New(slog.NewTextHandler(s.Output(), nil))
	var err error
	h.Client, err = client.New(s.broker.NameServer(), append(options, client.WithDialer(h.dial), client.WithLogger(log))...)
	s.ok(err)
	s.Cleanup(func() { _ = h.Close() }) // Tests that care close it themselves.
	return h
}

func (h *host) dial(ctx context.Context, network, address string) (net.Conn, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.isCut {
		return nil, errors.New("the network is cut")
	}
	conn, err := h.s.broker.Dial(ctx, network, address)
	if err == nil {
		h.conns = append(h.conns, conn)
	}
	return conn, err
}

func (h *host) setCut(cut bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.isCut = cut
	for _, conn := range h.conns {
		conn.Close()
	}
	h.conns = nil
}

// send sends n messages, whose bodies number all that the scene has sent.
func (s *scene) send(n int) {
	for range n {
		s.sendMessage(client.Message{Topic: sceneTopic, Body: []byte(strconv.Itoa(s.sent))})
		s.sent++
	}
}

func (s *scene) sendMessage(m client.Message) {
	_, err := s.producer.Send(s.Context(), m)
	s.ok(err)
}

// consume fills in the group and the subscription.
func (h *host) consume(config client.ConsumerConfig, handler client.Handler) *client.Consumer {
	if config.Group = sceneGroup; config.Subscriptions == nil {
		config.Subscriptions = allOrders
	}
	c, err := h.Consume(h.s.Context(), config, handler)
	h.s.ok(err)
	return c
}

// committed returns the sum of the group's offsets in the scene's topic.
func (s *scene) committed() (sum int64) {
	synctest.Wait()
	for q := range s.queues {
		reply := s.request(wire.QueryConsumerOffset, map[string]string{
			"consumerGroup": sceneGroup, "topic": sceneTopic, "queueId": strconv.Itoa(int(q)), "setZeroIfNotFound": "false",
		})
		args := reply.Args()
		sum += args.OptionalInt64("offset")
	}
	return sum
}

// request asks the broker directly.
func (s *scene) request(code wire.Code, fields map[string]string, body ...byte) *wire.Frame {
	return s.requestAt(s.broker.Addr(), code, fields, body...)
}

func (s *scene) requestAt(address string, code wire.Code, fields map[string]string, body ...byte) *wire.Frame {
	reply := new(wire.Frame)
	conn, err := s.broker.Dial(s.Context(), "tcp", address)
	s.ok(err)
	defer conn.Close()
	e := wire.Begin(nil, wire.Header{Code: code, Version: wire.Version})
	for name, value := range fields {
		e.Text(name, value)
	}
	_, err = conn.Write(e.End(body))
	s.ok(err)
	s.ok(new(wire.Stream).Read(conn, reply))
	return reply
}

// ledger records the bodies that handlers have finished.
type ledger struct {
	mu     sync.Mutex
	bodies []string
}

func (l *ledger) handle(_ context.Context, m *client.Delivery) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bodies = append(l.bodies, string(m.Body))
	return nil
}

func (l *ledger) after(work time.Duration) client.Handler {
	return func(ctx context.Context, m *client.Delivery) error {
		time.Sleep(work)
		return l.handle(ctx, m)
	}
}

// seenAfter lets time pass, and returns all bodies so far.
func (l *ledger) seenAfter(d time.Duration) []string {
	time.Sleep(d)
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.bodies)
}

func numbered(from, to int) (bodies []string) {
	for n := from; n < to; n++ {
		bodies = append(bodies, strconv.Itoa(n))
	}
	return bodies
}

func bodiesOf(messages []*client.Delivery) (bodies []string) {
	for _, m := range messages {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

// stored returns all that a topic holds.
func (s *scene) stored(topic string) (messages []*client.Delivery) {
	r, err := s.connect().NewReader(s.Context(), client.ReaderConfig{
		Subscriptions: []client.Subscription{{Topic: topic}}, Start: client.FromStart(), StopAtEnd: true,
	})
	s.ok(err)
	defer r.Close()
	for m, err := range r.All(s.Context()) {
		s.ok(err)
		messages = append(messages, m)
	}
	return messages
}
