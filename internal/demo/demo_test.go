package demo_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/demo"
	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/sim/network"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// visit is a demo in memory, on a machine where some ports are taken.
type visit struct {
	*testing.T
	*demo.Demo
	api *adminclient.Client
}

func start(t *testing.T, taken ...string) *visit {
	memory, config := new(network.Network), demo.Config("/data")
	for _, address := range taken {
		_, err := memory.Listen("tcp", address)
		must(t, err)
	}
	config.FS, config.Listen, config.Log = disk.New(), memory.Listen, slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	config.Dial = func(_ context.Context, _, address string) (net.Conn, error) {
		return memory.Dial(netip.MustParseAddrPort(address))
	}
	d, err := demo.Start(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return &visit{t, d, &adminclient.Client{Addresses: []string{d.Server.Addresses().HTTP.String()}, Dial: config.Dial}}
}

func (v *visit) group(name string) admin.Group {
	g, err := adminclient.Get[admin.Group](v.Context(), v.api, admin.Path("groups", name), nil)
	must(v.T, err)
	return g
}

// steps returns the tags of each order's messages.
func (v *visit) steps() map[int][]string {
	c, err := client.New(v.Server.Addresses().NameServer.String(), client.WithDialer(v.api.Dial))
	must(v.T, err)
	defer c.Close()
	reader, err := c.NewReader(v.Context(), client.ReaderConfig{Subscriptions: []client.Subscription{{Topic: "orders"}}, Start: client.FromStart(), StopAtEnd: true})
	must(v.T, err)
	defer reader.Close()
	steps := map[int][]string{}
	for m, err := range reader.All(v.Context()) {
		must(v.T, err)
		var body struct{ Order int }
		must(v.T, json.Unmarshal(m.Body, &body))
		steps[body.Order] = append(steps[body.Order], m.Tag)
	}
	return steps
}

func TestTheShopDoesWhatTheVisitorIsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := start(t)
		time.Sleep(5 * time.Second)
		if dead, steps := v.group(demo.Warehouse).DeadLetters, v.steps()[1003]; dead != 1 || !slices.Equal(steps, []string{"placed", "paid"}) {
			t.Fatalf("after 5 s there are %d dead letters, and the poisoned order is %v", dead, steps)
		}
		_, err := adminclient.Call[json.RawMessage](t.Context(), v.api, http.MethodPost, admin.Path("dead-letters", demo.Warehouse, "replay"), map[string]int{"limit": 1})
		must(t, err)

		time.Sleep(20 * time.Second)
		steps := v.steps()
		// The first ten have the poisoned one, a payment that the broker had to ask about, and a declined one.
		for number := 1001; number <= 1010; number++ {
			want := []string{"placed", "paid", "shipped"}
			if number == 1007 {
				want = []string{"placed", "cancelled"}
			}
			if !slices.Equal(steps[number], want) {
				t.Errorf("order %d is %v, want %v", number, steps[number], want)
			}
		}
		if g := v.group(demo.Analytics); !g.Paused || g.Lag < 100 {
			t.Errorf("the group that should fall behind is %+v", g)
		}
	})
}

func TestItTakesTheUsualPortsOnlyIfAllAreFree(t *testing.T) {
	for _, taken := range [][]string{nil, {"127.0.0.1:9876"}, {"127.0.0.1:8080"}} {
		synctest.Test(t, func(t *testing.T) {
			at := start(t, taken...).Server.Addresses()
			if free := taken == nil; (at.NameServer.Port() == 9876) != free || (at.HTTP.Port() == 8080) != free {
				t.Errorf("with %v taken, it listens on %+v", taken, at)
			}
		})
	}
}
