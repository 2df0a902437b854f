package broker

import (
	"fmt"
	"log/slog"
	"net/netip"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/store"
)

func newAccessBroker(t testing.TB) *Broker {
	log := slog.New(slog.DiscardHandler)
	s, err := store.Open(store.Config{FS: disk.New(), Dir: "/data", Clock: time.Now, Log: log, SegmentSize: 1 << 20, SegmentAge: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return New(s, Config{Clock: time.Now, Log: log, AutoCreate: true})
}

// signedIn returns a broker, and a caller of a sub-account that has some rules.
func signedIn(t testing.TB) (*Broker, auth.Account, *auth.Caller) {
	b := newAccessBroker(t)
	sub := auth.Account{Name: "shop:app", Role: auth.RoleSub, Keys: []auth.Key{auth.NewKey()}}
	for i := range 10 {
		sub.Rules = append(sub.Rules, auth.Rule{Actions: auth.All, Kinds: auth.Topics | auth.Groups, Pattern: fmt.Sprint("shop%", i, "*")})
	}
	b.store.Accounts().Put(auth.Account{Name: "shop", Role: auth.RoleMain, Namespace: "shop"})
	b.store.Accounts().Put(sub)
	c, err := b.Authenticate(sub.Keys[0].ID, netip.IPv6Loopback(), auth.Password(string(sub.Keys[0].Secret)))
	if err != nil {
		t.Fatal(err)
	}
	return b, sub, c
}

func TestAllowAllocatesNothing(t *testing.T) {
	b, _, c := signedIn(t)
	allocations := testing.AllocsPerRun(100, func() {
		if err := b.Allow(c, auth.Sending("shop%1", 1, 100), auth.OnTopic(auth.Subscribe, "%RETRY%shop%2")); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 0 {
		t.Errorf("it makes %v allocations", allocations)
	}
}

func TestWatcherLearnsOfALostRightAndAnExpiredKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, sub, c := signedIn(t)
		var reads, admitted atomic.Bool
		go b.WatchAccounts(t.Context(), func() {
			reads.Store(b.Sees(c, auth.OnTopic(auth.Subscribe, "shop%0")))
			admitted.Store(b.Sees(c))
		})
		expect := func(want string) {
			t.Helper()
			synctest.Wait()
			if got := fmt.Sprint(reads.Load(), admitted.Load()); got != want {
				t.Fatalf("it reads and is admitted: got %s, want %s", got, want)
			}
		}
		expect("true true")
		sub = sub.Clone()
		sub.Rules, sub.Keys[0].Expires = sub.Rules[1:], time.Now().Add(time.Hour)
		b.store.Accounts().Put(sub)
		expect("false true")
		time.Sleep(time.Hour)
		expect("false false")
	})
}

func BenchmarkAllowWithNoAccounts(b *testing.B) {
	broker := newAccessBroker(b)
	for b.Loop() {
		if err := broker.Allow(nil, auth.Sending("orders", 1, 100)); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkAllow(b *testing.B) {
	broker, _, c := signedIn(b)
	b.ReportAllocs()
	for b.Loop() {
		if err := broker.Allow(c, auth.Sending("shop%9-orders", 1, 100)); err != nil {
			b.Fatal(err)
		}
	}
}
