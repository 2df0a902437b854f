package client_test

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/sim/authority"
)

// guarded is a broker that speaks only TLS, and has the accounts root and shop.
type guarded struct {
	*scene
	nameServer string
	trusting   *tls.Config
}

const guardedSecret = "everybody's secret"

func startGuarded(t *testing.T) *guarded {
	ca := authority.New(t)
	g, broker := &guarded{scene: &scene{T: t}, trusting: &tls.Config{RootCAs: ca.Pool()}}, ca.Issue("broker")
	c := server.EphemeralConfig()
	c.DataDir, c.NameServerPort, c.BrokerPort, c.HTTPPort = filepath.Join(t.TempDir(), "data"), 0, 0, 0
	c.Security = door.Security{Mode: door.Enforcing, CertFile: broker.CertFile, KeyFile: broker.KeyFile}
	g.ok(server.AddAccounts(c.FS, c.DataDir,
		auth.Account{Name: "root", Role: auth.RoleOperator, Keys: []auth.Key{{ID: "root", Secret: guardedSecret}}},
		auth.Account{Name: "shop", Role: auth.RoleMain, Namespace: "shop", Keys: []auth.Key{{ID: "shop", Secret: guardedSecret}}}))
	s, err := server.Start(t.Context(), c)
	g.ok(err)
	t.Cleanup(func() { g.ok(s.Close()) })
	g.nameServer = s.Addresses().NameServer.String()
	return g
}

func (g *guarded) client(options ...client.Option) *client.Client {
	c, err := client.New(g.nameServer, append([]client.Option{
		client.WithCredentials("shop", guardedSecret), client.WithNamespace("shop"), client.WithTLS(g.trusting),
		client.WithSendTimeout(time.Minute), client.WithLogger(slog.New(slog.DiscardHandler)),
	}, options...)...)
	g.ok(err)
	g.Cleanup(func() { c.Close() })
	return c
}

func TestCredentialsAndTLS(t *testing.T) {
	t.Parallel()
	g, m := startGuarded(t), client.Message{Topic: "orders", Body: []byte("paid")}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	shop, orders := g.client(), []client.Subscription{{Topic: m.Topic}}
	_, err := shop.Send(ctx, m)
	g.ok(err)

	// The second group's name is so long that its locks go by a hash.
	for _, group := range []string{"billing", strings.Repeat("g", 114)} {
		got := make(chan string, 1)
		consumer, err := shop.Consume(ctx, client.ConsumerConfig{Group: group, Subscriptions: orders, Start: client.FromStart()}, func(_ context.Context, d *client.Delivery) error {
			got <- string(d.Body)
			return nil
		})
		g.ok(err)
		select {
		case <-got:
		case <-ctx.Done():
			t.Fatalf("group %s gets nothing", group)
		}
		g.ok(consumer.Close(ctx))
	}
	reader, err := shop.NewReader(ctx, client.ReaderConfig{Subscriptions: orders, Start: client.FromStart()})
	g.ok(err)
	_, err = reader.Read(ctx)
	g.ok(err)

	for name, option := range map[string]client.Option{
		"no key": client.WithCredentials("", ""), "a wrong secret": client.WithCredentials("shop", "wrong"), "another namespace": client.WithNamespace("rival"),
	} {
		c := g.client(option)
		_, sendErr := c.Send(ctx, m)
		_, readErr := c.NewReader(ctx, client.ReaderConfig{Subscriptions: orders})
		if !errors.Is(sendErr, client.ErrForbidden) || errors.Is(sendErr, client.ErrInDoubt) || !errors.Is(readErr, client.ErrForbidden) {
			t.Errorf("with %s, sending gives %v and reading %v", name, sendErr, readErr)
		}
	}
	wary := g.client(client.WithTLS(&tls.Config{RootCAs: authority.New(t).Pool()}), client.WithMaxAttempts(1))
	if _, err := wary.Send(ctx, m); err == nil || !strings.Contains(err.Error(), "unknown authority") {
		t.Errorf("a certificate from an unknown authority gives %v", err)
	}
}
