package dedup_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/apogeetest"
	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/client/dedup"
)

var orders = []client.Subscription{{Topic: "orders"}}

func connect(t *testing.T) *client.Client {
	t.Helper()
	broker := apogeetest.StartInMemory(t)
	c, err := client.New(broker.NameServer(), client.WithDialer(broker.Dial), client.WithLogger(slog.New(slog.DiscardHandler)))
	expect(t, err, nil)
	t.Cleanup(func() { expect(t, c.Close(), nil) })
	return c
}

// timed is a store whose window is a time.
type timed struct {
	dedup.Store
	window time.Duration
}

func (s timed) Window() dedup.Window { return dedup.Window{Time: s.window} }

func TestSettingsThatCannotWorkAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		poller, err := connect(t).NewPoller(t.Context(), client.PollerConfig{Group: "billing", Subscriptions: orders})
		expect(t, err, nil)
		defer poller.Close(t.Context())
		forPoller := func(c dedup.Config) (*dedup.Guard, error) { return dedup.ForPoller(poller, c) }
		forConsumer := func(c dedup.Config) (*dedup.Guard, error) {
			return dedup.ForConsumer(client.ConsumerConfig{Group: "billing"}, c)
		}
		forBroadcast := func(c dedup.Config) (*dedup.Guard, error) {
			return dedup.ForConsumer(client.ConsumerConfig{Group: "billing", Broadcast: true}, c)
		}
		for _, c := range []struct {
			make      func(dedup.Config) (*dedup.Guard, error)
			good, bad dedup.Config
			cure      string
		}{
			{forPoller, dedup.Config{Store: dedup.NewMemory(500)}, dedup.Config{Store: dedup.NewMemory(499)}, "MaxPollRecords"},
			{forPoller, dedup.Config{}, dedup.Config{Store: dedup.NewMemory(-1)}, "enlarge"},
			{forPoller, dedup.Config{Store: timed{window: 5 * time.Minute}}, dedup.Config{Store: timed{window: 4 * time.Minute}}, "MaxPollInterval"},
			{forConsumer, dedup.Config{Store: dedup.NewMemory(20)}, dedup.Config{Store: dedup.NewMemory(19)}, "Workers"},
			{forConsumer, dedup.Config{Store: timed{window: time.Hour}}, dedup.Config{Store: timed{window: time.Minute}}, "Timeout"},
			{forConsumer, dedup.Config{Lease: time.Second}, dedup.Config{Lease: 30}, "1s or more"},
			{forBroadcast, dedup.Config{Scope: "host-1"}, dedup.Config{}, "Scope"},
		} {
			_, err := c.make(c.good)
			expect(t, err, nil)
			if _, err := c.make(c.bad); err == nil || !strings.Contains(err.Error(), c.cure) {
				t.Errorf("got %v, want an error that names %s", err, c.cure)
			}
		}
	})
}

func TestBusinessKeyComesFromAProperty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := connect(t)
		for _, sent := range [][2]string{{"first", "7"}, {"again", "7"}, {"other", "8"}, {"bare", ""}, {"bare", ""}} {
			_, err := c.Send(t.Context(), client.Message{Topic: "orders", OrderingKey: "all", Body: []byte(sent[0]), Properties: map[string]string{"payment": sent[1]}})
			expect(t, err, nil)
		}
		config := client.ConsumerConfig{Group: "billing", Subscriptions: orders, Start: client.FromStart(), Ordered: true}
		g, err := dedup.ForConsumer(config, dedup.Config{By: dedup.ByProperty("payment")})
		expect(t, err, nil)
		var attempts []string
		consumer, err := c.Consume(t.Context(), config, g.Wrap(func(_ context.Context, m *client.Delivery) error {
			if attempts = append(attempts, string(m.Body)); len(attempts) == 1 {
				return errDeclined
			}
			return nil
		}))
		expect(t, err, nil)
		time.Sleep(10 * time.Second)
		expect(t, consumer.Close(t.Context()), nil)
		equal(t, "attempts", strings.Join(attempts, " "), "first first other bare bare")
	})
}

func TestRepeatsRightBehindTheirOriginalsDoNotStallTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := connect(t)
		for i := range 400 {
			_, err := c.Send(t.Context(), client.Message{Topic: "orders", OrderingKey: "all", Body: fmt.Append(nil, i/2)})
			expect(t, err, nil)
		}
		var handled, repeats atomic.Int32
		config := client.ConsumerConfig{Group: "billing", Subscriptions: orders, Start: client.FromStart()}
		g, err := dedup.ForConsumer(config, dedup.Config{By: dedup.ByBody, OnRepeat: func(*client.Delivery) { repeats.Add(1) }})
		expect(t, err, nil)
		_, err = c.Consume(t.Context(), config, g.Wrap(func(context.Context, *client.Delivery) error {
			time.Sleep(10 * time.Millisecond)
			handled.Add(1)
			return nil
		}))
		expect(t, err, nil)
		time.Sleep(time.Second)
		equal(t, "handled and skipped", [2]int32{handled.Load(), repeats.Load()}, [2]int32{200, 200})
	})
}

// An outage would send every message to the dead letters if it cost a single retry.
func TestOutageHoldsAConsumerUpAndCostsNoRetry(t *testing.T) {
	for _, how := range []struct{ ordered, hangs bool }{{}, {ordered: true}, {hangs: true}} {
		synctest.Test(t, func(t *testing.T) {
			c, store := connect(t), &link{Store: dedup.NewMemory(0), hangs: how.hangs}
			config := client.ConsumerConfig{Group: "billing", Subscriptions: orders, Start: client.FromStart(), Ordered: how.ordered, MaxRetries: client.NoRetries, Timeout: 4 * time.Second}
			g, err := dedup.ForConsumer(config, dedup.Config{Store: store, By: dedup.ByBody, Log: slog.New(slog.DiscardHandler)})
			expect(t, err, nil)
			for i := range 60 {
				_, err := c.Send(t.Context(), client.Message{Topic: "orders", Body: fmt.Append(nil, i/2)})
				expect(t, err, nil)
			}

			var mu sync.Mutex
			handled := map[string]int{}
			store.cut.Store(true)
			consumer, err := c.Consume(t.Context(), config, g.Wrap(func(_ context.Context, m *client.Delivery) error {
				time.Sleep(time.Second)
				mu.Lock()
				defer mu.Unlock()
				handled[string(m.Body)]++
				return nil
			}))
			expect(t, err, nil)
			time.Sleep(time.Minute)
			mu.Lock()
			equal(t, "handled during the outage", len(handled), 0)
			mu.Unlock()

			store.cut.Store(false)
			time.Sleep(2 * time.Minute)
			expect(t, consumer.Close(t.Context()), nil)
			for i := range 30 {
				equal(t, fmt.Sprint("times that order ", i, " was handled"), handled[fmt.Sprint(i)], 1)
			}
		})
	}
}

func TestPollerThatStopsDuringAnOutageCommitsOnlyWhatItFinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, store := connect(t), &link{Store: dedup.NewMemory(0)}
		for i := range 40 {
			_, err := c.Send(t.Context(), client.Message{Topic: "orders", Body: fmt.Append(nil, i)})
			expect(t, err, nil)
		}
		handled := map[string]int{}
		run := func(cutAfter int) error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			poller, err := c.NewPoller(ctx, client.PollerConfig{Group: "billing", Subscriptions: orders, Start: client.FromStart()})
			expect(t, err, nil)
			defer func() { expect(t, poller.Close(t.Context()), nil) }()
			g, err := dedup.ForPoller(poller, dedup.Config{Store: store, Log: slog.New(slog.DiscardHandler)})
			expect(t, err, nil)
			handle := g.Wrap(func(_ context.Context, m *client.Delivery) error {
				handled[string(m.Body)]++
				return nil
			})
			for err == nil {
				var batch []*client.Delivery
				if batch, err = poller.Poll(ctx); err == nil {
					err = dedup.HandleBatch(ctx, poller, batch, func(ctx context.Context, m *client.Delivery) error {
						store.cut.Store(len(handled) == cutAfter)
						return handle(ctx, m)
					})
				}
			}
			return err
		}
		expect(t, run(15), dedup.ErrStoreDown)
		equal(t, "handled before the outage", len(handled), 15)
		expect(t, run(-1), context.DeadlineExceeded)
		for i := range 40 {
			equal(t, fmt.Sprint("times that order ", i, " was handled"), handled[fmt.Sprint(i)], 1)
		}
	})
}
