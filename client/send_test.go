package client_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/apogeemq/apogee/apogeetest"
	"github.com/apogeemq/apogee/client"
)

func TestEveryFieldArrivesInEveryWayOfSending(t *testing.T) {
	playScene(t, 4, func(s *scene) {
		m := client.Message{
			Topic: sceneTopic, Body: []byte{0, 1, 2, 0xFF}, Tag: "paid", Keys: []string{"k1", "键"}, OrderingKey: "order 7",
			Properties: map[string]string{"total": "1\n\"2\""}, Flag: -5,
		}
		c := s.producer
		first, err := c.Send(s.Context(), m)
		s.ok(err)
		receipts := []client.Receipt{first}
		s.ok(c.SendAsync(s.Context(), m, func(r client.Receipt, _ error) { receipts = append(receipts, r) }))
		s.ok(c.Flush(s.Context()))
		batch, err := c.SendBatch(s.Context(), m, m, m)
		s.ok(err)
		s.ok(c.SendOneWay(s.Context(), m))
		time.Sleep(time.Second)

		stored := s.stored(sceneTopic)
		s.equal(len(stored), 6)
		ids := map[string]bool{}
		for _, d := range stored {
			s.equal(d.Message(), m)
			ids[d.ID] = true
		}
		s.equal(len(ids), 6)
		for i, r := range append(receipts, batch...) {
			s.equal(r, client.Receipt{ID: stored[i].ID, Queue: stored[i].Queue, Offset: int64(i), OffsetID: stored[i].OffsetID()})
		}
	})
}

func TestBadMessagesAreRefusedWithTheCause(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		for cause, spoil := range map[string]func(*client.Message){
			`topic name has 1 to 249`: func(m *client.Message) { m.Topic = "" },
			`topic name "a b"`:        func(m *client.Message) { m.Topic = "a b" },
			"empty body":              func(m *client.Message) { m.Body = nil },
			"WithMaxBodySize":         func(m *client.Message) { m.Body = make([]byte, 4<<20+1) },
			"negative":                func(m *client.Message) { m.Delay = -1 },
			"only one":                func(m *client.Message) { m.Delay, m.DelayLevel = 1, 1 },
			"tag, ordering":           func(m *client.Message) { m.Tag = "a\x02DELAY\x013" },
			"space":                   func(m *client.Message) { m.Keys = []string{"a b"} },
			"RocketMQ's own":          func(m *client.Message) { m.Properties = map[string]string{"TRAN_MSG": "true"} },
			"UTF-8":                   func(m *client.Message) { m.Properties = map[string]string{"a": "\xff"} },
			"move some":               func(m *client.Message) { m.Tag = strings.Repeat("t", 1<<15) },
		} {
			m := note("x")
			spoil(&m)
			_, syncErr := s.producer.Send(s.Context(), m)
			_, batchErr := s.producer.SendBatch(s.Context(), m, m)
			for _, err := range []error{syncErr, batchErr, s.producer.SendAsync(s.Context(), m, nil), s.producer.SendOneWay(s.Context(), m)} {
				s.failsWith(err, client.ErrInvalid)
				s.failsSaying(err, cause)
			}
		}
		_, err := s.producer.SendBatch(s.Context(), note("x"), keyed("k", "x"))
		s.failsSaying(err, "differs from the first")
		_, err = s.producer.SendBatch(s.Context(), slices.Repeat([]client.Message{note(strings.Repeat("x", 1<<20))}, 4)...)
		s.failsSaying(err, "split it")
		s.equal(len(s.stored(sceneTopic)), 0)
	})
}

func TestBadOptionsAreRefused(t *testing.T) {
	s := &scene{T: t}
	for _, addresses := range []string{"", "localhost", "localhost:"} {
		_, err := client.New(addresses)
		s.failsSaying(err, "127.0.0.1:9876")
	}
	for _, option := range []client.Option{
		client.WithSelector(nil), client.WithMaxPending(0, 1), client.WithNamespace("a b"), client.WithProducerGroup(""), client.WithTrace("a b"),
		client.WithCompression(9, 0), client.WithMaxBodySize(16 << 20), client.WithChecker(always(client.Commit)),
	} {
		_, err := client.New("127.0.0.1:1", option)
		s.failsWith(err, client.ErrInvalid)
	}
}

func TestTheFirstSendCreatesItsTopicIfTheBrokerAllows(t *testing.T) {
	m := client.Message{Topic: "new", Body: []byte("x")}
	t.Run("allowed", func(t *testing.T) {
		playScene(t, 1, func(s *scene) {
			queues := map[string]int{}
			for range 8 {
				queues[s.mustSend(s.producer.Client, m)]++
			}
			s.equal(queues, "map[broker-a/0:2 broker-a/1:2 broker-a/2:2 broker-a/3:2]")
		})
	})
	t.Run("refused", func(t *testing.T) {
		playScene(t, 1, func(s *scene) {
			_, err := s.producer.Send(s.Context(), m)
			s.failsWith(err, client.ErrNoTopic)
			s.failsWith(s.producer.Connect(s.Context(), m.Topic), client.ErrNoTopic)
			s.broker.CreateTopic(m.Topic, 1)
			s.sendMessage(m)
		}, apogeetest.WithoutAutoCreate())
	})
}

// meter counts what a client writes.
type meter struct{ writes, bytes atomic.Int64 }

type meteredConn struct {
	net.Conn
	*meter
}

func (c meteredConn) Write(b []byte) (int, error) {
	c.writes.Add(1)
	c.bytes.Add(int64(len(b)))
	time.Sleep(time.Millisecond)
	return c.Conn.Write(b)
}

func (s *scene) metered(options ...client.Option) (*client.Client, *meter) {
	m := new(meter)
	c, err := client.New(s.broker.NameServer(), append(options, client.WithDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := s.broker.Dial(ctx, network, address)
		return meteredConn{conn, m}, err
	}))...)
	s.ok(err)
	s.Cleanup(func() { s.ok(c.Close()) })
	return c, m
}

func TestConcurrentSendsShareWrites(t *testing.T) {
	playScene(t, 4, func(s *scene) {
		c, meter := s.metered()
		var senders sync.WaitGroup
		for _, body := range numbered(0, 200) {
			senders.Go(func() { s.mustSend(c, note(body)) })
		}
		senders.Wait()
		if n := meter.writes.Load(); n > 10 {
			s.Errorf("200 sends took %d writes", n)
		}
		s.equal(sorted(bodiesOf(s.stored(sceneTopic))), sorted(numbered(0, 200)))
	})
}

func TestBodiesAreCompressedWhenThatHelps(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		text, noise := bytes.Repeat([]byte("order "), 50_000), make([]byte, 50_000)
		_, _ = rand.Read(noise)
		var sent [][]byte
		for _, kind := range []client.Compression{client.NoCompression, client.Zlib, client.LZ4, client.Zstd} {
			c, meter := s.metered(client.WithCompression(kind, 2000))
			for _, body := range [][]byte{text, text[:1999], noise, text[:9000]} {
				before := meter.bytes.Load()
				s.mustSend(c, client.Message{Topic: sceneTopic, Body: body})
				shrank := meter.bytes.Load()-before < int64(len(body))
				s.equal(shrank, kind != client.NoCompression && len(body) >= 2000 && &body[0] == &text[0])
				sent = append(sent, body)
			}
		}
		s.equal(slices.EqualFunc(s.stored(sceneTopic), sent, func(d *client.Delivery, body []byte) bool { return bytes.Equal(d.Body, body) }), true)
	})
}

func TestTimedMessagesWaitAndCanBeRecalled(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		send := func(m client.Message) client.Receipt {
			m.Topic = sceneTopic
			r, err := s.producer.Send(s.Context(), m)
			s.ok(err)
			return r
		}
		late := send(client.Message{Body: []byte("level"), DelayLevel: 2})
		send(client.Message{Body: []byte("delay"), Delay: 7 * time.Second})
		send(client.Message{Body: []byte("time"), DeliverAt: time.Now().Add(9 * time.Second)})
		recalled := send(client.Message{Body: []byte("recalled"), Delay: 7 * time.Second})
		s.ok(s.connect().Recall(s.Context(), recalled.RecallHandle))
		s.failsWith(s.producer.Recall(s.Context(), late.ID), client.ErrInvalid)
		time.Sleep(2 * time.Second)
		for _, want := range []string{"[]", "[level]", "[level delay]", "[level delay time]"} {
			time.Sleep(2 * time.Second)
			s.equal(bodiesOf(s.stored(sceneTopic)), want)
		}
	})
}

func TestANamespaceIsOnTheWireOnly(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		r, err := s.connect(client.WithNamespace("test")).Send(s.Context(), note("x"))
		s.ok(err)
		s.equal(r.Queue.Topic, sceneTopic)
		s.equal(bodiesOf(s.stored("test%"+sceneTopic)), "[x]")
		s.equal(len(s.stored(sceneTopic)), 0)
	})
}

func TestHooksNestAroundEachSend(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		type key struct{}
		var calls []string
		hooks := func(name string) client.Option {
			return client.WithHooks(client.Hooks{
				BeforeSend: func(ctx context.Context, m *client.Message) context.Context {
					calls, m.Properties[name] = append(calls, name), "seen"
					return context.WithValue(ctx, key{}, m.ID)
				},
				AfterSend: func(ctx context.Context, e client.SendEvent) {
					s.equal(ctx.Value(key{}), e.Receipt.ID)
					calls = append(calls, fmt.Sprint(name, e.Attempts, e.Err == nil))
				},
			})
		}
		c, m := s.connect(hooks("a"), hooks("b")), note("x")
		m.Properties = map[string]string{"own": "1"}
		s.mustSend(c.Client, m)
		_, _ = c.Send(s.Context(), note(""))
		_, err := c.SendBatch(s.Context(), m)
		s.ok(err)
		s.equal(calls, "[a b b1 true a1 true a b b0 false a0 false a b b1 true a1 true]")
		s.equal(m.Properties, "map[own:1]")
		for _, d := range s.stored(sceneTopic) {
			s.equal(d.Properties(), "map[a:seen b:seen own:1]")
		}
	})
}

func TestSendsRideOutARestartAndLeaveNoGoroutine(t *testing.T) {
	others := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, others) })
	s := &scene{T: t, broker: apogeetest.Start(t)}
	s.broker.CreateTopic(sceneTopic, 4)
	c, err := client.New(s.broker.NameServer(), client.WithSendTimeout(time.Minute), client.WithTrace(client.DefaultTraceTopic), client.WithLogger(slog.New(slog.DiscardHandler)))
	s.ok(err)
	for n := range 1000 {
		if n%400 == 399 {
			s.broker.Restart()
		}
		s.ok(c.SendAsync(s.Context(), keyed(strconv.Itoa(n%50), strconv.Itoa(n)), func(_ client.Receipt, err error) { s.failsWith(err, nil) }))
	}
	s.ok(c.Close())
	_, err = c.Send(s.Context(), note("x"))
	s.failsWith(err, client.ErrClosed)
	s.failsWith(c.SendAsync(s.Context(), note("x"), nil), client.ErrClosed)

	last := map[string]int{}
	stored := s.stored(sceneTopic)
	for _, d := range stored {
		n, _ := strconv.Atoi(string(d.Body))
		if n < last[d.OrderingKey] {
			t.Errorf("%d came after %d", n, last[d.OrderingKey])
		}
		last[d.OrderingKey] = n
	}
	s.equal(slices.Compact(sorted(bodiesOf(stored))), sorted(numbered(0, 1000)))
}

func TestTheClientCompilesInNoServer(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	const own = "github.com/apogeemq/apogee/"
	allowed := []string{
		own + "client", own + "internal/wire", own + "internal/message", own + "internal/filter",
		own + "internal/inflate", own + "internal/naming", own + "internal/refusal", own + "internal/nap",
		"github.com/klauspost", "github.com/pierrec/lz4", "github.com/zeebo/xxh3", "golang.org/x",
	}
	for path := range strings.FieldsSeq(string(out)) {
		if !slices.ContainsFunc(allowed, func(prefix string) bool { return strings.HasPrefix(path+"/", prefix+"/") }) {
			t.Errorf("importing the client compiles in %s", path)
		}
	}
}
