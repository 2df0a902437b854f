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

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/apogeetest"
	"github.com/apogeemq/apogee/client"
)

func TestConsumerRunsTwentyHandlersAtOnce(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		s.send(50)
		var l ledger
		s.connect().consume(client.ConsumerConfig{}, l.after(time.Second))
		require.ElementsMatch(s, numbered(0, 20), l.seenAfter(1500*time.Millisecond))
		require.ElementsMatch(s, numbered(0, 50), l.seenAfter(3*time.Second))
		require.EqualValues(s, 50, s.committed())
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
		require.Len(s, l.seenAfter(30*time.Second), 99)
		require.EqualValues(s, 7, s.committed())
		require.Len(s, l.seenAfter(32*time.Second), 100)
		require.EqualValues(s, 100, s.committed())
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
					assert.Equal(s, []any{sceneTopic, id, int(retries.Add(1) - 1)}, []any{m.Topic, m.ID, m.Retries})
					return fail(ctx)
				})
				time.Sleep(time.Minute)
				require.EqualValues(s, 3, retries.Load())
				require.Equal(s, numbered(0, 1), bodiesOf(s.stored("%DLQ%"+sceneGroup)))
				require.EqualValues(s, 1, s.committed())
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
				assert.ErrorIs(s, context.Cause(ctx), client.ErrHandlerTimeout)
			}
			return l.handle(ctx, m)
		})
		require.Equal(s, numbered(0, 1), l.seenAfter(15*time.Second))
		require.EqualValues(s, 1, s.committed())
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
				require.Len(s, s.stored("%DLQ%"+sceneGroup), 1)
			})
		})
	}
}

func TestSuspendHoldsTheOffsetAndCostsNoRetry(t *testing.T) {
	for _, ordered := range []bool{false, true} {
		t.Run(fmt.Sprint("ordered=", ordered), func(t *testing.T) {
			playScene(t, 1, func(s *scene) {
				s.send(30)
				var l ledger
				repaired := time.Now().Add(20 * time.Second)
				s.connect().consume(client.ConsumerConfig{Ordered: ordered, MaxRetries: client.NoRetries}, func(ctx context.Context, m *client.Delivery) error {
					if assert.Zero(s, m.Retries); time.Now().Before(repaired) {
						return client.Suspend(3*time.Second, errHandler)
					}
					return l.handle(ctx, m)
				})
				require.Empty(s, l.seenAfter(20500*time.Millisecond))
				require.Zero(s, s.committed())
				require.ElementsMatch(s, numbered(0, 30), l.seenAfter(time.Second))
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
		require.Equal(s, numbered(0, 3), l.seenAfter(1500*time.Millisecond))
		require.Equal(s, numbered(0, 6), l.seenAfter(5*time.Second))
		require.Equal(s, append(numbered(0, 6), numbered(7, 10)...), l.seenAfter(time.Second))
		require.Equal(s, numbered(6, 7), bodiesOf(s.stored("%DLQ%"+sceneGroup)))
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
					require.ElementsMatch(s, numbered(5, 25), ledgers[i].seenAfter(2*time.Second))
				}
				require.Zero(s, s.committed())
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
		require.Equal(s, []string{"0", "0", "0"}, l.seenAfter(10*time.Second))
		require.NoError(s, c.Close(s.Context()))

		s.send(3)
		var next ledger
		s.connect().consume(config, next.handle)
		require.ElementsMatch(s, numbered(1, 4), next.seenAfter(time.Second))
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
		require.ElementsMatch(s, []string{"orders paid", "refunds late"}, l.seenAfter(20*time.Second))
		require.EqualValues(s, 3, s.committed(), "what a filter leaves out is passed")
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
				require.ElementsMatch(s, numbered(first, 9), l.seenAfter(time.Second))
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
		require.Equal(s, []string{"first"}, l.seenAfter(3*time.Second))
		s.broker.CreateTopic("later", 3)
		time.Sleep(41 * time.Second)
		require.Len(s, c.Assigned(), 3)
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
				require.Empty(s, l.seenAfter(time.Second))
				h.setCut(true)
				c.Resume()
				buffered := len(l.seenAfter(time.Second))
				require.True(s, 0 < buffered && buffered <= 40, "%d were fetched ahead", buffered)
				h.setCut(false)
				require.Len(s, l.seenAfter(2*time.Second), messages)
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
			if assert.Equal(s, sceneGroup, ctx.Value(key{})); m.Offset == 1 {
				panic("no")
			}
			return nil
		})
		require.ElementsMatch(s, []string{"billing 0 false <nil>", "billing 1 true the handler panicked: no"}, l.seenAfter(time.Second))
	})
}

func TestBadConsumerSettingsAreRefused(t *testing.T) {
	playScene(t, 1, func(s *scene) {
		damaged := filepath.Join(s.TempDir(), "offsets")
		require.NoError(s, os.WriteFile(damaged, []byte(`{"version":2}`), 0o600))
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
			require.ErrorIs(s, err, client.ErrInvalid, cure)
			require.ErrorContains(s, err, cure)
		}
	})
}
