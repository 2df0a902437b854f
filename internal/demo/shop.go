package demo

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/server"
)

// The shop's topics.
const (
	orders   = "orders"
	payments = "payments"
	timeouts = "timeouts"
)

// The groups that a visitor is shown.
const (
	Warehouse = "warehouse"
	Analytics = "analytics"
)

const (
	timeToPay        = 20 * time.Second
	warehouseRetries = 2
)

type dial = func(ctx context.Context, network, address string) (net.Conn, error)

// shop places orders and takes them through their steps:
//
//	checkout   sends "placed", a timeout, and the payment as a transaction; it recalls the timeout of a paid order
//	billing    reads payments, and sends "paid"
//	warehouse  reads paid orders, and sends "shipped"
//	reaper     reads timeouts, and sends "cancelled"
//	tracking   reads each order's steps in order
//	fraud      reads only large orders
//	analytics  is paused
type shop struct {
	nameServer string
	api        *adminclient.Client
	dial       dial
	log        *slog.Logger

	// restocked lets a replay of the poisoned order succeed.
	restocked atomic.Bool

	clients     []*client.Client
	stopTrading context.CancelFunc
	trading     sync.WaitGroup
}

func newShop(at server.Addresses, dial dial, log *slog.Logger) *shop {
	return &shop{nameServer: at.NameServer.String(), api: &adminclient.Client{Addresses: []string{at.HTTP.String()}, Dial: dial}, dial: dial, log: log, stopTrading: func() {}}
}

func (s *shop) open(ctx context.Context) error {
	if err := errors.Join(s.furnish(ctx), s.hire(ctx)); err != nil {
		return err
	}
	checkout, err := s.connect("checkout", client.WithChecker(func(_ context.Context, m *client.Delivery) (client.Outcome, error) {
		o, err := orderIn(m)
		return outcomeOf(o), err
	}))
	if err != nil {
		return err
	}
	ctx, s.stopTrading = context.WithCancel(ctx)
	s.trading.Go(func() { s.trade(ctx, checkout) })
	return nil
}

func (s *shop) close() {
	s.stopTrading()
	s.trading.Wait()
	for _, c := range s.clients {
		c.Close()
	}
}

func (s *shop) furnish(ctx context.Context) (err error) {
	call := func(method, path string, body any) {
		if err == nil {
			_, err = adminclient.Call[admin.Done](ctx, s.api, method, path, body)
		}
	}
	for _, topic := range []string{orders, payments, timeouts} {
		call(http.MethodPut, admin.Path("topics", topic), admin.TopicChange{Ordered: new(topic == orders)})
	}
	call(http.MethodPut, admin.Path("groups", Warehouse), admin.GroupChange{MaxRetries: new(int32(warehouseRetries)), RetryDelays: &[]admin.Duration{admin.Duration(time.Second)}})
	call(http.MethodPost, admin.Path("groups", Analytics, "pause"), nil)
	return err
}

func (s *shop) connect(name string, options ...client.Option) (*client.Client, error) {
	c, err := client.New(s.nameServer, append(options, client.WithClientID(name+"-1"), client.WithProducerGroup(name), client.WithDialer(s.dial), client.WithLogger(s.log))...)
	if err == nil {
		s.clients = append(s.clients, c)
	}
	return c, err
}

// hire starts the consumers.
func (s *shop) hire(ctx context.Context) error {
	for _, job := range []struct {
		group   string
		reads   client.Subscription
		ordered bool
		check   func(order, *client.Delivery) error
		sends   string
	}{
		{group: "billing", reads: client.Subscription{Topic: payments}, sends: "paid"},
		{group: Warehouse, reads: client.Subscription{Topic: orders, Tags: "paid"}, check: s.pack, sends: "shipped"},
		{group: "reaper", reads: client.Subscription{Topic: timeouts}, sends: "cancelled"},
		{group: "tracking", reads: client.Subscription{Topic: orders}, ordered: true},
		{group: "fraud", reads: client.Subscription{Topic: orders, SQL: "total > 550"}},
		{group: Analytics, reads: client.Subscription{Topic: orders}},
	} {
		c, err := s.connect(job.group)
		if err != nil {
			return err
		}
		config := client.ConsumerConfig{Group: job.group, Subscriptions: []client.Subscription{job.reads}, Start: client.FromStart(), Ordered: job.ordered, Workers: 4}
		_, err = c.Consume(ctx, config, func(ctx context.Context, m *client.Delivery) error {
			o, err := orderIn(m)
			if err != nil || o.Number == 0 {
				return nil //nolint:nilerr // A visitor's own message is no order, and no failure.
			}
			if job.check != nil {
				err = job.check(o, m)
			}
			if err == nil && job.sends != "" {
				_, err = c.Send(ctx, o.message(orders, job.sends))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *shop) pack(o order, m *client.Delivery) error {
	if o.Number != poisonedOrder || s.restocked.Load() {
		return nil
	}
	s.restocked.Store(m.Retries >= warehouseRetries)
	return errors.New("there is no " + o.Article + " in stock")
}

// trade places about five orders a second, in waves that give the charts a shape.
func (s *shop) trade(ctx context.Context, checkout *client.Client) {
	for number, began := firstOrder, time.Now(); ; number++ {
		if err := place(ctx, checkout, newOrder(number)); err != nil && ctx.Err() == nil {
			s.log.Warn("the shop cannot place an order", "order", number, "error", err)
		}
		age := time.Since(began).Seconds()
		perSecond := 5 + 2*math.Sin(age/9) + math.Sin(age/3)
		if nap.For(ctx, time.Duration(float64(time.Second)/perSecond)) != nil {
			return
		}
	}
}

func place(ctx context.Context, checkout *client.Client, o order) error {
	if _, err := checkout.Send(ctx, o.message(orders, "placed")); err != nil {
		return err
	}
	timeout := o.message(timeouts, "unpaid")
	timeout.Delay = timeToPay
	timer, err := checkout.Send(ctx, timeout)
	if err != nil {
		return err
	}
	_, _, err = checkout.SendTransaction(ctx, o.message(payments, "card"), func(context.Context, client.Receipt) (client.Outcome, error) {
		if o.answerLost() {
			return client.Unknown, nil
		}
		return outcomeOf(o), nil
	})
	if err != nil || o.declined() {
		return err
	}
	return checkout.Recall(ctx, timer.RecallHandle)
}

func outcomeOf(o order) client.Outcome {
	if o.declined() {
		return client.Rollback
	}
	return client.Commit
}
