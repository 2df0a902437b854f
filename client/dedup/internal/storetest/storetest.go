// Package storetest holds every dedup store to the same contract.
package storetest

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/client/dedup"
)

const (
	long  = time.Hour
	short = 50 * time.Millisecond
)

// subject is one new key in a store.
type subject struct {
	*testing.T
	Store dedup.Store
	Key   dedup.Key
}

// The owners have bytes that are no text, as real ones do.
var ann, bob = dedup.Owner{0xff, 1}, dedup.Owner{0xff, 2}

// newSubject picks a key that the store has not seen.
func newSubject(t *testing.T, store dedup.Store) subject {
	s := subject{T: t, Store: store}
	rand.Read(s.Key[:])
	return s
}

func (s subject) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s subject) claim(owner dedup.Owner, lease time.Duration) dedup.Verdict {
	s.Helper()
	verdict, err := s.Store.Claim(s.Context(), s.Key, owner, lease)
	s.must(err)
	return verdict
}

func (s subject) expect(owner dedup.Owner, lease time.Duration, want dedup.Verdict) {
	s.Helper()
	if got := s.claim(owner, lease); got != want {
		s.Fatalf("the claim got verdict %d, want %d", got, want)
	}
}

func (s subject) awaitGrant(owner dedup.Owner) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); s.claim(owner, long) != dedup.Granted; time.Sleep(short / 5) {
		if time.Now().After(deadline) {
			s.Fatal("the key did not come free")
		}
	}
}

// Run checks a store whose window is long.
func Run(t *testing.T, store dedup.Store) {
	for name, check := range map[string]func(subject){
		"a claim keeps others out, and no other key": func(s subject) {
			s.expect(ann, long, dedup.Granted)
			s.expect(bob, long, dedup.Taken)
			s.expect(ann, long, dedup.Granted)
			newSubject(s.T, store).expect(bob, long, dedup.Granted)
		},
		"a claim that is not renewed runs out, however often others ask": func(s subject) {
			s.expect(ann, short, dedup.Granted)
			s.awaitGrant(bob)
			s.expect(ann, long, dedup.Taken)
		},
		"a renewal outlasts the first lease": func(s subject) {
			s.expect(ann, short, dedup.Granted)
			s.expect(ann, long, dedup.Granted)
			time.Sleep(2 * short)
			s.expect(bob, long, dedup.Taken)
		},
		"only the owner releases": func(s subject) {
			s.expect(ann, long, dedup.Granted)
			s.must(store.Release(s.Context(), s.Key, bob))
			s.expect(bob, long, dedup.Taken)
			s.must(store.Release(s.Context(), s.Key, ann))
			s.expect(bob, long, dedup.Granted)
		},
		"a confirmation outlasts the lease, a late renewal and a release": func(s subject) {
			s.expect(ann, short, dedup.Granted)
			s.must(store.Confirm(s.Context(), s.Key))
			s.must(store.Confirm(s.Context(), s.Key))
			s.expect(ann, short, dedup.Handled)
			s.must(store.Release(s.Context(), s.Key, ann))
			time.Sleep(2 * short)
			s.expect(bob, long, dedup.Handled)
		},
		"a confirmation needs no claim": func(s subject) {
			s.must(store.Confirm(s.Context(), s.Key))
			s.expect(bob, long, dedup.Handled)
		},
		"of many claims at once, one is granted": func(s subject) {
			for range 20 {
				fresh, expired := newSubject(s.T, store), newSubject(s.T, store)
				expired.expect(ann, time.Millisecond, dedup.Granted)
				time.Sleep(3 * time.Millisecond)
				fresh.race()
				expired.race()
			}
		},
	} {
		t.Run(name, func(t *testing.T) { check(newSubject(t, store)) })
	}
}

func (s subject) race() {
	var granted atomic.Int32
	var claiming sync.WaitGroup
	for i := range byte(8) {
		claiming.Go(func() {
			verdict, err := s.Store.Claim(s.Context(), s.Key, dedup.Owner{1, i}, long)
			if err != nil {
				s.Error(err)
			} else if verdict == dedup.Granted {
				granted.Add(1)
			}
		})
	}
	claiming.Wait()
	if granted.Load() != 1 {
		s.Fatalf("%d claims were granted", granted.Load())
	}
}

// Forgets checks that a store with a short window in time keeps a key that long, and no longer.
func Forgets(t *testing.T, store dedup.Store) {
	s, began := newSubject(t, store), time.Now()
	s.must(store.Confirm(t.Context(), s.Key))
	s.awaitGrant(ann)
	if kept := time.Since(began); kept < store.Window().Time-time.Millisecond {
		t.Fatalf("the key was kept for only %v", kept)
	}
}

// Server is what a store keeps its keys in.
type Server interface {
	Kill()
	Start()
}

// Outage kills a store's server while a handler runs, and starts it again.
func Outage(t *testing.T, store dedup.Store, server Server) {
	s := newSubject(t, store)
	guard, err := dedup.ForConsumer(client.ConsumerConfig{Group: "billing"}, dedup.Config{Store: store, Log: slog.New(slog.DiscardHandler)})
	s.must(err)
	var handled []string
	handle := guard.Wrap(func(_ context.Context, m *client.Delivery) error {
		if handled = append(handled, m.ID); m.ID == "across" {
			server.Kill()
		}
		return nil
	})
	s.must(dedup.Handle(t.Context(), &client.Delivery{ID: "before"}, handle))
	for _, id := range []string{"across", "during"} {
		if err := handle(t.Context(), &client.Delivery{ID: id}); !errors.Is(err, dedup.ErrStoreDown) {
			t.Fatalf("the message %s the outage got %v", id, err)
		}
	}
	server.Start()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	want := []string{"before", "across", "during"}
	for _, id := range want {
		s.must(dedup.Handle(ctx, &client.Delivery{ID: id}, handle))
	}
	if !slices.Equal(handled, want) {
		t.Fatalf("handled %v, want %v", handled, want)
	}
}

// Hangs checks that a handler gives up on a store whose server does not answer.
func Hangs(t *testing.T, store dedup.Store, guarded func(*dedup.Guard) client.Handler) {
	guard, err := dedup.ForConsumer(client.ConsumerConfig{Group: "billing", Timeout: 200 * time.Millisecond}, dedup.Config{Store: store, Log: slog.New(slog.DiscardHandler)})
	newSubject(t, store).must(err)
	outcome := make(chan error, 1)
	go func() { outcome <- guarded(guard)(t.Context(), &client.Delivery{ID: "1"}) }()
	select {
	case err := <-outcome:
		if !errors.Is(err, dedup.ErrStoreDown) || guard.Err() == nil {
			t.Fatalf("the handler got %v, and the guard reports %v", err, guard.Err())
		}
	case <-time.After(time.Minute):
		t.Fatal("the handler hangs too")
	}
}
