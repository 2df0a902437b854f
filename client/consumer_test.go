package client_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apogeemq/apogee/apogeetest"
	"github.com/apogeemq/apogee/client"
)

func TestConsumerRunsTwentyHandlersAtOnce(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(50)
		var l ledger
		s.connect().consume(client.ConsumerConfig{}, l.after(time.Second))
		s.equal(sorted(l.seenAfter(1500*time.Millisecond)), sorted(numbered(0, 20)))
		s.equal(sorted(l.seenAfter(3*time.Second)), sorted(numbered(0, 50)))
		s.equal(s.committed(), 50)
	})
}

func TestConsumerNeverCommitsPastAnUnfinishedMessage(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(100)
		var l ledger
		s.connect().consume(client.ConsumerConfig{}, func(ctx context.Context, m *client.Delivery) error {
			if m.Offset == 7 {
				time.Sleep(time.Minute)
			}
			return l.handle(ctx, m)
		})
		s.equal(len(l.seenAfter(30*time.Second)), 99)
		s.equal(s.committed(), 7)
		s.equal(len(l.seenAfter(32*time.Second)), 100)
		s.equal(s.committed(), 100)
	})
}

func TestEveryKindOfFailureIsRetriedAndThenADeadLetter(t *testing.T) {
	for name, fail := range map[string]func(context.Context) error{
		"error":            func(context.Context) error { return errHandler },
		"panic":            func(context.Context) error { panic("out of cheese") },
		"goroutine's exit": func(context.Context) error { runtime.Goexit(); return nil },
		"time-out":         func(ctx context.Context) error { <-ctx.Done(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			playScene(t, 1, func(s *scene) {
				s.send(1)
				id := s.stored(sceneTopic)[0].ID
				var retries atomic.Int32
				config := client.ConsumerConfig{MaxRetries: 2, Timeout: time.Second, Workers: 1}
				s.connect().consume(config, func(ctx context.Context, m *client.Delivery) error {
					s.equal([]any{m.Topic, m.ID, m.Retries}, []any{sceneTopic, id, int(retries.Add(1) - 1)})
					return fail(ctx)
				})
				time.Sleep(time.Minute)
				s.equal(retries.Load(), 3)
				s.equal(bodiesOf(s.stored("%DLQ%"+sceneGroup)), numbered(0, 1))
				s.equal(s.committed(), 1)
			})
		})
	}
}

func TestAHandlerThatHangsDoesNotHoldTheOffset(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(1)
		var l ledger
		hang := make(chan struct{})
		defer close(hang)
		s.connect().consume(client.ConsumerConfig{Timeout: time.Second}, func(ctx context.Context, m *client.Delivery) error {
			if m.Retries == 0 {
				<-hang
				s.failsWith(context.Cause(ctx), client.ErrHandlerTimeout)
			}
			return l.handle(ctx, m)
		})
		s.equal(l.seenAfter(15*time.Second), numbered(0, 1))
		s.equal(s.committed(), 1)
	})
}

func TestGivingUpAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		config client.ConsumerConfig
		err    error
	}{
		"DeadLetter":         {err: fmt.Errorf("wrapped: %w", client.DeadLetter(errHandler))},
		"DeadLetter ordered": {client.ConsumerConfig{Ordered: true}, client.DeadLetter(nil)},
		"NoRetries":          {client.ConsumerConfig{MaxRetries: client.NoRetries}, errHandler},
	} {
		t.Run(name, func(t *testing.T) {
			playScene(t, 1, func(s *scene) {
				s.send(1)
				s.connect().consume(c.config, func(context.Context, *client.Delivery) error { return c.err })
				time.Sleep(time.Millisecond)
				s.equal(len(s.stored("%DLQ%"+sceneGroup)), 1)
			})
		})
	}
}

func TestAMessageThatExpiresWhileItIsHandledIsStillRetried(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(1)
		var l ledger
		s.connect().consume(client.ConsumerConfig{MaxRetries: 1}, func(ctx context.Context, m *client.Delivery) error {
			if m.Retries == 0 {
				time.Sleep(5 * time.Minute)
			}
			_ = l.handle(ctx, &client.Delivery{Body: fmt.Append(nil, m.Topic, " ", string(m.Body), " ", m.Retries)})
			return errHandler
		})
		time.Sleep(time.Second)
		for range 2 { // The segment closes, and then expires.
			s.broker.Advance(2 * time.Hour)
			time.Sleep(time.Minute)
		}
		s.equal(len(s.stored(sceneTopic)), 0)
		s.equal(l.seenAfter(4*time.Minute), []string{"orders 0 0", "orders 0 1"})
		s.equal(bodiesOf(s.stored("%DLQ%"+sceneGroup)), numbered(0, 1))
		s.equal(s.committed(), 1)
	}, apogeetest.WithRetention(time.Hour))
}

func TestSuspendHoldsTheOffsetAndCostsNoRetry(t *testing.T) {
	for _, ordered := range []bool{false, true} {
		t.Run(fmt.Sprint("ordered=", ordered), func(t *testing.T) {
			playScene(t, 1, func(s *scene) {
				s.send(30)
				var l ledger
				repaired := time.Now().Add(20 * time.Second)
				s.connect().consume(client.ConsumerConfig{Ordered: ordered, MaxRetries: client.NoRetries}, func(ctx context.Context, m *client.Delivery) error {
					if s.equal(m.Retries, 0); time.Now().Before(repaired) {
						return client.Suspend(3*time.Second, errHandler)
					}
					return l.handle(ctx, m)
				})
				s.equal(len(l.seenAfter(20500*time.Millisecond)), 0)
				s.equal(s.committed(), 0)
				s.equal(sorted(l.seenAfter(time.Second)), sorted(numbered(0, 30)))
			})
		})
	}
}

func TestAnOrderedQueueWaitsForAFailingMessage(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(10)
		var l ledger
		s.connect().consume(client.ConsumerConfig{Ordered: true, MaxRetries: 5}, func(ctx context.Context, m *client.Delivery) error {
			if m.Offset == 3 && m.Retries < 2 || m.Offset == 6 {
				return errHandler
			}
			return l.handle(ctx, m)
		})
		s.equal(l.seenAfter(1500*time.Millisecond), numbered(0, 3))
		s.equal(l.seenAfter(5*time.Second), numbered(0, 6))
		s.equal(l.seenAfter(time.Second), append(numbered(0, 6), numbered(7, 10)...))
		s.equal(bodiesOf(s.stored("%DLQ%"+sceneGroup)), numbered(6, 7))
	})
}

func TestBroadcastGivesEveryMemberEverything(t *testing.T) {
	for _, ordered := range []bool{false, true} {
		t.Run(fmt.Sprint("ordered=", ordered), func(t *testing.T) {
			playScene(t, 4, func(s *scene) {
				s.send(5)
				var ledgers [2]ledger
				for i := range ledgers {
					s.connect().consume(client.ConsumerConfig{Broadcast: true, Ordered: ordered}, ledgers[i].handle)
				}
				s.send(20)
				for i := range ledgers {
					s.equal(sorted(ledgers[i].seenAfter(2*time.Second)), sorted(numbered(5, 25)))
				}
				s.equal(s.committed(), 0)
			})
		})
	}
}

func TestBroadcastRetriesSkipsAndResumesFromItsFile(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		config := client.ConsumerConfig{Broadcast: true, MaxRetries: 2, OffsetFile: filepath.Join(s.TempDir(), "offsets")}
		var l ledger
		c := s.connect().consume(config, func(ctx context.Context, m *client.Delivery) error {
			_ = l.handle(ctx, m)
			return errHandler
		})
		s.send(1)
		s.equal(l.seenAfter(10*time.Second), []string{"0", "0", "0"})
		s.ok(c.Close(s.Context()))

		s.send(3)
		var next ledger
		s.connect().consume(config, next.handle)
		s.equal(sorted(next.seenAfter(time.Second)), sorted(numbered(1, 4)))
	})
}

func TestFiltersOnSeveralTopics(t *testing.T) {
	playScene(t, 2, func(s *scene) {
		var l ledger
		s.connect().consume(client.ConsumerConfig{Subscriptions: []client.Subscription{
			{Topic: sceneTopic, Tags: "paid || Aa"}, {Topic: "refunds", SQL: "TAGS = 'late'"},
		}}, l.handle)
		for _, body := range []string{"orders paid", "orders late", "orders BB", "refunds paid", "refunds late"} {
			topic, tag, _ := strings.Cut(body, " ")
			s.sendMessage(client.Message{Topic: topic, Tag: tag, Body: []byte(body)})
		}
		s.equal(sorted(l.seenAfter(20*time.Second)), sorted([]string{"orders paid", "refunds late"}))
		s.equal(s.committed(), 3) // What a filter leaves out is passed.
	})
}

func TestWhereANewGroupStarts(t *testing.T) {
	for name, first := range map[string]int{"start": 0, "time": 3, "end": 6} {
		t.Run(name, func(t *testing.T) {
			playScene(t, 1, func(s *scene) {
				s.broker.Advance(2 * time.Hour) // A young topic is read from its start.
				s.send(3)
				time.Sleep(time.Second)
				start := map[string]client.Start{"start": client.FromStart(), "time": client.FromTime(s.broker.Now())}[name]
				s.send(3)
				time.Sleep(time.Second)
				var l ledger
				s.connect().consume(client.ConsumerConfig{Start: start}, l.handle)
				s.send(3)
				s.equal(sorted(l.seenAfter(time.Second)), sorted(numbered(first, 9)))
			})
		})
	}
}

func TestAConsumerWaitsForItsTopicAndFindsNewQueues(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		var l ledger
		config := client.ConsumerConfig{Broadcast: true, Subscriptions: []client.Subscription{{Topic: "later"}}}
		c := s.connect().consume(config, l.handle)
		s.broker.CreateTopic("later", 1)
		s.sendMessage(client.Message{Topic: "later", Body: []byte("first")})
		s.equal(l.seenAfter(3*time.Second), []string{"first"})
		s.broker.CreateTopic("later", 3)
		time.Sleep(41 * time.Second)
		s.equal(len(c.Assigned()), 3)
	}, apogeetest.WithoutAutoCreate())
}

func TestPauseStopsHandlersAndTheBufferStopsFetching(t *testing.T) {
	const messages, size = 200, 1000
	for name, config := range map[string]client.ConsumerConfig{"messages": {BufferMessages: 40}, "bytes": {BufferBytes: 40 * size}} {
		t.Run(name, func(t *testing.T) {
			playScene(t, 1, func(s *scene) {
				var l ledger
				h := s.connect()
				c := h.consume(config, l.handle)
				c.Pause()
				for range messages {
					s.sendMessage(client.Message{Topic: sceneTopic, Body: make([]byte, size)})
				}
				s.equal(len(l.seenAfter(time.Second)), 0)
				h.setCut(true)
				c.Resume()
				buffered := len(l.seenAfter(time.Second))
				if buffered == 0 || buffered > 40 {
					s.Errorf("%d were fetched ahead", buffered)
				}
				h.setCut(false)
				s.equal(len(l.seenAfter(2*time.Second)), messages)
			})
		})
	}
}

func TestHooksSurroundTheHandler(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(2)
		type key struct{}
		var l ledger
		s.connect(client.WithHooks(client.Hooks{
			BeforeConsume: func(ctx context.Context, group string, _ *client.Delivery) context.Context {
				return context.WithValue(ctx, key{}, group)
			},
			AfterConsume: func(ctx context.Context, e client.ConsumeEvent) {
				_ = l.handle(ctx, &client.Delivery{Body: fmt.Appendf(nil, "%s %s %v %v", ctx.Value(key{}), e.Delivery.Body, e.Panicked, e.Err)})
			},
		})).consume(client.ConsumerConfig{}, func(ctx context.Context, m *client.Delivery) error {
			if s.equal(ctx.Value(key{}), sceneGroup); m.Offset == 1 {
				panic("no")
			}
			return nil
		})
		s.equal(sorted(l.seenAfter(time.Second)), sorted([]string{"billing 0 false <nil>", "billing 1 true the handler panicked: no"}))
	})
}

func TestBadConsumerSettingsAreRefused(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		damaged := filepath.Join(s.TempDir(), "offsets")
		s.ok(os.WriteFile(damaged, []byte(`{"version":2}`), 0o600))
		h := s.connect()
		h.consume(client.ConsumerConfig{}, new(ledger).handle)
		for cure, change := range map[string]func(*client.ConsumerConfig){
			"Group":          func(c *client.ConsumerConfig) { c.Group = "" },
			"letters":        func(c *client.ConsumerConfig) { c.Group = "a b" },
			"another client": func(c *client.ConsumerConfig) { c.Group = sceneGroup },
			"Subscriptions":  func(c *client.ConsumerConfig) { c.Subscriptions = nil },
			"twice":          func(c *client.ConsumerConfig) { c.Subscriptions = append(c.Subscriptions, c.Subscriptions...) },
			"both":           func(c *client.ConsumerConfig) { c.Subscriptions[0].Tags, c.Subscriptions[0].SQL = "a", "b = 1" },
			"invalid filter": func(c *client.ConsumerConfig) { c.Subscriptions[0].SQL = "a >" },
			"Workers":        func(c *client.ConsumerConfig) { c.Workers = -1 },
			"BufferBytes":    func(c *client.ConsumerConfig) { c.BufferBytes = -1 },
			"NoRetries":      func(c *client.ConsumerConfig) { c.MaxRetries = -2 },
			"Broadcast":      func(c *client.ConsumerConfig) { c.OffsetFile = damaged },
			"delete it":      func(c *client.ConsumerConfig) { c.Broadcast, c.OffsetFile = true, damaged },
		} {
			config := client.ConsumerConfig{Group: "other", Subscriptions: []client.Subscription{{Topic: sceneTopic}}}
			change(&config)
			_, err := h.Consume(s.Context(), config, new(ledger).handle)
			s.failsWith(err, client.ErrInvalid)
			s.failsSaying(err, cure)
		}
	})
}
