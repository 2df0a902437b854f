package dedup_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/client/dedup"
)

var (
	errUnplugged = errors.New("unplugged")
	errDeclined  = errors.New("declined")
)

// link is one member's way to a store, which a test can cut.
type link struct {
	dedup.Store
	cut atomic.Bool
	// hangs makes a cut link give no answer instead of an error.
	hangs bool
}

func (l *link) pass(ctx context.Context, call func() error) error {
	if !l.cut.Load() {
		return call()
	}
	if l.hangs {
		<-ctx.Done()
	}
	return errUnplugged
}

func (l *link) Claim(ctx context.Context, key dedup.Key, owner dedup.Owner, lease time.Duration) (verdict dedup.Verdict, err error) {
	err = l.pass(ctx, func() (err error) {
		verdict, err = l.Store.Claim(ctx, key, owner, lease)
		return err
	})
	return verdict, err
}

func (l *link) Confirm(ctx context.Context, key dedup.Key) error {
	return l.pass(ctx, func() error { return l.Store.Confirm(ctx, key) })
}

func (l *link) Release(ctx context.Context, key dedup.Key, owner dedup.Owner) error {
	return l.pass(ctx, func() error { return l.Store.Release(ctx, key, owner) })
}

type member struct {
	*dedup.Guard
	link    link
	log     bytes.Buffer
	repeats atomic.Int32
}

func newMember(t *testing.T, store dedup.Store) *member {
	t.Helper()
	m := &member{link: link{Store: store}}
	m.Guard = guard(t, "billing", dedup.Config{
		Store: &m.link, Log: slog.New(slog.NewTextHandler(&m.log, nil)), OnRepeat: func(*client.Delivery) { m.repeats.Add(1) },
	})
	return m
}

func guard(t testing.TB, group string, config dedup.Config) *dedup.Guard {
	t.Helper()
	g, err := dedup.ForConsumer(client.ConsumerConfig{Group: group}, config)
	expect(t, err, nil)
	return g
}

// twoMembers runs a test on fake time, with two guards over one store.
func twoMembers(t *testing.T, test func(t *testing.T, ann, bob *member)) {
	synctest.Test(t, func(t *testing.T) {
		store := dedup.NewMemory(0)
		test(t, newMember(t, store), newMember(t, store))
	})
}

func order(id string) *client.Delivery {
	return &client.Delivery{ID: id, Topic: "orders", Body: []byte("paid")}
}

func succeed(context.Context, *client.Delivery) error { return nil }

func never(t *testing.T) client.Handler {
	return func(_ context.Context, m *client.Delivery) error {
		t.Errorf("message %s reached a handler", m.ID)
		return nil
	}
}

func expect(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestHandledMessageIsSkippedByEveryMember(t *testing.T) {
	twoMembers(t, func(t *testing.T, ann, bob *member) {
		expect(t, ann.Wrap(succeed)(t.Context(), order("1")), nil)
		expect(t, bob.Wrap(never(t))(t.Context(), order("1")), nil)
		equal(t, "repeats", [2]int32{ann.repeats.Load(), bob.repeats.Load()}, [2]int32{0, 1})
	})
}

func TestFailureAndPanicLetTheRetryThrough(t *testing.T) {
	twoMembers(t, func(t *testing.T, ann, bob *member) {
		decline := func(context.Context, *client.Delivery) error { return errDeclined }
		expect(t, dedup.Handle(t.Context(), order("1"), ann.Wrap(decline)), errDeclined)
		func() {
			defer func() { equal(t, "panic", recover(), any("oops")) }()
			_ = bob.Wrap(func(context.Context, *client.Delivery) error { panic("oops") })(t.Context(), order("1"))
		}()
		expect(t, ann.Wrap(decline)(t.Context(), order("1")), errDeclined)
	})
}

func TestSlowHandlerKeepsItsClaimEvenPastItsTimeOut(t *testing.T) {
	twoMembers(t, func(t *testing.T, ann, bob *member) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		go func() {
			_ = ann.Wrap(func(context.Context, *client.Delivery) error {
				time.Sleep(time.Hour)
				return nil
			})(ctx, order("1"))
		}()
		synctest.Wait()
		expect(t, bob.Wrap(never(t))(t.Context(), order("1")), dedup.ErrTaken)
		expect(t, dedup.Handle(t.Context(), order("1"), bob.Wrap(never(t))), nil)
		equal(t, "the wait", time.Since(began).Truncate(time.Minute), time.Hour)
	})
}

func TestMemberThatIsCutOffStopsBeforeAnotherStarts(t *testing.T) {
	twoMembers(t, func(t *testing.T, ann, bob *member) {
		began, outcome := time.Now(), make(chan error, 1)
		go func() {
			outcome <- ann.Wrap(func(ctx context.Context, _ *client.Delivery) error {
				ann.link.cut.Store(true)
				<-ctx.Done()
				if got := time.Since(began); got != 24*time.Second {
					t.Errorf("told to stop after %v, want 24s", got)
				}
				return ctx.Err()
			})(t.Context(), order("1"))
		}()
		synctest.Wait()
		expect(t, dedup.Handle(t.Context(), order("1"), bob.Wrap(succeed)), nil)
		equal(t, "the wait", time.Since(began), 30*time.Second)
		equal(t, "repeats", bob.repeats.Load(), 0)
		expect(t, <-outcome, dedup.ErrLeaseLost)
	})
}

func TestShortOutageDoesNotDisturbAHandler(t *testing.T) {
	twoMembers(t, func(t *testing.T, ann, _ *member) {
		expect(t, ann.Wrap(func(ctx context.Context, _ *client.Delivery) error {
			ann.link.cut.Store(true)
			time.Sleep(15 * time.Second)
			ann.link.cut.Store(false)
			time.Sleep(time.Minute)
			return ctx.Err()
		})(t.Context(), order("1")), nil)
	})
}

func TestHandlerIsToldWhenTheStoreHasGivenItsClaimAway(t *testing.T) {
	twoMembers(t, func(t *testing.T, ann, _ *member) {
		began := time.Now()
		expect(t, ann.Wrap(func(ctx context.Context, m *client.Delivery) error {
			expect(t, ann.link.Confirm(ctx, ann.Key(m)), nil)
			<-ctx.Done()
			return ctx.Err()
		})(t.Context(), order("1")), dedup.ErrLeaseLost)
		equal(t, "the wait", time.Since(began), 6*time.Second)
	})
}

func TestStoreThatIsDownIsReportedOnce(t *testing.T) {
	twoMembers(t, func(t *testing.T, ann, _ *member) {
		ann.link.cut.Store(true)
		for range 3 {
			expect(t, ann.Wrap(never(t))(t.Context(), order("1")), dedup.ErrStoreDown)
		}
		expect(t, ann.Err(), errUnplugged)

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := dedup.Handle(ctx, order("1"), ann.Wrap(never(t)))
		expect(t, err, context.DeadlineExceeded)
		expect(t, err, dedup.ErrStoreDown)

		time.AfterFunc(time.Minute, func() { ann.link.cut.Store(false) })
		expect(t, dedup.Handle(t.Context(), order("1"), ann.Wrap(succeed)), nil)
		expect(t, ann.Err(), nil)
		equal(t, "reports of the outage", strings.Count(ann.log.String(), "consumption is held up"), 1)
		equal(t, "reports of its end", strings.Count(ann.log.String(), "answers again"), 1)
	})
}

func TestWorkThatFinishedDuringAnOutageIsConfirmedAfterIt(t *testing.T) {
	twoMembers(t, func(t *testing.T, ann, bob *member) {
		expect(t, ann.Wrap(func(context.Context, *client.Delivery) error {
			ann.link.cut.Store(true)
			return nil
		})(t.Context(), order("1")), dedup.ErrStoreDown)
		time.Sleep(time.Hour)
		ann.link.cut.Store(false)
		expect(t, ann.Wrap(succeed)(t.Context(), order("2")), nil)
		expect(t, bob.Wrap(never(t))(t.Context(), order("1")), nil)
	})
}

func BenchmarkGuardInMemory(b *testing.B) {
	handle, m := guard(b, "billing", dedup.Config{}).Wrap(succeed), order("1")
	m.Body = make([]byte, 128)
	for i := 0; b.Loop(); i++ {
		m.Body[0], m.Body[1] = byte(i), byte(i>>8)
		expect(b, handle(b.Context(), m), nil)
	}
}
