//go:build browser

package browser

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/server"
)

// shop is a broker with the topics, groups and troubles of an online shop.
type shop struct {
	*testing.T
	server   *server.Server
	api      *adminclient.Client
	operator auth.Key
	service  auth.Key
	checkout *client.Client
}

// troubledOrder is one that the warehouse cannot handle.
const troubledOrder = "order-100217"

func startBroker(t *testing.T) *server.Server {
	config := server.EphemeralConfig()
	config.DataDir, config.SegmentSize = t.TempDir(), 256<<10
	s, err := server.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func homeOf(s *server.Server) string { return "http://" + s.Addresses().HTTP.String() }

func openShop(t *testing.T) *shop {
	s := &shop{T: t, server: startBroker(t), operator: auth.NewKey(), service: auth.NewKey()}
	s.api = adminclient.New(s.server.Addresses().HTTP.String())
	s.addAccounts()
	for topic, queues := range map[string]int32{"orders": 8, "payments": 4, "inventory": 4, "shipments": 4, "order-timeouts": 2, "receipts": 2, "price-changes": 2} {
		wish := admin.NewTopic{Queues: &queues, TopicChange: admin.TopicChange{Ordered: new(topic == "inventory")}}
		if topic == "payments" {
			wish.Dedup = &admin.Dedup{Property: "paymentId", Window: admin.Duration(24 * time.Hour)}
		}
		s.call(http.MethodPut, "topics/"+topic, wish)
	}
	s.call(http.MethodPut, "groups/warehouse", admin.GroupChange{MaxRetries: new(int32(1)), RetryDelays: &[]admin.Duration{admin.Duration(time.Second)}})
	s.checkout = s.connect("checkout-7d9f@1", client.WithProducerGroup("checkout"),
		client.WithChecker(func(context.Context, *client.Delivery) (client.Outcome, error) { return client.Unknown, nil }))
	s.must(s.checkout.Connect(t.Context(), "orders", "payments", "inventory", "shipments"))
	s.startConsumers()
	s.order(100_000, 300)
	s.holdBack()
	return s
}

func (s *shop) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shop) call(method, path string, body any) {
	s.Helper()
	_, err := adminclient.Call[admin.Done](s.Context(), s.api, method, path, body)
	s.must(err)
}

func (s *shop) addAccounts() {
	rules := func(texts ...string) (rules []auth.Rule) {
		for _, text := range texts {
			rule, err := auth.ParseRule(text)
			s.must(err)
			rules = append(rules, rule)
		}
		return rules
	}
	s.call(http.MethodPost, "accounts", auth.File{Version: auth.FileVersion, Accounts: []auth.Account{
		{Name: "admin", Role: auth.RoleOperator, Keys: []auth.Key{s.operator}},
		{Name: "prometheus", Role: auth.RoleMonitor, Keys: []auth.Key{auth.NewKey()}},
		{Name: "shop", Role: auth.RoleMain, Keys: []auth.Key{s.service}, Rules: rules("allow all topic,group *")},
		{Name: "shop:returns", Role: auth.RoleSub, Keys: []auth.Key{auth.NewKey()}, Rules: rules("allow subscribe topic orders", "allow subscribe,create group returns* from 10.4.0.0/16")},
	}})
	s.api.Key = &s.operator
}

func (s *shop) connect(id string, options ...client.Option) *client.Client {
	options = append(options, client.WithClientID(id), client.WithCredentials(s.service.ID, string(s.service.Secret)), client.WithSendTimeout(patience),
		client.WithLogger(slog.New(slog.DiscardHandler)))
	c, err := client.New(s.server.Addresses().NameServer.String(), options...)
	s.must(err)
	s.Cleanup(func() { c.Close() })
	return c
}

func (s *shop) consume(id, group string, handle client.Handler, subscriptions ...client.Subscription) {
	config := client.ConsumerConfig{Group: group, Subscriptions: subscriptions, Start: client.FromStart(), Workers: 4}
	consumer, err := s.connect(id).Consume(s.Context(), config, handle)
	s.must(err)
	s.Cleanup(func() { consumer.Close(context.Background()) })
}

func (s *shop) startConsumers() {
	done := func(context.Context, *client.Delivery) error { return nil }
	orders := client.Subscription{Topic: "orders"}
	for _, id := range []string{"billing-5c8b@1", "billing-e21a@1"} {
		s.consume(id, "billing", done, orders, client.Subscription{Topic: "payments"})
	}
	s.consume("warehouse-0@1", "warehouse", func(_ context.Context, m *client.Delivery) error {
		if slices.ContainsFunc(m.Keys, func(key string) bool { return strings.HasPrefix(key, "order-100") && strings.HasSuffix(key, "7") }) {
			return errors.New("no such article")
		}
		return nil
	}, orders, client.Subscription{Topic: "inventory"})
	s.consume("fraud-check-91d4@1", "fraud-check", done, client.Subscription{Topic: "orders", SQL: "total > 500"})
	for _, id := range []string{"reaper-0@1", "reaper-1@1", "reaper-2@1"} {
		s.consume(id, "order-reaper", done, client.Subscription{Topic: "order-timeouts"})
	}
	s.consume("mailer-b7f2@1", "mailer", func(context.Context, *client.Delivery) error {
		time.Sleep(20 * time.Millisecond)
		return nil
	}, client.Subscription{Topic: "shipments"}, client.Subscription{Topic: "receipts"})
	s.call(http.MethodPost, "groups/analytics/pause", nil)
	s.consume("analytics-0@1", "analytics", done, orders)
}

// order sends what some orders cause.
func (s *shop) order(first, count int) {
	cities, articles := []string{"Hangzhou", "上海", "Berlin", "São Paulo", "深圳"}, []string{"TEA-GREEN-250", "KETTLE-1L", "CUP-SET-4", "FILTER-100"}
	for n := first; n < first+count; n++ {
		key, total := fmt.Sprint("order-", n), 20+n*37%700
		if key == troubledOrder {
			total = 129
		}
		for _, m := range []client.Message{
			{
				Topic: "orders", Tag: []string{"created", "created", "paid", "cancelled"}[n%4], Keys: []string{key, fmt.Sprint("customer-", 4000+n*13%900)},
				Properties: map[string]string{"total": fmt.Sprint(total), "channel": "app"},
				Body: fmt.Appendf(nil, `{"order":%d,"total":%d.90,"currency":"CNY","items":[{"sku":%q,"quantity":%d}],"shipTo":{"city":%q,"express":%t},"coupon":null}`,
					n, total, articles[n%4], 1+n%3, cities[n%5], n%2 == 0),
			},
			{Topic: "payments", Tag: "captured", Keys: []string{fmt.Sprint("payment-", n)}, Properties: map[string]string{"paymentId": fmt.Sprint(n - n%50/49)}, Body: fmt.Appendf(nil, `{"order":%d,"amount":%d.90}`, n, total)},
			{Topic: "inventory", Tag: "reserved", OrderingKey: articles[n%4], Body: fmt.Appendf(nil, "%s -%d", articles[n%4], 1+n%3)},
			{Topic: "shipments", Tag: "labelled", Keys: []string{fmt.Sprint("parcel-", n)}, Body: fmt.Appendf(nil, `{"order":%d,"carrier":"express"}`, n)},
		} {
			if err := s.checkout.SendAsync(s.Context(), m, func(client.Receipt, error) {}); err != nil && s.Context().Err() == nil {
				s.Error(err)
			}
		}
	}
	_ = s.checkout.Flush(s.Context()) // It fails only when the test is over.
}

func (s *shop) holdBack() {
	send := func(m client.Message) {
		_, err := s.checkout.Send(s.Context(), m)
		s.must(err)
	}
	for n := range 12 {
		send(client.Message{Topic: "order-timeouts", Tag: "unpaid", Keys: []string{fmt.Sprint("timeout-", 100_200+n)}, Body: []byte(`{"action":"cancel"}`), Delay: time.Duration(30+7*n) * time.Minute})
	}
	for n := range 3 {
		m := client.Message{Topic: "payments", Tag: "refund", Keys: []string{fmt.Sprint("refund-", 7001+n)}, Body: []byte(`{"amount":-59.90}`)}
		_, _, err := s.checkout.SendTransaction(s.Context(), m, func(context.Context, client.Receipt) (client.Outcome, error) { return client.Unknown, nil })
		s.must(err)
	}
	send(client.Message{Topic: "receipts", Keys: []string{"receipt-1"}, Body: append([]byte("%PDF-1.7\n\xe2\xe3\xcf\xd3\n1 0 obj <</Type /Catalog>>"), make([]byte, 40)...)})
	send(client.Message{Topic: "price-changes", Body: []byte("KETTLE-1L 189.00")})
}

// trade keeps orders coming, in waves, until the test ends.
func (s *shop) trade() {
	var trading sync.WaitGroup
	trading.Go(func() {
		for began, next := time.Now(), 200_000; s.Context().Err() == nil; time.Sleep(200 * time.Millisecond) {
			age := time.Since(began).Seconds()
			count := int(40+16*math.Sin(age/14)+7*math.Sin(age/4)) + rand.IntN(8)
			s.order(next, count)
			next += count
		}
	})
	s.Cleanup(trading.Wait)
}
