package dispatch

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/store"
)

func TestOneAccountCannotTakeAllUnacknowledged(t *testing.T) {
	usual := maxOpen
	t.Cleanup(func() { maxOpen = usual })
	maxOpen = 50_000
	p := newLeader(t)
	// gets takes 1,000 between ticks, until it is refused.
	gets := func(group string, want int, wantLimit string) {
		t.Helper()
		open, limit := 0, ""
		for limit == "" {
			_, err := p.change(func(d *store.Draft) error {
				f, err := p.openFeed(d, group, d.Topic("orders"))
				if err != nil {
					return err
				}
				for open, limit = f.Open(), p.openLimit(f); limit == "" && f.Open() < open+1000; {
					f.Take(0, int64(f.Open()), pop.Terms{})
				}
				return nil
			})
			if err := errors.Join(err, p.Tick()); err != nil {
				t.Fatal(err)
			}
		}
		if open != want || limit != wantLimit {
			t.Fatalf("%s met %s at %d, want %s at %d", group, limit, open, wantLimit, want)
		}
	}
	for _, name := range []string{"shop", "rival"} {
		p.store.Accounts().Put(auth.Account{Name: name, Role: auth.RoleMain, Namespace: name})
	}
	gets("shop%a", 40_000, "account-unacknowledged")
	gets("shop%b", 2000, "account-unacknowledged")
	gets("rival%a", 7000, "account-unacknowledged")
	gets("outside", 2000, "unacknowledged")
}

// newLeader returns a dispatcher whose draft has the topic orders. Nothing is ever applied.
func newLeader(t *testing.T) *Dispatcher {
	s, err := store.Open(store.Config{FS: disk.New(), Dir: "/data", Clock: time.Now, Log: slog.New(slog.DiscardHandler), SegmentSize: 1 << 20, SegmentAge: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	s.Lead()
	_, err = s.Change(func(d *store.Draft) error {
		_, err := d.PutTopic(store.TopicConfig{Name: "orders", ReadQueues: 1})
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return New(s, nil, Config{Sharer: func(group string) string { return s.Accounts().Current().SharerOf(group) }})
}
